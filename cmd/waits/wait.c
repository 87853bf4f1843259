#include "cmd/waits/wait.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "loader/file_name.h"
#include "system/file.h"
#include "system/syscall_names.h"
#include "system/syscall_table.h"
#include "cmd/waits/classify.h"
#include "cmd/waits/columns.h"

const char *const kind_names[] = { "futex",       "pipe",  "socket",     "file_lock",
				   "kernel_lock", "disk",  "filesystem", "memory",
				   "timer",       "child", "signal",     "other" };

struct record_parts record_parts(const struct wait_record *record)
{
	const __u64 *frames = (const __u64 *)(record + 1);
	const struct mount_text *mount = (const void *)(frames + record->frame_count);

	return (struct record_parts){
		.head = record,
		.frames = frames,
		.mount = record->has_mount ? mount : NULL,
		.file = record->file_size ? (const void *)(mount + record->has_mount) : NULL,
	};
}

static uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size)
{
	hash = hash_word(0, hash);
	for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
		uint64_t word = 0;

		memcpy(&word, (const char *)bytes + at,
		       size - at < sizeof(word) ? size - at : sizeof(word));
		hash = hash_word(hash, word);
	}
	return hash;
}

static bool has_futex_address(const struct wait *wait)
{
	return wait->kind == KIND_FUTEX && !(syscall_info(wait->call).flags & SYSCALL_BATCHES);
}

/* A timer, a signal or a child is the same whichever descriptor tells of it. */
static bool has_file_object(const struct wait *wait, const struct record_parts *record)
{
	return record->file && wait->kind != KIND_TIMER && wait->kind != KIND_SIGNAL &&
	       wait->kind != KIND_CHILD;
}

/* Equal whenever name_object() gives equal texts, and far cheaper. */
static uint64_t object_id(const struct wait *wait, const struct record_parts *record)
{
	const struct file_record *file = record->file;

	if (has_futex_address(wait))
		return record->head->arguments[0];
	if (!has_file_object(wait, record))
		return 0;
	if (file->kind == FILE_SOCKET && (file->family == AF_INET || file->family == AF_INET6)) {
		bool is_local = record->head->side == SIDE_SERVER || !file->remote_port;
		uint64_t port = is_local ? file->local_port : file->remote_port;

		return hash_bytes(
			port << 16 | file->protocol, is_local ? file->local : file->remote,
			file->family == AF_INET ? sizeof(*file->local) : sizeof(file->local));
	}
	if (file->kind == FILE_PIPE || (file->kind == FILE_SOCKET && !file->length))
		return file->inode;
	return hash_bytes(file->kind + 1U, file->text, file->length);
}

static char *name_object(const struct wait *wait, const struct record_parts *record)
{
	if (has_futex_address(wait))
		return xasprintf("0x%" PRIx64, (uint64_t)record->head->arguments[0]);
	if (!has_file_object(wait, record))
		return NULL;
	return service_name(record->file, record->head->side == SIDE_SERVER);
}

char *wait_full_object(const struct wait *wait, const struct wait_record *record)
{
	struct record_parts parts = record_parts(record);

	if (wait->kind == KIND_SOCKET && parts.file && parts.file->family != AF_UNIX)
		return file_name(parts.file);
	return name_object(wait, &parts);
}

static uint32_t device_of(const struct record_parts *record)
{
	return record->head->block_device ? record->head->block_device
	       : record->mount            ? record->mount->device
					  : 0;
}

/* NULL for a filesystem without a device of its own. */
static char *name_device(uint32_t device)
{
	char link[512];

	if (file_read_link(link, sizeof(link), "/sys/dev/block/%u:%u", device >> 20,
			   device & 0xfffff) <= 0)
		return NULL;
	return xstrdup(basename(link));
}

static void name_mount(struct wait *wait, const struct record_parts *record)
{
	const struct mount_text *mount = record->mount;
	bool is_cut = mount->length > sizeof(mount->point);

	wait->device = name_device(device_of(record));
	if (record->head->block_device)
		return;
	wait->mount = xasprintf("%.*s%s", is_cut ? (int)sizeof(mount->point) : (int)mount->length,
				mount->point,
				is_cut          ? "..."
				: mount->length ? ""
						: "/");
	wait->fstype = xasprintf("%.15s%s%.31s", mount->fstype.type,
				 *mount->fstype.subtype ? "." : "", mount->fstype.subtype);
}

static uint64_t verdict_id(const struct wait *wait)
{
	return hash_word((uintptr_t)wait->reason, wait->kind << 8 | wait->need);
}

/*
 * The files of one disk make one chain. So do futexes at one place in a program, because some
 * runtimes park each thread on a futex of its own.
 */
static uint64_t group_of(const struct wait *wait, const struct record_parts *record,
			 uint64_t object)
{
	switch (wait->kind) {
	case KIND_DISK:
	case KIND_FILESYSTEM:
	case KIND_MEMORY:
	case KIND_KERNEL_LOCK:
		return hash_word(verdict_id(wait), device_of(record));
	case KIND_FUTEX:
		return hash_word(verdict_id(wait),
				 wait->need == NEED_BLOCKED ? object : record->head->site);
	case KIND_TIMER:
		return hash_word(verdict_id(wait), record->head->site);
	default:
		return hash_word(verdict_id(wait), object);
	}
}

static struct wait *keep(struct catalog *catalog, const struct wait *wait)
{
	struct wait *copy = xcalloc(1, sizeof(*copy));

