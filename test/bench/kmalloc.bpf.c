#include "floor.h"

FLOOR(kmalloc, 0, 1)
