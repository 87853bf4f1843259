/* Waits that look idle and are not, and waits whose descriptor or thread has changed under them. */
#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <pty.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "workload.h"

#define IS(text, word) (strcmp(text, word) == 0)

static pthread_t start(void *(*run)(void *), long argument)
{
	pthread_attr_t small;
	pthread_t thread;

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 256 << 10);
	CHECK(pthread_create(&thread, &small, run, (void *)argument) == 0);
	return thread;
}

/* Then it exits, which closes the file, and so is a way too. */
static void use_mount(const char *way, int fd, const volatile char *page)
{
	struct stat status;
	int ends[2];

	CHECK(pipe(ends) == 0);

	long result = IS(way, "stat")       ? stat("file", &status)
		      : IS(way, "fstat")    ? fstat(fd, &status)
		      : IS(way, "statfs")   ? statfs(".", &(struct statfs){ 0 })
		      : IS(way, "list")     ? opendir(".") != NULL
		      : IS(way, "mkdir")    ? mkdir("new", 0700)
		      : IS(way, "open")     ? open("file", O_RDONLY)
		      : IS(way, "exec")     ? execl("./file", "file", NULL)
		      : IS(way, "close")    ? close(fd)
		      : IS(way, "poll")     ? poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, -1)
		      : IS(way, "sendfile") ? sendfile(ends[1], fd, NULL, 1)
		      : IS(way, "fault")    ? *page
		      : IS(way, "copy")     ? write(ends[1], (const void *)page, 1)
					    : 0;

	_exit(result < 0);
}

/*
 * mount FOLDER WAY...: a child for each way, and named after it, opens FOLDER/file. On release each
 * uses the mount in its way. A way with a file of its own, FOLDER/WAY, shares no page with another.
 */
static void use_mount_in_children(char **arguments)
{
	int go[2], ready[2];
	char byte;

	CHECK(pipe(go) == 0 && pipe(ready) == 0);
	for (char **way = arguments + 1; *way; way++) {
		if (spawn(*way)) {
			CHECK(read(ready[0], &byte, 1) == 1);
			continue;
		}
		CHECK(chdir(arguments[0]) == 0);

		int fd = open(access(*way, F_OK) ? "file" : *way, O_RDWR);
		char *page = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE, fd, 0);

		/* Without reading ahead, the thread itself asks for the page. */
		CHECK(page != MAP_FAILED && madvise(page, 4096, MADV_RANDOM) == 0);
		CHECK(close(go[1]) == 0 && write(ready[1], "", 1) == 1 &&
		      read(go[0], &byte, 1) == 0);
		use_mount(*way, fd, page);
	}
	hold();
	close(go[1]);
	while (wait(NULL) > 0)
		;
}

static void *read_byte(void *fd)
{
	char byte;

	CHECK(read((int)(long)fd, &byte, 1) == 1);
	return NULL;
}

/* idle: children that wait on a pipe, a FIFO, a terminal, and for a FIFO's writer. */
static void wait_idly(char **arguments)
{
	int ends[2], master, terminal;

	(void)arguments;
	CHECK(pipe(ends) == 0 && openpty(&master, &terminal, NULL, NULL, NULL) == 0);
	CHECK(mkfifo("queue", 0600) == 0 && mkfifo("lonely", 0600) == 0);

	const int files[] = { ends[0], open("queue", O_RDWR), terminal };

	for (size_t i = 0; i < sizeof(files) / sizeof(*files); i++)
		if (!spawn("reader"))
			_exit(read_byte((void *)(long)files[i]) != NULL);
	if (!spawn("opener"))
		_exit(open("lonely", O_RDONLY));
	hold();
}

static int innocent = -1;

/* Having used the innocent file, it leaves pointers to that on its kernel stack. */
static void *log_and_read(void *fd)
{
	call_me("reader");
	for (int i = 0; innocent >= 0 && i < 200; i++)
		CHECK(pwrite(innocent, "x", 1, 0) == 1);
	return read_byte(fd);
}

