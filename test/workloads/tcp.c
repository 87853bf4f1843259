/*
 * tcp SCENARIO CLIENT_NETNS SERVER_NETNS ADDRESS ...: connections between two namespaces. The
 * server listens at ADDRESS, or on both families if that is a mapped IPv4 address.
 */
#include <arpa/inet.h>
#include <fcntl.h>
#include <stdbool.h>
#include <sys/socket.h>

#include "workload.h"

#define PORT 5001

static const char *client_netns;
static union {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
} server;

static void enter(const char *path)
{
	int fd = open(path, O_RDONLY);

	CHECK(fd >= 0 && setns(fd, CLONE_NEWNET) == 0);
	close(fd);
}

/* Returns the scenario's own arguments. */
static char **set_up(char **arguments)
{
	CHECK(arguments[0] && arguments[1] && arguments[2]);
	client_netns = arguments[0];
	enter(arguments[1]);
	call_me("server");
	server.v4.sin_port = htons(PORT);
	if (inet_pton(AF_INET, arguments[2], &server.v4.sin_addr) == 1) {
		server.any.sa_family = AF_INET;
	} else {
		server.any.sa_family = AF_INET6;
		CHECK(inet_pton(AF_INET6, arguments[2], &server.v6.sin6_addr) == 1);
	}
	printf("{\"server\":%d}\n", getpid());
	return arguments + 3;
}

static int start_listening(void)
{
	typeof(server) own = server;
	int fd = socket(own.any.sa_family, SOCK_STREAM, 0);

	if (own.any.sa_family == AF_INET6 && IN6_IS_ADDR_V4MAPPED(&own.v6.sin6_addr))
		own.v6.sin6_addr = in6addr_any;
	CHECK(fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) == 0);
	CHECK(bind(fd, &own.any, sizeof(own)) == 0 && listen(fd, 512) == 0);
	return fd;
}

static int dial(int *port)
{
	typeof(server) own = { 0 };

	enter(client_netns);

	int fd = socket(server.any.sa_family, SOCK_STREAM, 0);

	CHECK(fd >= 0 && connect(fd, &server.any, sizeof(server)) == 0);
	CHECK(getsockname(fd, &own.any, &(socklen_t){ sizeof(own) }) == 0);
	*port = ntohs(own.v4.sin_port);
	return fd;
}

static int answer(int listener)
{
	int fd = accept(listener, NULL, NULL);

	CHECK(fd >= 0);
	return fd;
}

/* In one call, so that the first losses come before any send has returned. */
static void send_bytes(int fd, long bytes)
{
	char *data = calloc((size_t)bytes, 1);

	CHECK(data && write(fd, data, (size_t)bytes) == bytes);
	free(data);
}

static void drain(int fd)
{
	static char data[1 << 16];
	ssize_t got;

	while ((got = read(fd, data, sizeof(data))) > 0)
		;
	CHECK(got == 0);
	close(fd);
}

static void reap(pid_t child)
{
	int status;

	CHECK(waitpid(child, &status, 0) == child && status == 0);
}

/* BYTES new|listening|connected: what exists when it holds. The client then sends as "client". */
static void upload(char **arguments)
{
	char **own = set_up(arguments);
	long bytes = number(own[0]);
	const char *stage = own[1] ? own[1] : "new";
	int port;

	if (strcmp(stage, "new") == 0)
		hold();

	int listener = start_listening();

	if (strcmp(stage, "listening") == 0)
		hold();

	pid_t client = spawn("starting");

	if (!client) {
		close(listener);

		int fd = dial(&port);

		printf("{\"client\":%d,\"port\":%d}\n", getpid(), port);
		if (strcmp(stage, "connected") == 0)
			hold();
		call_me("client");
		send_bytes(fd, bytes);
		CHECK(shutdown(fd, SHUT_WR) == 0);
		drain(fd);
		exit(0);
	}
	drain(answer(listener));
	reap(client);
}

/* BYTES asked|unasked: a worker accepts on the server's listener, and sends. */
static void download(char **arguments)
{
	char **own = set_up(arguments), request;
	long bytes = number(own[0]);
	bool is_asked = own[1] && strcmp(own[1], "asked") == 0;
	int listener = start_listening(), port;
	pid_t worker = spawn("worker");

	if (!worker) {
		int fd = answer(listener);

		CHECK(!is_asked || read(fd, &request, 1) == 1);
		send_bytes(fd, bytes);
		exit(0);
	}
	printf("{\"worker\":%d}\n", worker);
	hold();

	pid_t client = spawn("client");

	if (!client) {
		int fd = dial(&port);

		if (is_asked)
			send_bytes(fd, 1);
		drain(fd);
		exit(0);
	}
	reap(worker);
	reap(client);
}

/* COUNT BYTES: each client connects, sends and exits at once. It holds before them and after. */
static void brief(char **arguments)
{
	char **own = set_up(arguments);
	long count = number(own[0]), bytes = number(own[1]);
	int listener = start_listening(), port;

	hold();
	for (long i = 0; i < count; i++) {
		pid_t client = spawn("brief");

		if (!client) {
			send_bytes(dial(&port), bytes);
			printf("{\"port_%d\":%d}\n", port, getpid());
			exit(0);
		}
		reap(client);
	}
	hold();
	for (long i = 0; i < count; i++)
		drain(answer(listener));
}

/* BYTES: it holds with the data sent, and the client does nothing more with its socket. */
static void stalled(char **arguments)
{
	long bytes = number(set_up(arguments)[0]);
	int listener = start_listening(), port;
	pid_t client = spawn("client");

	if (!client) {
		close(listener);
		send_bytes(dial(&port), bytes);
		printf("{\"client\":%d,\"port\":%d}\n", getpid(), port);
		hold();
		exit(0);
	}
	drain(answer(listener));
	reap(client);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "upload", upload },
		{ "download", download },
		{ "brief", brief },
		{ "stalled", stalled },
		{ 0 },
	};

	(void)argc;
	return run_scenario(scenarios, argv);
}
