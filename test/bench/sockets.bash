# What the benchmarks of sockets share.
# shellcheck shell=bash disable=SC2034,SC2016

count_replies() { jq .total.reply_ns.count; }

# reply_times_script SERVER_KEY CLIENT_KEY: histograms of reply times, from tracepoints of Linux 6.3.
# A server's socket has its listener's backlog.
reply_times_script() {
	echo '
	tracepoint:sock:sock_send_length /args->ret > 0/ {
		$sk = (struct sock *)args->sk;
		if (!$sk->sk_max_ack_backlog) {
			@asked[$sk] = nsecs;
		} else if (@asked[$sk]) {
			@server['"$1"'] = hist(nsecs - @asked[$sk]);
			@asked[$sk] = 0;
		}
	}
	tracepoint:sock:sock_recv_length /args->ret > 0/ {
		$sk = (struct sock *)args->sk;
		if ($sk->sk_max_ack_backlog) {
			@asked[$sk] = nsecs;
		} else if (@asked[$sk]) {
			@client['"$2"'] = hist(nsecs - @asked[$sk]);
			@asked[$sk] = 0;
		}
	}'
}

# The first has the rows of rztool, and the second only their ports.
BY_SERVICE_SCRIPT=$(reply_times_script \
	'$sk->__sk_common.skc_net.net->ns.inum, $sk->__sk_common.skc_rcv_saddr, $sk->__sk_common.skc_num' \
	'pid, $sk->__sk_common.skc_net.net->ns.inum, $sk->__sk_common.skc_daddr, $sk->__sk_common.skc_dport')
BY_PORT_SCRIPT=$(reply_times_script '$sk->__sk_common.skc_num' '$sk->__sk_common.skc_dport')
