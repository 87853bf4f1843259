#include "loader/btf_query.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "system/file.h"

static struct btf_source source;

static int source_load(void)
{
	int fd = file_open(O_RDONLY, KERNEL_BTF_PATH);
	struct stat status;
	ssize_t got = 1;

	if (fd < 0)
		return -errno;
	source.size = fstat(fd, &status) ? 0 : (size_t)status.st_size;
	/* Kernels before 6.16 cannot map it. */
	source.bytes = mmap(NULL, source.size, PROT_READ, MAP_PRIVATE, fd, 0);
	source.mapped = source.bytes != MAP_FAILED;
	if (!source.mapped)
		source.bytes = xcalloc(source.size, 1);
	for (size_t at = 0; !source.mapped && at < source.size && got > 0; at += (size_t)got)
		got = read(fd, source.bytes + at, source.size - at);
	close(fd);
	return got > 0 ? 0 : -EIO;
}

long btf_tail_size(const struct btf_type *type)
{
	static const struct {
		uint8_t fixed, each;
	} tails[BTF_KIND_ENUM64 + 1] = {
		[BTF_KIND_INT] = { 4, 0 },      [BTF_KIND_ARRAY] = { 12, 0 },
		[BTF_KIND_STRUCT] = { 0, 12 },  [BTF_KIND_UNION] = { 0, 12 },
		[BTF_KIND_ENUM] = { 0, 8 },     [BTF_KIND_FUNC_PROTO] = { 0, 8 },
		[BTF_KIND_VAR] = { 4, 0 },      [BTF_KIND_DATASEC] = { 0, 12 },
		[BTF_KIND_DECL_TAG] = { 4, 0 }, [BTF_KIND_ENUM64] = { 0, 12 },
	};
	unsigned int kind = btf_kind(type);

	return kind < COUNT_OF(tails) ? tails[kind].fixed + tails[kind].each * (long)btf_vlen(type)
				      : -1;
}

static int source_index(void)
{
	const struct btf_header *header = (const struct btf_header *)source.bytes;

	if (source.size < sizeof(*header) || header->magic != BTF_MAGIC ||
	    (size_t)header->hdr_len + header->type_off + header->type_len > source.size ||
	    (size_t)header->hdr_len + header->str_off + header->str_len > source.size)
		return -EPROTO;

	const char *at = source.bytes + header->hdr_len + header->type_off,
		   *end = at + header->type_len;

	source.strings = source.bytes + header->hdr_len + header->str_off;
	source.types.items =
		vector_reserve(NULL, &source.types.capacity,
			       header->type_len / sizeof(struct btf_type) + 1, sizeof(void *));
	source.types.items[source.types.count++] = NULL;
	while (at + sizeof(struct btf_type) <= end) {
		const struct btf_type *type = (const struct btf_type *)at;
		long tail = btf_tail_size(type);

		if (tail < 0)
			return -EPROTO;
		source.types.items[source.types.count++] = type;
		at += sizeof(*type) + (size_t)tail;
	}
	return 0;
}

const struct btf_source *kernel_btf(void)
{
	if (!source.bytes && !source.result)
		source.result = source_load();
	if (!source.strings && !source.result)
		source.result = source_index();
	return &source;
}

void kernel_btf_release(void)
{
	if (source.mapped)
		munmap(source.bytes, source.size);
	else
		free(source.bytes);
	free(source.types.items);
	source = (struct btf_source){ 0 };
}

static const struct btf_type *type_by_id(uint32_t id)
{
	return id < source.types.count ? source.types.items[id] : NULL;
}

static bool is_named(uint32_t name_offset, const char *name)
{
	return strcmp(source.strings + name_offset, name) == 0;
}

static uint32_t find_id(unsigned int kind, const char *name)
{
	for (uint32_t id = 1, count = (uint32_t)kernel_btf()->types.count; id < count; id++) {
		const struct btf_type *type = source.types.items[id];

		if (btf_kind(type) == kind && is_named(type->name_off, name))
			return id;
	}
	return 0;
}

static const struct btf_type *find_type(unsigned int kind, const char *name)
{
	return type_by_id(find_id(kind, name));
}

uint32_t btf_function_id(const char *name)
{
	return find_id(BTF_KIND_FUNC, name);
}

/* A tracepoint's type is a name for a pointer to a function. */
static const struct btf_type *find_prototype(const char *name)
{
	char *type_name = xasprintf("btf_trace_%s", name);
	const struct btf_type *type = find_type(BTF_KIND_TYPEDEF, type_name);

	free(type_name);
	while (type && !btf_is_func_proto(type))
		type = type_by_id(type->type);
	return type;
}

bool btf_has_tracepoint(const char *name)
{
	return find_prototype(name);
}

void load_only_if_traced(struct bpf_program *program)
{
	if (!btf_has_tracepoint(strchr(bpf_program__section_name(program), '/') + 1))
		bpf_program__set_autoload(program, false);
}

int btf_argument_count(const char *tracepoint)
{
	const struct btf_type *prototype = find_prototype(tracepoint);

	/* The first parameter is the tracepoint's own. */
	return prototype ? btf_vlen(prototype) - 1 : 0;
}

bool btf_argument_is_pointer(const char *tracepoint, unsigned int position)
{
	const struct btf_type *prototype = find_prototype(tracepoint);

	if (!prototype || position + 1 >= btf_vlen(prototype))
		return false;

	const struct btf_type *type = type_by_id(btf_params(prototype)[position + 1].type);

	return type && btf_is_ptr(type);
}

static long offset_within(const struct btf_type *type, const char *field)
{
	for (uint32_t i = 0; type && btf_is_composite(type) && i < btf_vlen(type); i++) {
		const struct btf_member *member = &btf_members(type)[i];
		long inner = is_named(member->name_off, field) ? 0 : -1;

		if (!member->name_off)
			inner = offset_within(type_by_id(member->type), field);
		if (inner >= 0)
			return btf_member_bit_offset(type, i) / 8 + inner;
	}
	return -1;
}

long btf_field_offset(const char *structure, const char *field)
{
	return offset_within(find_type(BTF_KIND_STRUCT, structure), field);
}

long btf_per_cpu_offset(const char *variable)
{
	const struct btf_type *section = find_type(BTF_KIND_DATASEC, ".data..percpu");

	for (uint32_t i = 0; section && i < btf_vlen(section); i++) {
		const struct btf_var_secinfo *entry = &btf_var_secinfos(section)[i];
		const struct btf_type *type = type_by_id(entry->type);

		if (type && is_named(type->name_off, variable))
			return entry->offset;
	}
	return -1;
}

int btf_enumerator(const char *name)
{
	for (size_t id = 1, count = kernel_btf()->types.count; id < count; id++) {
		const struct btf_type *type = source.types.items[id];

		for (unsigned int i = 0; btf_is_enum(type) && i < btf_vlen(type); i++)
			if (strcmp(source.strings + btf_enum(type)[i].name_off, name) == 0)
				return btf_enum(type)[i].val;
	}
	return -1;
}

void btf_enumerator_names(const char *name, struct strings *names)
{
	const struct btf_type *type = find_type(BTF_KIND_ENUM, name);

	for (unsigned int i = 0; type && i < btf_vlen(type); i++)
		if ((size_t)btf_enum(type)[i].val == names->count)
			strings_add(names, source.strings + btf_enum(type)[i].name_off);
}
