/* rztool's own scheduling priority, which it raises so that it stays on time on a crowded host. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <sys/types.h>

/*
 * Raises this thread and all that thread_start() makes from now on. It does nothing without the
 * right to, or if the user chose another policy or a positive nice value.
 */
void priority_raise(void);

/* Chooses how far to raise it. Call it about twice a second, from a thread_start_watcher(). */
void priority_review(void);

/* Leaves the caller raised for good, so that the kernel's work at exit is prompt too. */
void priority_finish(void);

/* After fork(): gives back what rztool was started with. */
void priority_restore_in_child(void);

/* Treats another process as one of rztool's threads, until it is dropped. */
void priority_adopt(pid_t pid);
void priority_drop(pid_t pid);

/* These are pthread_create(), for a thread that takes no signals. This one shares the priority. */
int thread_start(pthread_t *thread, void *(*run)(void *), void *argument);

/* This one stays raised, so it must use next to no CPU. */
int thread_start_unmetered(pthread_t *thread, void *(*run)(void *), void *argument);

/* This one too, but is never real-time, so that no real-time task can keep it from running. */
int thread_start_watcher(pthread_t *thread, void *(*run)(void *), void *argument);

/*
 * Until realtime_end(), neither ordinary tasks nor rztool's own can preempt this thread. Returns
 * false, with nothing changed, without the right to or under a policy that the user chose.
 */
bool realtime_begin(void);
void realtime_end(void);
