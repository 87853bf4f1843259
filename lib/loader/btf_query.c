#include "loader/btf_query.h"

#include <stdlib.h>
#include <string.h>

static const struct btf_type *type_by_id(const struct btf_source *source, uint32_t id)
{
	return id < source->types.count ? source->types.items[id] : NULL;
}

static bool is_named(const struct btf_source *source, uint32_t name_offset, const char *name)
{
	return strcmp(source->strings + name_offset, name) == 0;
}

static const struct btf_type *find_type(const struct btf_source *source, unsigned int kind,
					const char *name)
{
	for (size_t id = 1; id < source->types.count; id++) {
		const struct btf_type *type = source->types.items[id];

		if (btf_kind(type) == kind && is_named(source, type->name_off, name))
			return type;
	}
	return NULL;
}

/* A tracepoint's type is a name for a pointer to a function. */
static const struct btf_type *find_prototype(const struct btf_source *source, const char *name)
{
	char *type_name = xasprintf("btf_trace_%s", name);
	const struct btf_type *type = find_type(source, BTF_KIND_TYPEDEF, type_name);

	free(type_name);
	while (type && !btf_is_func_proto(type))
		type = type_by_id(source, type->type);
	return type;
}

bool btf_has_tracepoint(const struct btf_source *source, const char *name)
{
	return find_prototype(source, name);
}

int btf_argument_count(const struct btf_source *source, const char *tracepoint)
{
	const struct btf_type *prototype = find_prototype(source, tracepoint);

	/* The first parameter is the tracepoint's own. */
	return prototype ? btf_vlen(prototype) - 1 : 0;
}

bool btf_argument_is_pointer(const struct btf_source *source, const char *tracepoint,
			     unsigned int position)
{
	const struct btf_type *prototype = find_prototype(source, tracepoint);

	if (!prototype || position + 1 >= btf_vlen(prototype))
		return false;

	const struct btf_type *type = type_by_id(source, btf_params(prototype)[position + 1].type);

	return type && btf_is_ptr(type);
}

static long offset_within(const struct btf_source *source, const struct btf_type *type,
			  const char *field)
{
	for (uint32_t i = 0; type && btf_is_composite(type) && i < btf_vlen(type); i++) {
		const struct btf_member *member = &btf_members(type)[i];
		long inner = is_named(source, member->name_off, field) ? 0 : -1;

		if (!member->name_off)
			inner = offset_within(source, type_by_id(source, member->type), field);
		if (inner >= 0)
			return btf_member_bit_offset(type, i) / 8 + inner;
	}
	return -1;
}

long btf_field_offset(const struct btf_source *source, const char *structure, const char *field)
{
	return offset_within(source, find_type(source, BTF_KIND_STRUCT, structure), field);
}

long btf_per_cpu_offset(const struct btf_source *source, const char *variable)
{
	const struct btf_type *section = find_type(source, BTF_KIND_DATASEC, ".data..percpu");

	for (uint32_t i = 0; section && i < btf_vlen(section); i++) {
		const struct btf_var_secinfo *entry = &btf_var_secinfos(section)[i];
		const struct btf_type *type = type_by_id(source, entry->type);

		if (type && is_named(source, type->name_off, variable))
			return entry->offset;
	}
	return -1;
}

int btf_enumerator(const struct btf_source *source, const char *name)
{
	for (size_t id = 1; id < source->types.count; id++) {
		const struct btf_type *type = source->types.items[id];

		for (unsigned int i = 0; btf_is_enum(type) && i < btf_vlen(type); i++)
			if (strcmp(source->strings + btf_enum(type)[i].name_off, name) == 0)
				return btf_enum(type)[i].val;
	}
	return -1;
}
