/*
 * Servers with a process for each session often show its state in the process's title, as `ps`
 * prints it. That can tell what the kernel cannot, such as which session holds a lock of theirs.
 */
#pragma once

#include "cmd/triage/diagnosis.h"

/*
 * Says the titles of the workers of that server. A command line is a title only if it begins with
 * the process's name and a colon, so that no arguments are shown, which may be secret.
 */
void finding_say_titles(struct finding *finding, const struct diagnosis *diagnosis, pid_t server);
