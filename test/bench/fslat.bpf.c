#include "floor.h"

FLOOR(sys_enter, 1, 0)
FLOOR(sys_exit, 1, 1)
