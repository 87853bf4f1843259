/*
 * senders COUNT: connects to loopback, where the caller drops all packets, and then tries to send
 * on that many more TCP sockets. With all of them open, it waits for one more retransmit.
 */
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include "workload.h"

#define SOCKETS_PER_PROCESS 1000 /* within any limit on descriptors */

static unsigned int retransmits(int fd)
{
	struct tcp_info info;

	CHECK(getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){ sizeof(info) }) == 0);
	return info.tcpi_total_retrans;
}

static void hold_sockets(int done, int release)
{
	for (int i = 0; i < SOCKETS_PER_PROCESS; i++) {
		int fd = socket(AF_INET, SOCK_STREAM, 0);

		CHECK(fd >= 0 && send(fd, "x", 1, MSG_NOSIGNAL) < 0);
	}
	CHECK(write(done, "x", 1) == 1 && read(release, &(char){ 0 }, 1) == 0);
}

int main(int argc, char **argv)
{
	struct sockaddr_in nobody = { .sin_family = AF_INET,
				      .sin_port = htons(1),
				      .sin_addr = { htonl(INADDR_LOOPBACK) } };
	int first = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0), done[2], release[2], status;

	CHECK(argc == 2 && first >= 0 && pipe(done) == 0 && pipe(release) == 0);
	pin(0);
	CHECK(connect(first, (struct sockaddr *)&nobody, sizeof(nobody)) < 0);
	for (long left = number(argv[1]); left > 0; left -= SOCKETS_PER_PROCESS) {
		if (!spawn("holder")) {
			close(first);
			close(release[1]);
			hold_sockets(done[1], release[0]);
			_exit(0);
		}
		CHECK(read(done[0], &(char){ 0 }, 1) == 1);
	}
	/* A timer in an unrelated task can escape every tool's hook, so keep this CPU. */
	sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 });
	for (unsigned int before = retransmits(first); retransmits(first) == before;)
		spin_for(MS);
	printf("{\"retransmits\": %u}\n", retransmits(first));
	close(first);
	close(release[1]);
	while (wait(&status) > 0)
		CHECK(status == 0);
	return 0;
}
