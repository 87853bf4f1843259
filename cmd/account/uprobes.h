/* Placing probes on the marks of a file. */
#pragma once

#include <bpf/libbpf.h>

#include "cmd/account/own_costs.h"
#include "cmd/account/semaphores.h"
#include "cmd/account/usdt.h"
#include "loader/btf_query.h"

/* All zero is empty. */
struct uprobes {
	struct bpf_object *object;
	bool has_cookies;
	int multi_type; /* BPF_TRACE_UPROBE_MULTI, or -1 if the kernel lacks it */
	uint32_t files;
	VECTOR(struct operands) operand_sets; /* from number 1 on */
	VECTOR(struct bpf_link *) links;
	VECTOR(int) multi_links;
	struct semaphores semaphores;
	struct own_costs own_costs;
};

/* Before loading: chooses the hooks that this kernel can use, or none. */
void uprobes_configure(struct uprobes *uprobes, struct bpf_object *object, bool is_wanted);

/* All of the file's marks or none, since some alone would mislead. Returns 0 or an errno. */
int uprobes_attach(struct uprobes *uprobes, int fd, const struct elf_marks *marks);

/* For a RECORD_FILE_LOADED: places the probes, and lets the process go on. Returns the same. */
int uprobes_attach_awaited(struct uprobes *uprobes, const struct record_head *loaded);
void uprobes_free(struct uprobes *uprobes);
