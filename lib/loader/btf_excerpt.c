#include "loader/btf_excerpt.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "system/file.h"

struct excerpt {
	const struct btf_source *source;
	struct index new_ids;                  /* by old id */
	VECTOR(const struct btf_type *) queue; /* in the order of the new ids */
	FILE *types;
};

static int source_load(struct btf_source *source)
{
	int fd = file_open(O_RDONLY, KERNEL_BTF_PATH);
	struct stat status;
	ssize_t got = 1;

	if (fd < 0)
		return -errno;
	source->size = fstat(fd, &status) ? 0 : (size_t)status.st_size;
	/* Kernels before 6.16 cannot map it. */
	source->bytes = mmap(NULL, source->size, PROT_READ, MAP_PRIVATE, fd, 0);
	source->mapped = source->bytes != MAP_FAILED;
	if (!source->mapped)
		source->bytes = xcalloc(source->size, 1);
	for (size_t at = 0; !source->mapped && at < source->size && got > 0; at += (size_t)got)
		got = read(fd, source->bytes + at, source->size - at);
	close(fd);
	return got > 0 ? 0 : -EIO;
}

/* The bytes that follow a type's header, or -1 for a kind that is newer than this code. */
static long tail_size(const struct btf_type *type)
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

static int source_index(struct btf_source *source)
{
	const struct btf_header *header = (const struct btf_header *)source->bytes;

	if (source->size < sizeof(*header) || header->magic != BTF_MAGIC ||
	    (size_t)header->hdr_len + header->type_off + header->type_len > source->size ||
	    (size_t)header->hdr_len + header->str_off + header->str_len > source->size)
		return -EPROTO;

	const char *at = source->bytes + header->hdr_len + header->type_off,
		   *end = at + header->type_len;

	source->strings = source->bytes + header->hdr_len + header->str_off;
	source->types.items =
		vector_reserve(NULL, &source->types.capacity,
			       header->type_len / sizeof(struct btf_type) + 1, sizeof(void *));
	source->types.items[source->types.count++] = NULL;
	while (at + sizeof(struct btf_type) <= end) {
		const struct btf_type *type = (const struct btf_type *)at;
		long tail = tail_size(type);

		if (tail < 0)
			return -EPROTO;
		source->types.items[source->types.count++] = type;
		at += sizeof(*type) + (size_t)tail;
	}
	return 0;
}

int btf_source_open(struct btf_source *source)
{
	*source = (struct btf_source){ 0 };

	int result = source_load(source);

	return result ? result : source_index(source);
}

void btf_source_close(struct btf_source *source)
{
	if (source->mapped)
		munmap(source->bytes, source->size);
	else
		free(source->bytes);
	free(source->types.items);
}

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
	size_t size = sizeof(*old) + (size_t)tail_size(old);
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

void btf_write_excerpt(const struct btf_source *source, const struct index *names, FILE *out)
{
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
