/* Samples threads through a BPF task iterator. */
#pragma once

#include "probe/probe.h"
#include "cmd/threads/snapshot.h"

struct iterator;

/* NULL on failure. The probe's `kernel` is the caller's to free either way, after the iterator. */
struct iterator *iterator_open(struct probe *probe, const struct sample_request *request,
			       struct error *error);
int iterator_sample(struct iterator *iterator, struct error *error);

/* Adds the losses and blind spots of the report. */
void iterator_report(struct iterator *iterator, struct report *report);
void iterator_free(struct iterator *iterator);
