/*
 * The flight recorder. A worker writes the files, because the moments worth recording
 * are those in which the disk stalls.
 */
#pragma once

#include "base/error.h"
#include "cmd/threads/snapshot.h"

struct recorder;

/* NULL on failure. Times are by the wall clock. */
struct recorder *recorder_open(const char *folder, uint64_t time_ns, struct error *error);

/* One sample is a start, its threads and an end. */
void recorder_start_sample(struct recorder *recorder, uint64_t time_ns, uint64_t weight_ns);

/* `next_at` is when the next is due, by the monotonic clock. Fails if an earlier write has. */
int recorder_end_sample(struct recorder *recorder, uint64_t next_at, struct error *error);

/* Returns false if too much is waiting for the disk already. */
bool recorder_add(struct recorder *recorder, const struct thread_snapshot *thread);

/* Whether the thread is the recorder's own. */
bool recorder_owns(const struct recorder *recorder, const struct thread_snapshot *thread);

/* Returns once all is written, or the disk has stalled for too long. */
int recorder_finish(struct recorder *recorder, struct error *error);
void recorder_free(struct recorder *recorder);
