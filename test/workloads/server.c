/*
 * A small server that shows how to use rztool.h. Its requests interleave in one event loop, and
 * each has a planted cost. It serves a client of its own over loopback, and prints what every
 * request took by its own clock.
 *
 *	server mixed FOLDER ROUNDS   each round has a stat storm, an fsync, a cold read and a sleep
 *	server tail FOLDER COUNT     cheap requests, of which one in a hundred has a stat storm
 */
#include <arpa/inet.h>
#include <fcntl.h>
#include <stdbool.h>
#include <sys/epoll.h>
#include <sys/stat.h>

#include "include/rztool.h"
#include "workload.h"

#define CONNECTIONS 4
#define TURNS 3 /* that a request takes, with the others' in between */
#define PAGE 4096
#define RECORD (64 * PAGE) /* so large that the calls, not the loop around them, take the time */
#define RECORDS 4

enum cost {
	STAT_STORM,
	FSYNC,
	COLD_READ,
	SLEEP,
	NOTHING,
};

/* The client sends this, and gets one byte back. */
struct message {
	char name[16];
	uint64_t id;
	enum cost cost;
	int ms_per_turn;
};

struct request {
	struct message message;
	int socket;
	int turns_left;
	long long began, cost_ns, calls;
};

static int journal, archive;
static char long_path[PAGE], record[RECORD];

static void prepare_files(const char *folder)
{
	CHECK(chdir(folder) == 0);
	CHECK(mkdir("d", 0700) == 0 || errno == EEXIST);
	for (char *at = long_path; at + 8 < long_path + sizeof(long_path);)
		at = stpcpy(at, "d/../");
	CHECK((journal = open("journal", O_CREAT | O_WRONLY, 0600)) >= 0);
	CHECK((archive = open("archive", O_CREAT | O_RDWR, 0600)) >= 0);
	for (int i = 0; i < RECORDS; i++)
		CHECK(write(archive, record, RECORD) == RECORD);
	CHECK(fsync(archive) == 0 && posix_fadvise(archive, 0, 0, POSIX_FADV_RANDOM) == 0);
}

static void pay_once(struct request *request)
{
	off_t at = request->calls++ % RECORDS * (off_t)RECORD;
	struct stat status;

	switch (request->message.cost) {
	case STAT_STORM:
		CHECK(fstatat(AT_FDCWD, long_path, &status, 0) == 0);
		break;
	case FSYNC:
		CHECK(write(journal, record, PAGE) == PAGE && fsync(journal) == 0);
		break;
	case COLD_READ:
		CHECK(at || posix_fadvise(archive, 0, 0, POSIX_FADV_DONTNEED) == 0);
		CHECK(pread(archive, record, RECORD, at) == RECORD);
		break;
	default:
		nap(request->message.ms_per_turn * MS);
	}
}

static void pay_for_turn(struct request *request)
{
	const struct message *message = &request->message;
	long long start = now_ns(), now = start;

	for (; message->cost != NOTHING && now < start + message->ms_per_turn * MS; now = now_ns())
		pay_once(request);
	request->cost_ns += now - start;
}

/* Code that runs for the first time is paged in, bound, and under emulation translated. */
static void warm_up(void)
{
	for (enum cost cost = STAT_STORM; cost < NOTHING; cost++) {
		struct request request = { .message = { .cost = cost, .ms_per_turn = 1 } };

		pay_for_turn(&request);
	}
}

static void accept_request(struct request *request)
{
	struct message *message = &request->message;

	request->began = now_ns();
	request->turns_left = TURNS;
	request->cost_ns = request->calls = 0;
	rztool_begin(message->name, message->id);
	rztool_pause();
}

static void take_turn(struct request *request)
{
	const struct message *message = &request->message;

	rztool_switch(message->id);
	pay_for_turn(request);
	if (--request->turns_left) {
		rztool_pause();
		return;
	}
	CHECK(write(request->socket, "k", 1) == 1);
	rztool_value(message->id, "calls", request->calls);
	rztool_end(message->id);
	printf("{\"%llu\": {\"name\": \"%s\", \"latency_ns\": %lld, \"cost_ns\": %lld, "
	       "\"calls\": %lld}}\n",
	       (unsigned long long)message->id, message->name, now_ns() - request->began,
	       request->cost_ns, request->calls);
}

