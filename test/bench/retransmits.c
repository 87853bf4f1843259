/* The workloads of the tcpretrans cases, on the loopback device of a new network namespace. */
#include <arpa/inet.h>
#include <net/if.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>

#include "batches.h"

#define PORT 5001
#define FLOWS 64
#define FIRST_PORT 20000

static const struct sockaddr_in *server(void)
{
	static struct sockaddr_in address = { .sin_family = AF_INET };

	address.sin_port = htons(PORT);
	address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	return &address;
}

static int start_listening(void)
{
	pin(0);
	CHECK(unshare(CLONE_NEWNET) == 0);

	int fd = socket(AF_INET, SOCK_STREAM, 0);

	CHECK(ioctl(fd, SIOCSIFFLAGS, &(struct ifreq){ .ifr_name = "lo", .ifr_flags = IFF_UP }) ==
	      0);
	CHECK(bind(fd, server(), sizeof(*server())) == 0 && listen(fd, 4 * FLOWS) == 0);
	return fd;
}

static uint16_t checksum(const struct tcphdr *header)
{
	uint16_t words[sizeof(*header) / 2];
	uint32_t sum = 2 * ((INADDR_LOOPBACK >> 16) + (INADDR_LOOPBACK & 0xffff)) + IPPROTO_TCP +
		       sizeof(*header);

	memcpy(words, header, sizeof(words));
	for (size_t i = 0; i < sizeof(words) / 2; i++)
		sum += ntohs(words[i]);
	while (sum >> 16)
		sum = (sum & 0xffff) + (sum >> 16);
	return htons((uint16_t)~sum);
}

static void send_on_each_flow(int raw, uint8_t flags, uint32_t sequence)
{
	for (int i = 0; i < FLOWS; i++) {
		struct tcphdr header = { .th_sport = htons(FIRST_PORT + i),
					 .th_dport = htons(PORT),
					 .th_seq = htonl(sequence),
					 .th_off = 5,
					 .th_flags = flags,
					 .th_win = htons(1000) };

		header.th_sum = checksum(&header);
		CHECK(sendto(raw, &header, sizeof(header), 0, server(), sizeof(*server())) > 0);
	}
}

/* A repeated SYN gets its SYN-ACK again at once: a retransmit without a wait for a timer. */
static void synacks(char **arguments)
{
	long long best = INT64_MAX;

	(void)arguments;
	start_listening();

	pid_t child = spawn("nft");
	int raw = socket(AF_INET, SOCK_RAW, IPPROTO_TCP), status;

	if (!child)
		_exit(execlp("nft", "nft",
			     "add table ip loss; "
			     "add chain ip loss input { type filter hook input priority 0; }; "
			     "add rule ip loss input tcp sport 5001 drop",
			     NULL));
	CHECK(waitpid(child, &status, 0) == child && status == 0 && raw >= 0);
	for (int i = 0; i < BATCHES; i++) {
		send_on_each_flow(raw, TH_SYN, 1);

		long long start = now_ns();

		send_on_each_flow(raw, TH_SYN, 1);

		long long took = now_ns() - start;

		best = took < best ? took : best;
		send_on_each_flow(raw, TH_RST, 2);
	}
	printf("%.1f %d\n", (double)best / FLOWS, BATCHES * FLOWS);
}

static int near_end, far_end;

static void exchange_bytes(long times)
{
	char byte = 0;

	while (times-- > 0)
		CHECK(write(near_end, &byte, 1) == 1 && read(far_end, &byte, 1) == 1 &&
		      write(far_end, &byte, 1) == 1 && read(near_end, &byte, 1) == 1);
}

/* Healthy traffic at its worst for the hooks: a send and a read for every byte. */
static void sends(char **arguments)
{
	int listener = start_listening();

	(void)arguments;
	near_end = socket(AF_INET, SOCK_STREAM, 0);
	CHECK(connect(near_end, server(), sizeof(*server())) == 0);
	far_end = accept(listener, NULL, NULL);
	CHECK(far_end >= 0);
	time_batches(exchange_bytes, 25, 2);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "synacks", synacks },
		{ "sends", sends },
		{ 0 },
	};

	(void)argc;
	return run_scenario(scenarios, argv);
}
