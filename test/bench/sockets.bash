# What the benchmarks of sockets share.
# shellcheck shell=bash disable=SC2034,SC2016

count_replies() { jq .total.reply_ns.count; }

# The least that gives a histogram of reply times for each role and port. A server's socket has its
# listener's backlog. These tracepoints came with Linux 6.3.
REPLY_TIMES_SCRIPT='
	tracepoint:sock:sock_send_length /args->ret > 0/ {
		$sk = (struct sock *)args->sk;
		if (!$sk->sk_max_ack_backlog) {
			@asked[$sk] = nsecs;
		} else if (@asked[$sk]) {
			@server[$sk->__sk_common.skc_num] = hist(nsecs - @asked[$sk]);
			@asked[$sk] = 0;
		}
	}
	tracepoint:sock:sock_recv_length /args->ret > 0/ {
		$sk = (struct sock *)args->sk;
		if ($sk->sk_max_ack_backlog) {
			@asked[$sk] = nsecs;
		} else if (@asked[$sk]) {
			@client[$sk->__sk_common.skc_dport] = hist(nsecs - @asked[$sk]);
			@asked[$sk] = 0;
		}
	}'
