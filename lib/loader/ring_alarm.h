/* Lets hooks call for a tick when their ring fills up, so that a quiet run needs no timer. */
#pragma once

#include "probe/probe.h"

/* Does nothing unless the probe's plan has wakes_on_full_ring. `*fd` starts as -1, and can be
 * polled. */
int ring_alarm_add(int *fd, struct probe *probe, struct error *error);

/* Runs the tick of each probe that has called. */
void ring_alarm_answer(int fd);
