/*
 * The functions that --layer fs hooks, as found in the BTF of the kernel or of a module. Another
 * filesystem is one more row of the table here.
 */
#include "cmd/fslat/fs_layer.h"

#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>

#include "cmd/fslat/kernel_functions.h"

#define DEFAULT_LAYER "Without --layer fs, fslat times the system calls, on every filesystem."
#define FUNCTIONS_PER_OP 2

/*
 * A filesystem's name is also that of its module. The first function of each operation must exist;
 * the second is for what goes round the first, on the kernels that have it. Their parameters are
 * read from BTF.
 */
static const struct filesystem {
	const char *name;
	const char *other_type; /* that the same code serves */
	uint32_t magic;
	const char *functions[OPS][FUNCTIONS_PER_OP];
} filesystems[] = {
	{ "ext4",
	  "ext3",
	  EXT4_SUPER_MAGIC,
	  { [OP_READ] = { "ext4_file_read_iter", "ext4_file_splice_read" },
	    [OP_WRITE] = { "ext4_file_write_iter" },
	    [OP_OPEN] = { "ext4_file_open" },
	    [OP_FSYNC] = { "ext4_sync_file" },
	    [OP_GETATTR] = { "ext4_file_getattr", "ext4_getattr" } } },
	{ "xfs",
	  NULL,
	  XFS_SUPER_MAGIC,
	  { [OP_READ] = { "xfs_file_read_iter", "xfs_file_splice_read" },
	    [OP_WRITE] = { "xfs_file_write_iter" },
	    [OP_OPEN] = { "xfs_file_open" },
	    [OP_FSYNC] = { "xfs_file_fsync", "xfs_dir_fsync" },
	    [OP_GETATTR] = { "xfs_vn_getattr" } } },
	{ "btrfs",
	  NULL,
	  BTRFS_SUPER_MAGIC,
	  { [OP_READ] = { "btrfs_file_read_iter", "filemap_splice_read" },
	    [OP_WRITE] = { "btrfs_file_write_iter" },
	    [OP_OPEN] = { "btrfs_file_open" },
	    [OP_FSYNC] = { "btrfs_sync_file" },
	    [OP_GETATTR] = { "btrfs_getattr" } } },
	{ "overlay",
	  NULL,
	  OVERLAYFS_SUPER_MAGIC,
	  { [OP_READ] = { "ovl_read_iter", "ovl_splice_read" },
	    [OP_WRITE] = { "ovl_write_iter", "ovl_splice_write" },
	    [OP_OPEN] = { "ovl_open" },
	    [OP_FSYNC] = { "ovl_fsync", "ovl_dir_fsync" },
	    [OP_GETATTR] = { "ovl_getattr" } } },
};

_Static_assert(COUNT_OF(filesystems) <= MOST_FILESYSTEMS, "each needs a place for its magic");

static void list_add(char **list, const char *name)
{
	char *longer = *list ? xasprintf("%s, %s", *list, name) : xstrdup(name);

	free(*list);
	*list = longer;
}

static int choose_type(struct fs_layer *layer, const char *type, struct error *error)
{
	char *known = NULL;

	for (size_t i = 0; i < COUNT_OF(filesystems); i++)
		if (strcmp(type, filesystems[i].name) == 0 ||
		    (filesystems[i].other_type && strcmp(type, filesystems[i].other_type) == 0)) {
			layer->is_named[i] = layer->names_any = true;
			return 0;
		}
	for (size_t i = 0; i < COUNT_OF(filesystems); i++)
		list_add(&known, filesystems[i].name);
	fail(error, STATUS_USAGE, "--layer fs cannot time %s, only %s", type, known);
	free(known);
	return error_advise(error, DEFAULT_LAYER);
}

int fs_layer_choose(struct fs_layer *layer, const struct mount_filter *filter, struct error *error)
{
	const struct strings *types =
		filter->paths.count ? &filter->path_fstypes : &filter->fstypes;

	for (size_t i = 0; i < types->count; i++)
		if (choose_type(layer, types->items[i], error))
			return -1;
	return 0;
}

/* Sets the part of a hook's constant that says how the function is called. */
static bool describe_call(const struct kernel_function *function, uint64_t *constant)
{
	static const char *const holders[HOLDERS] = {
		[HOLDER_KIOCB] = "kiocb",
		[HOLDER_FILE] = "file",
		[HOLDER_PATH] = "path",
	};
	uint64_t arguments = btf_vlen(function->prototype);

	for (uint64_t position = 0; position < 2 && arguments <= FENTRY_MOST_ARGUMENTS; position++)
		for (uint64_t holder = 0; holder < HOLDERS; holder++)
			if (function_takes(function, position, holders[holder])) {
				*constant |= holder << HOOK_HOLDER_SHIFT |
					     position << HOOK_POSITION_SHIFT |
					     arguments << HOOK_ARGUMENTS_SHIFT;
				return true;
			}
	return false;
}