static void serve(int listener)
{
	struct request requests[CONNECTIONS] = { 0 };
	int epoll = epoll_create1(0), connected = CONNECTIONS;

	for (struct request *request = requests; request < requests + CONNECTIONS; request++) {
		struct epoll_event event = { EPOLLIN, { request } };

		CHECK((request->socket = accept(listener, NULL, NULL)) >= 0);
		CHECK(epoll_ctl(epoll, EPOLL_CTL_ADD, request->socket, &event) == 0);
	}
	for (bool is_busy = false; connected;) {
		struct epoll_event events[CONNECTIONS];
		int ready = epoll_wait(epoll, events, CONNECTIONS, is_busy ? 0 : -1);

		for (int i = 0; i < ready; i++) {
			struct request *request = events[i].data.ptr;

			if (recv(request->socket, &request->message, sizeof(request->message),
				 MSG_WAITALL) > 0) {
				accept_request(request);
			} else {
				close(request->socket);
				connected--;
			}
		}
		is_busy = false;
		for (struct request *request = requests; request < requests + CONNECTIONS;
		     request++) {
			if (request->turns_left)
				take_turn(request);
			is_busy |= request->turns_left;
		}
	}
}

static void ask(int socket, struct message message)
{
	CHECK(write(socket, &message, sizeof(message)) == sizeof(message));
}

static void await_answer(int socket)
{
	char answer;

	CHECK(read(socket, &answer, 1) == 1);
}

static void send_mixed(const int *sockets, long round)
{
	static const struct message messages[CONNECTIONS] = {
		{ "list", 1, STAT_STORM, 10 },
		{ "commit", 2, FSYNC, 15 },
		{ "fetch", 3, COLD_READ, 20 },
		{ "retry", 4, SLEEP, 25 },
	};

	for (int i = 0; i < CONNECTIONS; i++) {
		struct message message = messages[i];

		message.id += (uint64_t)round * CONNECTIONS;
		ask(sockets[i], message);
	}
	for (int i = 0; i < CONNECTIONS; i++)
		await_answer(sockets[i]);
}

static void send_with_tail(const int *sockets, long round)
{
	ask(sockets[0], (struct message){ "page", (uint64_t)round + 1,
					  round % 100 == 50 ? STAT_STORM : NOTHING, 100 });
	await_answer(sockets[0]);
}

static void run(char **arguments, void (*send_round)(const int *sockets, long round))
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	int listener = socket(AF_INET, SOCK_STREAM, 0), sockets[CONNECTIONS], status;
	socklen_t size = sizeof(address);

	CHECK(arguments[0]);
	prepare_files(arguments[0]);
	CHECK(bind(listener, (struct sockaddr *)&address, size) == 0);
	CHECK(getsockname(listener, (struct sockaddr *)&address, &size) == 0);
	CHECK(listen(listener, CONNECTIONS) == 0);
	hold();
	if (!spawn("client")) {
		for (int i = 0; i < CONNECTIONS; i++) {
			sockets[i] = socket(AF_INET, SOCK_STREAM, 0);
			CHECK(connect(sockets[i], (struct sockaddr *)&address, size) == 0);
		}
		for (long round = 0; round < number(arguments[1]); round++)
			send_round(sockets, round);
		_exit(0);
	}
	/* After the fork, which makes each page fault once more. */
	warm_up();
	serve(listener);
	CHECK(wait(&status) > 0 && status == 0);
}

static void mixed(char **arguments)
{
	run(arguments, send_mixed);
}

static void tail(char **arguments)
{
	run(arguments, send_with_tail);
}

int main(int argc, char **argv)
{
	(void)argc;
	return run_scenario((struct scenario[]){ { "mixed", mixed }, { "tail", tail }, { 0 } },
			    argv);
}
