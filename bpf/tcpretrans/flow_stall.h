/* How long a flow stood still before a retransmit, from the socket's own timers. */
#pragma once

#include "bpf/track/flow.h"

#define FIRST_SYNACK_TIMEOUT_NS 1000000000ULL
#define MOST_BACKOFFS 6 /* one more would pass the longest timeout */
#define LONGEST_TIMEOUT_NS 120000000000ULL

/* The silence since the last ACK, up to one timeout, and at least a round trip. */
static __always_inline __u64 stall_before_resend(const struct sock *sk, const struct sk_buff *skb,
						 bool is_syn)
{
	struct tcp_sock *tcp = (void *)address_of(sk);
	__u32 sequence =
		*(const __u32 *)skb_control(skb, bpf_core_field_offset(struct tcp_skb_cb, seq));

	/* A recovery sends many packets after one wait. A tail probe has none marked as lost. */
	if (sequence != BPF_CORE_READ(tcp, snd_una) && BPF_CORE_READ(tcp, lost_out))
		return 0;

	__u32 timeout = BPF_CORE_READ((struct inet_connection_sock *)tcp, icsk_rto);
	__u32 silence = (__u32)bpf_jiffies64() - BPF_CORE_READ(tcp, rcv_tstamp);
	__u64 waited = (is_syn || silence > timeout ? timeout : silence) * jiffy_ns;
	__u64 round_trip = BPF_CORE_READ(tcp, srtt_us) / 8 * 1000ULL;

	return waited > round_trip ? waited : round_trip;
}

/* Both the timer and a repeated SYN send a SYN-ACK again, and one timeout must count once. */
static __always_inline __u64 stall_before_synack(const struct request_sock *request)
{
	struct request_sock *own = (void *)address_of(request);
	__u64 timeouts = BPF_CORE_READ_BITFIELD_PROBED(own, num_timeout);
	__u64 first_sent = BPF_CORE_READ((struct tcp_request_sock *)own, snt_synack) * 1000;
	__u64 timeout = FIRST_SYNACK_TIMEOUT_NS
			<< (timeouts < MOST_BACKOFFS ? timeouts : MOST_BACKOFFS);
	__u64 due = 2 * timeout - FIRST_SYNACK_TIMEOUT_NS;

	if (timeouts > MOST_BACKOFFS) {
		timeout = LONGEST_TIMEOUT_NS;
		due += (timeouts - MOST_BACKOFFS) * timeout;
	}
	return BPF_CORE_READ(own, num_retrans) <= timeouts &&
			       bpf_ktime_get_ns() - first_sent >= due - due / 8
		       ? timeout
		       : 0;
}