	*copy = *wait;
	index_put(&catalog->waits, wait->id, copy);
	return copy;
}

const struct wait *catalog_describe(struct catalog *catalog, const struct wait_record *record,
				    bool follows_request)
{
	struct record_parts parts = record_parts(record);

	parts.follows_request = follows_request;

	struct wait wait =
		classify(&parts, clues_of(&catalog->clues, parts.frames, record->frame_count).clue);
	uint64_t object = object_id(&wait, &parts);
	uint64_t call = hash_word((uint64_t)wait.call.number << 32 | wait.call.abi,
				  wait.state << 8 | wait.direction);

	wait.group = group_of(&wait, &parts, object);
	wait.id = hash_word(hash_word(hash_word(wait.group, call), object), device_of(&parts));

	struct wait *known = index_get(&catalog->waits, wait.id);
	bool is_full = catalog->waits.count >= catalog->most_waits;

	if (!known && is_full) {
		catalog->overflowed = true;
		wait.group = hash_word(verdict_id(&wait), device_of(&parts));
		wait.id = hash_word(wait.group, call);
		known = index_get(&catalog->waits, wait.id);
	}
	if (known)
		return known;
	wait.object = is_full ? NULL : name_object(&wait, &parts);
	if (parts.mount && has_file_object(&wait, &parts))
		name_mount(&wait, &parts);
	return keep(catalog, &wait);
}

const struct wait *catalog_timed_out(struct catalog *catalog, const struct wait *wait)
{
	bool is_futex = wait->kind == KIND_FUTEX;
	struct wait ended = {
		.kind = is_futex ? KIND_FUTEX : KIND_TIMER,
		.need = NEED_INPUT,
		.reason = "timeout",
		.call = wait->call,
		.is_loop = wait->is_loop,
		.group = hash_word(is_futex ? wait->group : 0, 1),
		.id = hash_word(is_futex ? wait->id : (uint64_t)wait->call.number, 2),
	};

	if (wait->need == NEED_BLOCKED || wait->need == NEED_REPLY || (!wait->is_loop && !is_futex))
		return wait;

	const struct wait *known = index_get(&catalog->waits, ended.id);

	if (known)
		return known;
	ended.object = is_futex && wait->object ? xstrdup(wait->object) : NULL;
	return keep(catalog, &ended);
}

const struct wait *catalog_unknown(struct catalog *catalog)
{
	static const struct wait unknown = {
		.kind = KIND_OTHER, .need = NEED_INPUT, .call.number = -1, .id = 1
	};
	const struct wait *known = index_get(&catalog->waits, unknown.id);

	return known ? known : keep(catalog, &unknown);
}

static void wait_free(void *value)
{
	struct wait *wait = value;

	free(wait->object);
	free(wait->mount);
	free(wait->fstype);
	free(wait->device);
	free(wait);
}

void catalog_prune(struct catalog *catalog)
{
	struct index all = catalog->waits;

	catalog->waits = (struct index){ 0 };
	for (size_t i = 0; i < all.size; i++) {
		struct wait *wait = all.slots[i].value;

		if (wait && wait->is_kept) {
			wait->is_kept = false;
			index_put(&catalog->waits, wait->id, wait);
		} else if (wait) {
			wait_free(wait);
		}
	}
	index_free(&all, NULL);
	known_clues_forget(&catalog->clues);
	catalog->overflowed = false;
}

void catalog_free(struct catalog *catalog)
{
	index_free(&catalog->waits, wait_free);
	known_clues_free(&catalog->clues);
}

static bool has_reason(const struct wait *wait, const char *reason)
{
	return wait->reason && strcmp(wait->reason, reason) == 0;
}

/* Whoever completes an I/O, or cuts a sleep short, is not what the thread was waiting for. */
bool wait_has_waker(const struct wait *wait)
{
	return wait->kind != KIND_DISK && wait->kind != KIND_MEMORY && wait->kind != KIND_TIMER;
}

bool wait_leads_on(const struct wait *wait)
{
	return wait_has_waker(wait) && wait->need != NEED_REQUEST && wait->state < SLEEP_STOPPED &&
	       !has_reason(wait, "frozen");
}

bool wait_is_for_time(const struct wait *wait)
{
	return wait->kind == KIND_TIMER || has_reason(wait, "timeout");
}

bool wait_is_in_own_loop(const struct wait *wait)
{
	return wait->need == NEED_REQUEST || (wait->kind == KIND_TIMER && wait->is_loop);
}

void wait_fill(const struct wait *wait, struct row *row, int first)
{
	static const char *const directions[] = { NULL, "reading", "writing", "accepting",
						  "connecting" };
	static const char *const states[] = { "interruptible", "uninterruptible", "stopped",
					      "traced", "frozen" };

	row_set_text(row, first + WHAT_REASON, wait->reason);
	row_set_text(row, first + WHAT_OBJECT, wait->object);
	if (wait->call.number >= 0)
		row_set_text(row, first + WHAT_SYSCALL, syscall_name(wait->call).text);
	row_set_text(row, first + WHAT_DIRECTION, directions[wait->direction]);
	row_set_text(row, first + WHAT_STATE, states[wait->state]);
	row_set_text(row, first + WHAT_MOUNT, wait->mount);
	row_set_text(row, first + WHAT_FSTYPE, wait->fstype);
	row_set_text(row, first + WHAT_DEVICE, wait->device);
}
