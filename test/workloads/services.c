/*
 * Servers and clients for `sockets`. The workload is the client, and is named so; its child is the
 * server. If CLIENT_NETNS is a path, the client moves to that namespace once the server listens.
 */
#include <poll.h>

#include "services.h"

#define MOST_CLIENTS 64

static struct endpoint at;
static int listener;

static void listen_as_server(const char *endpoint, int backlog)
{
	at = endpoint_of(getenv("BIND") ? getenv("BIND") : endpoint);
	listener = listen_at(&at, backlog);
	at = endpoint_of(endpoint);
}

/* Returns once the server has its name, and the listener is no longer the client's. */
static pid_t start_server(void (*serve)(long long), long long argument)
{
	const char *netns = getenv("CLIENT_NETNS");
	int named[2];

	CHECK(pipe(named) == 0);

	pid_t server = spawn("server");

	close(named[1]);
	if (!server) {
		serve(argument);
		pause();
	}
	CHECK(read(named[0], &(char){ 0 }, 1) == 0);
	close(listener);
	call_me("client");
	if (netns)
		CHECK(setns(open(netns, O_RDONLY), CLONE_NEWNET) == 0);
	printf("{\"client\":%d,\"server\":%d}\n", getpid(), server);
	return server;
}

static void serve_in_turn(long long delay_ns)
{
	for (;;) {
		int fd = take_client(&at, listener);

		while (answer(&at, fd, delay_ns))
			;
		close(fd);
	}
}

static void serve_nobody(long long unused)
{
	(void)unused;
}

static void accept_and_idle(long long reads)
{
	char request[512];

	for (int fd = take_client(&at, listener);
	     reads && recv(fd, request, sizeof(request), 0) > 0;)
		;
}

static long long time_request(int fd)
{
	long long start = now_ns();

	ask(fd);
	await_reply(fd);
	return now_ns() - start;
}

/* replies ENDPOINT COUNT DELAY_MS: on one connection, which is in use before the first hold. */
static void replies(char **arguments)
{
	long long waited = 0;

	listen_as_server(arguments[0], 8);
	start_server(serve_in_turn, number(arguments[2]) * MS);

	int fd = connect_to(&at);

	time_request(fd);
	hold();
	for (long i = 0; i < number(arguments[1]); i++)
		waited += time_request(fd);
	printf("{\"requests\":%ld,\"waited_ns\":%lld}\n", number(arguments[1]), waited);
	hold();
}

/* visits ENDPOINT COUNT: a connection for each request. */
static void visits(char **arguments)
{
	long long connecting = 0;

	listen_as_server(arguments[0], 8);
	start_server(serve_in_turn, 0);
	hold();
	for (long i = 0; i < number(arguments[1]); i++) {
		long long start = now_ns();
		int fd = connect_to(&at);

		connecting += now_ns() - start;
		time_request(fd);
		close(fd);
	}
	printf("{\"requests\":%ld,\"connecting_ns\":%lld}\n", number(arguments[1]), connecting);
	hold();
}

static void serve_once_each(long long delay_ns)
{
	for (;;) {
		int fd = take_client(&at, listener);

		answer(&at, fd, delay_ns);
		close(fd);
	}
}

/* parting ENDPOINT DELAY_MS: the server closes after each reply, which is read at once or late. */
static void parting(char **arguments)
{
	long long delay_ns = number(arguments[1]) * MS;

	listen_as_server(arguments[0], 8);
	start_server(serve_once_each, delay_ns);
	hold();
	for (int i = 0; i < 2; i++) {
		int fd = connect_to(&at);

		ask(fd);
		CHECK(poll(&(struct pollfd){ fd, POLLRDHUP, 0 }, 1, -1) == 1);
		nap(3 * delay_ns * i);
		await_reply(fd);
		close(fd);
	}
	printf("{\"requests\":2}\n");
	hold();
}

static void serve_by_workers(long long unused)
{
	(void)unused;
	for (;;) {
		int fd = take_client(&at, listener);

		if (!spawn("worker")) {
			while (answer(&at, fd, 0))
				;
			_exit(0);
		}
		close(fd);
	}
}

