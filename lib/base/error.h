/* One error convention: return -1, with the exit status and the message in a struct error. */
#pragma once

enum status {
	STATUS_OK = 0,
	STATUS_FAILED = 1,
	STATUS_USAGE = 2,
	STATUS_DENIED = 3,
	STATUS_UNSUPPORTED = 4,
	STATUS_LIMIT = 5,
	STATUS_LOST = 6,
};

struct error {
	enum status status;
	char message[1024];
	char remedy[1024]; /* what to do about it; may be empty */
};

#define PRINTF_LIKE(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

/* All three return -1, for `return fail(...)`. */
int fail(struct error *error, enum status status, const char *format, ...) PRINTF_LIKE(3);
int error_advise(struct error *error, const char *format, ...) PRINTF_LIKE(2);
int error_prefix(struct error *error, const char *format, ...) PRINTF_LIKE(2);

/* Writes it to standard error and returns its status. */
int error_print(const struct error *error);
