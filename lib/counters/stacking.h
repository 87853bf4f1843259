/* Which devices pass their traffic on to others, so that a sum would count it twice. */
#pragma once

#include "counters/catalog.h"

/* True of partitions, of dm and md devices, and of bonds, bridges and VLANs. */
bool device_is_stacked(enum devices kind, const char *name);