/* pool ENDPOINT CONNECTIONS: each has a worker. At each release the nth carries n requests. */
static void pool(char **arguments)
{
	int fds[MOST_CLIENTS], count = (int)number(arguments[1]);

	listen_as_server(arguments[0], 8);
	start_server(serve_by_workers, 0);
	for (int i = 0; i < count; i++)
		time_request(fds[i] = connect_to(&at));
	hold();
	for (int i = 0; i < count; i++)
		for (int request = 0; request < i; request++)
			time_request(fds[i]);
	hold();
	for (int i = 0; i < count; i += 2)
		close(fds[i]);
	hold();
}

/* unanswered ENDPOINT READS AGE_MS: a request is that old at the first hold, and then given up. */
static void unanswered(char **arguments)
{
	struct timespec sent;

	listen_as_server(arguments[0], 8);
	start_server(accept_and_idle, number(arguments[1]));

	int fd = connect_to(&at);

	if (!number(arguments[2]))
		hold();
	ask(fd);
	clock_gettime(CLOCK_REALTIME, &sent);
	printf("{\"sent_at\":%lld.%09ld}\n", (long long)sent.tv_sec, sent.tv_nsec);
	nap(number(arguments[2]) ? number(arguments[2]) * MS : 50 * MS);
	hold();
	close(fd);
	hold();
}

/* Returns 0 or the error, as a caller that does not block learns it. */
static int connect_without_blocking(int fd, int patience_ms)
{
	int error = connect(fd, &at.any, at.size) ? errno : 0;

	if (error == EINPROGRESS && poll(&(struct pollfd){ fd, POLLOUT, 0 }, 1, patience_ms) == 1)
		CHECK(getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){ sizeof(error) }) ==
		      0);
	return error;
}

/* backlog ENDPOINT BACKLOG CONNECTS: nothing is accepted. */
static void backlog(char **arguments)
{
	int refused = 0;

	listen_as_server(arguments[0], (int)number(arguments[1]));
	start_server(serve_nobody, 0);
	hold();
	for (long i = 0; i < number(arguments[2]); i++)
		refused += connect_without_blocking(socket_for(&at, SOCK_NONBLOCK), 10) != 0;
	printf("{\"refused\":%d}\n", refused);
	hold();
}

/* connects ENDPOINT COUNT: to where nothing listens; every other one does not block. */
static void connects(char **arguments)
{
	int error = 0;

	call_me("client");
	at = endpoint_of(arguments[0]);
	for (long i = 0; i < number(arguments[1]); i++) {
		int fd = socket_for(&at, i % 2 ? SOCK_NONBLOCK : 0);

		error = connect_without_blocking(fd, -1);
		if (!error && at.type == SOCK_DGRAM) {
			ask(fd);
			poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, -1);
			CHECK(recv(fd, &(char){ 0 }, 1, 0) < 0);
			error = errno;
		}
		CHECK(error && close(fd) == 0);
	}
	printf("{\"error\":\"%s\"}\n", strerrorname_np(error));
}

/* clash ENDPOINT: a second connect finds its only port taken. */
static void clash(char **arguments)
{
	listen_as_server(arguments[0], 8);
	start_server(serve_nobody, 0);

	struct endpoint from = at;

	from.ipv4.sin_port = htons(ntohs(at.ipv4.sin_port) + 1);
	for (int i = 0; i < 2; i++) {
		int fd = socket_for(&at, 0);

		set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
		CHECK(bind(fd, &from.any, from.size) == 0);
		CHECK(connect_without_blocking(fd, -1) == (i ? EADDRNOTAVAIL : 0));
	}
}

/* flood ENDPOINT: before the first hold, sends to a server that reads nothing until there is no
 * room. */
static void flood(char **arguments)
{
	static char block[1000];

	listen_as_server(arguments[0], 8);
	start_server(accept_and_idle, 0);

	int fd = connect_to(&at);

	do {
		while (send(fd, block, sizeof(block), MSG_DONTWAIT) > 0)
			;
	} while (poll(&(struct pollfd){ fd, POLLOUT, 0 }, 1, 300) == 1);
	hold();
}

