/*
 * The time of each single run of a hook, for --overhead-histogram. The kernel's statistics give
 * only a sum, and a hook that could time itself would cost every run a test. So the instructions
 * that read the clock are added to a program as it is loaded, and only when they are asked for.
 */
#pragma once

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "report/hist.h"

/* From then on, hook_timer_add() does its work. */
void hook_timers_enable(void);

/* For a section handler's prog_prepare_load_fn. Returns 0 or a negative errno. */
int hook_timer_add(struct bpf_program *program, struct bpf_prog_load_opts *options);

/* Adds the runs since the last call to an empty histogram. False if the program has no timer. */
bool hook_timer_take(const struct bpf_program *program, struct hist *runs);

void hook_timers_free(void);
