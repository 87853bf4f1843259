/* Threads that stay in known states, calls and files. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/stat.h>

#include "workload.h"

static void *read_byte(void *fd)
{
	char byte;

	CHECK(read((int)(long)fd, &byte, 1) == 1);
	return NULL;
}

static void start(const char *name, void *(*run)(void *), long argument)
{
	pthread_attr_t small;
	pthread_t thread;

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 256 << 10);
	CHECK(pthread_create(&thread, &small, run, (void *)argument) == 0);
	CHECK(pthread_setname_np(thread, name) == 0);
}

static void *nap_for_good(void *unused)
{
	nap(LONGEST_LIFE_S * 1000 * MS);
	return unused;
}

/* crowd N [read]: threads named pool-1, pool-2... that sleep, or block in a read. */
static void crowd(char **arguments)
{
	int ends[2];
	char name[32];

	CHECK(pipe(ends) == 0);
	for (long i = 1; i <= number(arguments[0]); i++) {
		snprintf(name, sizeof(name), "pool-%ld", i);
		start(name, arguments[1] ? read_byte : nap_for_good, ends[0]);
	}
	hold();
}

static void *accept_one(void *fd)
{
	CHECK(accept((int)(long)fd, NULL, NULL) >= 0);
	return NULL;
}

static void *await_event(void *fd)
{
	CHECK(epoll_wait((int)(long)fd, &(struct epoll_event){ 0 }, 1, -1) == 1);
	return NULL;
}

static void *open_fifo(void *unused)
{
	CHECK(open("lonely", O_RDONLY) >= 0);
	return unused;
}

static int port_of(int fd)
{
	struct sockaddr_in address = { 0 };

	CHECK(getsockname(fd, (struct sockaddr *)&address, &(socklen_t){ sizeof(address) }) == 0);
	return ntohs(address.sin_port);
}

static unsigned long inode_of(int fd)
{
	struct stat status;

	CHECK(fstat(fd, &status) == 0);
	return status.st_ino;
}

/* files: a thread blocks on each kind. The truth maps their names to their files. */
static void files(char **arguments)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	int server = socket(AF_INET, SOCK_STREAM, 0), client = socket(AF_INET, SOCK_STREAM, 0);
	int ends[2], pair[2];
	char folder[4096];

	(void)arguments;
	CHECK(bind(server, (struct sockaddr *)&address, sizeof(address)) == 0);
	CHECK(listen(server, 1) == 0);
	address.sin_port = htons(port_of(server));
	CHECK(connect(client, (struct sockaddr *)&address, sizeof(address)) == 0);
	accept_one((void *)(long)server);
	CHECK(pipe(ends) == 0 && socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0);
	CHECK(mkfifo("queue", 0600) == 0 && mkfifo("lonely", 0600) == 0);
	CHECK(getcwd(folder, sizeof(folder)));
	start("pipe", read_byte, ends[0]);
	start("unix", read_byte, pair[0]);
	start("client", read_byte, client);
	start("server", accept_one, server);
	start("poller", await_event, epoll_create1(0));
	start("path", read_byte, open("queue", O_RDWR));
	start("opener", open_fifo, 0);
	printf("{\"pipe\":\"pipe:[%lu]\",\"unix\":\"socket:[%lu]\",\"server\":\"tcp:127.0.0.1:%d\","
	       "\"client\":\"tcp:127.0.0.1:%d->127.0.0.1:%d\",\"path\":\"%s/queue\","
	       "\"poller\":\"anon_inode:[eventpoll]\",\"opener\":\"lonely\"}\n",
	       inode_of(ends[0]), inode_of(pair[0]), port_of(server), port_of(client),
	       port_of(server), folder);
	hold();
}

/* lifeless: one child that is stopped, and one that has exited and is not waited for. */
static void lifeless(char **arguments)
{
	siginfo_t child;

	(void)arguments;
	if (!spawn("halted"))
		_exit(raise(SIGSTOP));
	if (!spawn("undead"))
		_exit(0);
	CHECK(waitid(P_ALL, 0, &child, WSTOPPED) == 0);
	CHECK(waitid(P_ALL, 0, &child, WEXITED | WNOWAIT) == 0);
	hold();
}

/* pulse MS: sleeps to the middle of every 50 ms, and spins to their end. */
static void pulse(char **arguments)
{
	const long long period = 50 * MS;
	long long active = 0;

	hold();

	long long start = now_ns();

	while (now_ns() < start + number(arguments[0]) * MS) {
		long long now = now_ns(), due = now - now % period + period / 2;

		nap(due > now ? due - now : 0);
		while (now_ns() < due + period / 2)
			;
		active += now_ns() - (due > now ? due : now);
	}
	printf("{\"active_ns\":%lld,\"wall_ns\":%lld}\n", active, now_ns() - start);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "crowd", crowd },
		{ "files", files },
		{ "lifeless", lifeless },
		{ "pulse", pulse },
		{ 0 },
	};

	(void)argc;
	return run_scenario(scenarios, argv);
}
