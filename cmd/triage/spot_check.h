/* Names the function that a suspect is in, from a short run of profile on that one thread. */
#pragma once

#include "cmd/triage/finding.h"

/* Adds nothing if the thread has gone or profile cannot run. It takes about 0.3 s. */
void finding_say_function(struct finding *finding);
