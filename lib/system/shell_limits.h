/* The soft limits on descriptors and locked memory, which shells set far below the hard ones. */
#pragma once

/* Raises both to their hard limits. */
void shell_limits_raise(void);

/* Between fork and exec. A program that uses select() breaks with more than 1,024 descriptors. */
void shell_limits_restore_in_child(void);