/*
 * replace HOW: a thread reads a pipe. At the first release its descriptor goes to innocent.log, by
 * "open" or "dup2", or to another "pipe". At the second the read ends.
 */
static void replace_descriptor(char **arguments)
{
	int ends[2], others[2];

	CHECK(pipe(ends) == 0 && pipe(others) == 0);
	if (IS(arguments[0], "dup2"))
		innocent = open("innocent.log", O_RDWR | O_CREAT, 0600);

	pthread_t reader = start(log_and_read, ends[0]);

	printf("{\"descriptor\":%d}\n", ends[0]);
	hold();
	if (IS(arguments[0], "open"))
		CHECK(close(ends[0]) == 0 &&
		      open("innocent.log", O_RDWR | O_CREAT, 0600) == ends[0]);
	else
		CHECK(dup2(innocent >= 0 ? innocent : others[0], ends[0]) == ends[0]);
	hold();
	CHECK(write(ends[1], "", 1) == 1 && pthread_join(reader, NULL) == 0);
	hold();
}

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void *take_lock(void *unused)
{
	pthread_mutex_lock(&lock);
	return unused;
}

/* deadlock THREADS: they wait for a lock that the main thread held when it exited. */
static void deadlock(char **arguments)
{
	take_lock(NULL);
	for (long i = number(arguments[0]); i > 0; i--)
		start(take_lock, 0);
	hold();
	pthread_exit(NULL);
}

/*
 * pipes COUNT: children that each hold both ends of a pipe, and read it. All but the last, whose
 * main thread has exited, share that with their parent.
 */
static void read_pipes(char **arguments)
{
	int ends[2];

	for (long i = number(arguments[0]); i > 1; i--) {
		CHECK(pipe(ends) == 0);
		if (!spawn("worker"))
			_exit(read_byte((void *)(long)ends[0]) != NULL);
	}

	pid_t last = spawn("alone");

	if (!last) {
		CHECK(pipe(ends) == 0);
		start(read_byte, ends[0]);
		pthread_exit(NULL);
	}
	printf("{\"alone\":%d}\n", last);
	hold();
}

/* refused TIMES: waits that fail that often for a real reason, and as often for want of work. */
static void fail_waits(char **arguments)
{
	int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
	struct sockaddr any = { .sa_family = AF_UNIX };
	long times = number(arguments[0]);

	CHECK(bind(listener, &any, sizeof(any.sa_family)) == 0 && listen(listener, 1) == 0);
	for (long i = 0; i < times; i++)
		CHECK(accept4(listener, NULL, NULL, 0) < 0 && errno == EAGAIN);
	for (long i = 0; i < times; i++)
		CHECK(epoll_pwait(-1, &(struct epoll_event){ 0 }, 1, 0, NULL) < 0 &&
		      errno == EBADF);
	for (long i = 0; i < times; i++)
		CHECK(wait(NULL) < 0 && errno == ECHILD);
	CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 0, 0 }) == 0);
	for (long i = 0; i < times; i++)
		CHECK(accept4(listener, NULL, NULL, 0) < 0 && errno == EMFILE);
}

static void *become(void *program)
{
	char **words = program;

	hold();
	CHECK(execvp(words[0], words) == 0);
	return NULL;
}

/* exec PROGRAM...: a thread other than the main one runs it, on release. */
static void exec_from_thread(char **arguments)
{
	pthread_join(start(become, (long)arguments), NULL);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "mount", use_mount_in_children },
		{ "idle", wait_idly },
		{ "replace", replace_descriptor },
		{ "deadlock", deadlock },
		{ "pipes", read_pipes },
		{ "refused", fail_waits },
		{ "exec", exec_from_thread },
		{ 0 },
	};

	(void)argc;
	return run_scenario(scenarios, argv);
}
