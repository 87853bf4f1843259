#include "floor.h"

FLOOR(block_bio_queue, 0, 0)
FLOOR(block_io_start, 1, 0)
FLOOR(block_rq_issue, 1, 0)
FLOOR(block_rq_complete, 1, 1)
