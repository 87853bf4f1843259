/* Copies the few types that a BPF object uses out of the kernel's BTF; see object.c. */
#include <stdlib.h>
#include <string.h>

#include "loader/btf_query.h"
#include "loader/internal.h"

struct excerpt {
	const struct btf_source *source;
	struct index new_ids;                  /* by old id */
	VECTOR(const struct btf_type *) queue; /* in the order of the new ids */
	FILE *types;
};

/* The id that a type has in the excerpt. It is written when its turn comes. */
static uint32_t excerpt_id(struct excerpt *excerpt, uint32_t old_id)
{
	if (old_id && !index_get(&excerpt->new_ids, old_id)) {
		VECTOR_ADD(excerpt->queue, excerpt->source->types.items[old_id]);
		index_put(&excerpt->new_ids, old_id, (void *)excerpt->queue.count);
	}
	return (uint32_t)(uintptr_t)index_get(&excerpt->new_ids, old_id);
}

static void move_name(const struct excerpt *excerpt, FILE *strings, uint32_t *offset)
{
	const char *name = excerpt->source->strings + *offset;

	*offset = *name ? (uint32_t)ftell(strings) : 0;
	if (*name)
		fwrite(name, 1, strlen(name) + 1, strings);
}

static void write_type(struct excerpt *excerpt, const struct btf_type *old, FILE *strings)
{
	size_t size = sizeof(*old) + (size_t)btf_tail_size(old);
	struct btf_type *type = memcpy(xcalloc(1, size), old, size);

	move_name(excerpt, strings, &type->name_off);
	/* A field's offset never depends on what a pointer points to, and that is most of the
	 * kernel. */
	if (btf_is_ptr(type))
		type->type = 0;
	else if (btf_is_mod(type) || btf_is_typedef(type))
		type->type = excerpt_id(excerpt, type->type);
	if (btf_is_array(type)) {
		btf_array(type)->type = excerpt_id(excerpt, btf_array(type)->type);
		btf_array(type)->index_type = excerpt_id(excerpt, btf_array(type)->index_type);
	}
	for (int i = 0; i < btf_vlen(type); i++) {
		if (btf_is_composite(type)) {
			move_name(excerpt, strings, &btf_members(type)[i].name_off);
			btf_members(type)[i].type = excerpt_id(excerpt, btf_members(type)[i].type);
		} else if (btf_is_enum(type)) {
			move_name(excerpt, strings, &btf_enum(type)[i].name_off);
		} else if (btf_is_enum64(type)) {
			move_name(excerpt, strings, (uint32_t *)(type + 1) + 3 * i);
		}
	}
	fwrite(type, 1, size, excerpt->types);
	free(type);
}

void btf_write_excerpt(const struct index *names, FILE *out)
{
	const struct btf_source *source = kernel_btf();
	char *types, *strings;
	size_t types_size, strings_size;
	struct excerpt excerpt = { .source = source, .types = memory_stream(&types, &types_size) };
	FILE *string_stream = memory_stream(&strings, &strings_size);

	for (uint32_t id = 1; id < source->types.count; id++) {
		const struct btf_type *type = source->types.items[id];

		if ((btf_is_composite(type) || btf_is_any_enum(type)) && type->name_off &&
		    index_get(names, hash_text(0, source->strings + type->name_off)))
			excerpt_id(&excerpt, id);
	}
	fputc('\0', string_stream);
	for (size_t i = 0; i < excerpt.queue.count; i++)
		write_type(&excerpt, excerpt.queue.items[i], string_stream);
	memory_stream_close(excerpt.types);
	memory_stream_close(string_stream);

	struct btf_header header = {
		.magic = BTF_MAGIC,
		.version = BTF_VERSION,
		.hdr_len = sizeof(header),
		.type_len = (uint32_t)types_size,
		.str_off = (uint32_t)types_size,
		.str_len = (uint32_t)strings_size,
	};

	fwrite(&header, sizeof(header), 1, out);
	fwrite(types, 1, types_size, out);
	fwrite(strings, 1, strings_size, out);
	index_free(&excerpt.new_ids, NULL);
	free(excerpt.queue.items);
	free(types);
	free(strings);
}