static bool add_function(struct fentry_hooks *hooks, const struct function_source *source,
			 const struct filesystem *filesystem, uint64_t op, const char *name)
{
	struct kernel_function function;
	struct fentry_target target = {
		.name = name,
		.constant = op << HOOK_OP_SHIFT | hooks->targets.count << HOOK_NUMBER_SHIFT |
			    (uint64_t)filesystem->magic << HOOK_MAGIC_SHIFT,
	};

	if (!name || !function_find(source, name, &function) ||
	    !describe_call(&function, &target.constant))
		return false;
	target.btf_id = function.id;
	target.module = function.in_module ? filesystem->name : NULL;
	VECTOR_ADD(hooks->targets, target);
	return true;
}

/* Adds all of a filesystem's hooks, or none. Returns the function that is missing, or NULL. */
static const char *add_filesystem(struct fentry_hooks *hooks, const struct function_source *source,
				  const struct filesystem *filesystem, const bool wants[OPS])
{
	size_t before = hooks->targets.count;

	for (int op = 0; op < OPS; op++)
		for (int i = 0; wants[op] && i < FUNCTIONS_PER_OP; i++) {
			const char *name = filesystem->functions[op][i];

			if (!add_function(hooks, source, filesystem, op, name) && i == 0) {
				hooks->targets.count = before;
				return name;
			}
		}
	return NULL;
}

static int find_filesystems(struct fs_layer *layer, struct function_source *source,
			    const bool wants[OPS], char **timed, struct error *error)
{
	size_t count = 0;

	for (size_t i = 0; i < COUNT_OF(filesystems); i++) {
		const struct filesystem *filesystem = &filesystems[i];

		if (layer->names_any ? !layer->is_named[i] : !kernel_has_fstype(filesystem->name))
			continue;
		if (function_source_use(source, filesystem->name, error))
			return -1;

		const char *missing = add_filesystem(&layer->hooks, source, filesystem, wants);

		if (!missing) {
			layer->magics[count++] = filesystem->magic;
			list_add(timed, filesystem->name);
			continue;
		}
		fail(error, STATUS_UNSUPPORTED,
		     "fentry cannot time %s: this kernel has no BTF for %s%s", filesystem->name,
		     missing,
		     source->module ? "" : " (a module needs CONFIG_DEBUG_INFO_BTF_MODULES)");
		if (layer->names_any)
			return error_advise(error, DEFAULT_LAYER);
		strings_add(&layer->notes, error->message);
	}
	if (layer->hooks.targets.count > MOST_FS_FUNCTIONS) {
		fail(error, STATUS_USAGE, "--layer fs cannot time all of %s at once", *timed);
		return error_advise(error, "Choose among them with --fstype.");
	}
	if (!count && !layer->notes.count)
		fail(error, STATUS_UNSUPPORTED,
		     "this kernel has loaded no filesystem that --layer fs can time with fentry");
	return count ? 0 : error_advise(error, DEFAULT_LAYER);
}

int fs_layer_find(struct fs_layer *layer, const bool wants[OPS], struct error *error)
{
	struct function_source source = { 0 };
	char *timed = NULL;
	int result = find_filesystems(layer, &source, wants, &timed, error);

	if (!result && !layer->names_any) {
		char *note = xasprintf("--layer fs sees only these filesystems here: %s", timed);

		strings_add(&layer->notes, note);
		free(note);
	}
	function_source_close(&source);
	free(timed);
	return result;
}

int fs_layer_attach(struct fs_layer *layer, bool verbose, struct error *error)
{
	if (!fentry_attach(&layer->hooks, verbose, error))
		return 0;
	if (error->status == STATUS_DENIED)
		return error_advise(error, "Run it with sudo. " DEFAULT_LAYER);
	return error->status == STATUS_UNSUPPORTED ? error_advise(error, DEFAULT_LAYER) : -1;
}

void fs_layer_read(struct fs_layer *layer, struct report *report)
{
	report->lost[LOST_SKIPPED] += fentry_take_skipped(&layer->hooks);
	for (size_t i = 0; i < layer->notes.count; i++)
		report_note(report, "%s", layer->notes.items[i]);
}

void fs_layer_free(struct fs_layer *layer)
{
	fentry_free(&layer->hooks);
	strings_free(&layer->notes);
}
