/* What the files of lib/loader share. */
#pragma once

#include "loader/loader.h"

struct mapping {
	void *memory;
	size_t size;
};

struct attached_hook {
	struct bpf_program *program;
	struct bpf_link *link; /* NULL while it is paused */
};

struct loader {
	struct probe *probe;
	struct loader_plan plan;
	void *skel;
	struct bpf_object_skeleton *skeleton;
	struct bpf_object *object;
	VECTOR(struct attached_hook) hooks;
	struct bpf_link *scan;          /* the link of one of the hooks, or NULL */
	struct bpf_program *is_in_hook; /* NULL if the CPUs need no interrupt between epochs */
	struct ring_buffer *rings;
	uint32_t cpus;
	uint32_t cpu_cells;
	bool in_container;

	uint64_t clock_offset; /* the kernel's monotonic clock less ours, in a time namespace */

	volatile struct gate *gate;
	struct mapping cpu_status;
	struct mapping other_cells;

	uint32_t live_epoch;
	uint32_t ended_epoch;
	bool hook_is_late; /* one was still inside the ended epoch when that was read */
	uint64_t lost_before[LOSS_REASONS];

	struct index names;   /* of the ended epoch, by task id */
	struct index cgroups; /* the same, by cgroup id */
	struct bytes events;  /* this and the next hold copies of `struct event`, end to end */
	struct bytes in_flight;
	uint64_t events_refused;
	size_t collect_budget;
};

struct bpf_map *loader_map(const struct loader *loader, const char *name);

/* object.c */
int object_load(struct bpf_object_skeleton *skeleton, const struct settings *settings,
		struct error *error);

/* btf_excerpt.c: writes the structs, unions and enums whose names hash to a key of `names`. */
void btf_write_excerpt(const struct index *names, FILE *out);

/* verify.c. The first returns NULL if it leaves the program to libbpf. */
struct verification *verification_start(struct bpf_program *program,
					struct bpf_prog_load_opts *options);
int verification_finish(struct verification *job, bool wanted);
/* The two halves of the first, for a program of any size. */
struct verification *verification_new(struct bpf_program *program,
				      struct bpf_prog_load_opts *options);
void verification_begin(struct verification *job);

/* late.c. The first returns whether the program is a late one. */
bool late_program_defer(struct bpf_program *program, const struct bpf_object *object,
			struct bpf_prog_load_opts *options);
void late_programs_drop(const struct bpf_object *object);

/* filter.c */
void filter_configure(struct loader *loader, struct config *config);
int filter_fill(struct loader *loader, struct error *error);
/* Once the hooks are attached: from then on they know a target cgroup that is made again. */
int filter_follow_cgroups(struct loader *loader, struct error *error);

/* diagnose.c */
void log_verifier_refusal(char *log);

/* events.c */
int events_open(struct loader *loader, struct error *error);
int events_scan(struct loader *loader, enum scan_kind kind, struct error *error);
void events_read(struct loader *loader, struct report *report);

/* names.c */
void names_free(struct loader *loader);

/* epoch.c */
void epoch_configure(struct loader *loader);
void epoch_add_notes(const struct loader *loader, struct report *report);
/* Returns whether it took real-time priority, which realtime_end() gives back. */
bool map_reading_begin(const struct loader *loader);
volatile struct epoch_usage *ended_usage(const struct loader *loader);
