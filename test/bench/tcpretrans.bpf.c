#include "floor.h"

FLOOR(inet_sock_set_state, 0, 0)
FLOOR(tcp_retransmit_skb, 0, 1)
FLOOR(tcp_retransmit_synack, 0, 1)
