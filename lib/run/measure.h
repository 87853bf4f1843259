/* One command from configured to exited: its reports, its warnings and its exit status. */
#pragma once

#include "probe/probe.h"

int measure(struct probe *probe);
