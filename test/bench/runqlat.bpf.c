#include "floor.h"

FLOOR(sched_wakeup, 1, 0)
FLOOR(sched_switch, 1, 1)
