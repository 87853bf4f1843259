/* The processes of the PROGRAM after `--`. A run has at most one PROGRAM, so this is global. */
#pragma once

#include "system/process.h"

/* The root is PROGRAM itself, or rztool where it adopts PROGRAM's orphans. */
void family_set_root(pid_t root);

/* Fills an empty list with PROGRAM and its descendants. It stays empty without a PROGRAM. */
void family_list(struct pids *pids);
