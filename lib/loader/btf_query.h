/* Questions about the running kernel that must be answered before its programs are loaded. */
#pragma once

#include "loader/btf_excerpt.h"

bool btf_has_tracepoint(const struct btf_source *source, const char *name);

/* 0 if there is no such tracepoint. */
int btf_argument_count(const struct btf_source *source, const char *tracepoint);

/* `position` counts from 0, as a hook's context does. */
bool btf_argument_is_pointer(const struct btf_source *source, const char *tracepoint,
			     unsigned int position);

/* In bytes, or -1 if there is none. */
long btf_field_offset(const struct btf_source *source, const char *structure, const char *field);
long btf_per_cpu_offset(const struct btf_source *source, const char *variable);

/* The value of a constant of any enum, even one without a name; -1 if there is none. */
int btf_enumerator(const struct btf_source *source, const char *name);
