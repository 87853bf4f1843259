/* The kernel's descriptions of its trace events, whether or not tracefs is mounted. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

/* Whether lockdown is the reason that it is empty or cannot be opened. */
bool tracefs_is_locked_down(void);

/*
 * A descriptor of tracefs, or -1 with errno. If none is mounted, this makes a mount that is in no
 * namespace and ends with the descriptor, which needs CAP_SYS_ADMIN.
 */
int tracefs_open(void);

/* A file of an event's folder, such as "id" of "raw_syscalls/sys_enter"; NULL with errno. */
FILE *tracefs_event_file(int tracefs, const char *event, const char *name);