/* datagrams ENDPOINT COUNT: to a server that reads none. */
static void datagrams(char **arguments)
{
	static char block[1000];

	listen_as_server(arguments[0], 0);
	set_option(listener, SOL_SOCKET, SO_RCVBUF, 16384);
	start_server(serve_nobody, 0);

	int fd = socket_for(&at, 0);

	hold();
	for (long i = 0; i < number(arguments[1]); i++)
		CHECK(sendto(fd, block, sizeof(block), 0, &at.any, at.size) > 0);
	hold();
}

/* call ENDPOINT REQUEST COUNT: the client of a real server, whose replies are short. */
static void call(char **arguments)
{
	long long waited = 0;

	call_me("client");
	at = endpoint_of(arguments[0]);

	int fd = connect_to(&at);

	hold();
	for (long i = 0; i < number(arguments[2]); i++) {
		long long start = now_ns();

		CHECK(send(fd, arguments[1], strlen(arguments[1]), 0) > 0);
		await_reply(fd);
		waited += now_ns() - start;
	}
	printf("{\"client\":%d,\"requests\":%ld,\"waited_ns\":%lld}\n", getpid(),
	       number(arguments[2]), waited);
	hold();
}

static struct endpoint read_without_sleep(int fd)
{
	struct endpoint from = { .size = sizeof(from.local) };
	char text[64];

	while (recvfrom(fd, text, sizeof(text), MSG_DONTWAIT, &from.any, &from.size) <= 0) {
		CHECK(errno == EAGAIN);
		sched_yield();
	}
	return from;
}

static void ignore(int unused)
{
	(void)unused;
}

/* Signals come often enough to stop a sender between the steps of one call. */
static void be_interrupted(int nth_cpu)
{
	const struct itimerspec often = { { 0, MS }, { 0, MS } };
	struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGURG };
	timer_t timer;

	pin(nth_cpu);
	signal(SIGURG, ignore);
	CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
	CHECK(timer_settime(timer, 0, &often, NULL) == 0);
}

static void serve_without_sleep(long long per_connection)
{
	be_interrupted(0);
	for (;;) {
		int fd = take_client(&at, listener);

		for (long long i = 0; i < per_connection; i++) {
			struct endpoint from = read_without_sleep(fd);

			CHECK(sendto(fd, "reply", 5, 0, fd == listener ? &from.any : NULL,
				     fd == listener ? from.size : 0) == 5);
		}
		if (fd != listener)
			close(fd);
	}
}

/* racing ENDPOINT MS PER_CONNECTION: neither side sleeps, and streams are closed at once. */
static void racing(char **arguments)
{
	long long requests = 0, per_connection = number(arguments[2]);
	int earlier = -1;

	listen_as_server(arguments[0], 8);
	start_server(serve_without_sleep, per_connection);
	hold();
	be_interrupted(1);
	for (long long end = now_ns() + number(arguments[1]) * MS; now_ns() < end;) {
		int fd = connect_to(&at);

		for (long long i = 0; i < per_connection; i++, requests++) {
			ask(fd);
			read_without_sleep(fd);
		}
		/* The kernel calls no hook for a datagram if the socket has closed by then. */
		close(at.type == SOCK_DGRAM ? earlier : fd);
		earlier = fd;
	}
	printf("{\"requests\":%lld}\n", requests);
	hold();
}

/* busy ENDPOINT: asks itself as fast as it can, until it is ended. */
static void busy(char **arguments)
{
	listen_as_server(arguments[0], 8);

	int fd = connect_to(&at), served = take_client(&at, listener);

	for (;;) {
		ask(fd);
		answer(&at, served, 0);
		await_reply(fd);
	}
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "replies", replies },     { "visits", visits },
		{ "pool", pool },           { "unanswered", unanswered },
		{ "backlog", backlog },     { "connects", connects },
		{ "clash", clash },         { "flood", flood },
		{ "datagrams", datagrams }, { "call", call },
		{ "busy", busy },           { "racing", racing },
		{ "parting", parting },     { 0 },
	};

	(void)argc;
	return run_scenario(scenarios, argv);
}
