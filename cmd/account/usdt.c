#include "cmd/account/usdt.h"

#include <gelf.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define NT_STAPSDT 3
#define PROVIDER "rztool"
#define ASK_PROBE "costs"

static const struct {
	const char *name;
	size_t arguments;
} probes[MARK_KINDS] = {
	[MARK_BEGIN] = { "begin", 2 }, [MARK_SWITCH] = { "switch", 1 },
	[MARK_PAUSE] = { "pause", 0 }, [MARK_VALUE] = { "value", 3 },
	[MARK_END] = { "end", 1 },
};

#ifdef __x86_64__

#define OWN_MACHINE EM_X86_64

/* Registers are numbered by their place in struct pt_regs. */
static const int call_registers[MARK_ARGUMENTS] = { 14, 13, 12 };

static int register_number(const char *name)
{
	static const char *const names[][4] = {
		{ "r15", "r15d", "r15w", "r15b" }, { "r14", "r14d", "r14w", "r14b" },
		{ "r13", "r13d", "r13w", "r13b" }, { "r12", "r12d", "r12w", "r12b" },
		{ "rbp", "ebp", "bp", "bpl" },     { "rbx", "ebx", "bx", "bl" },
		{ "r11", "r11d", "r11w", "r11b" }, { "r10", "r10d", "r10w", "r10b" },
		{ "r9", "r9d", "r9w", "r9b" },     { "r8", "r8d", "r8w", "r8b" },
		{ "rax", "eax", "ax", "al" },      { "rcx", "ecx", "cx", "cl" },
		{ "rdx", "edx", "dx", "dl" },      { "rsi", "esi", "si", "sil" },
		{ "rdi", "edi", "di", "dil" },     [19] = { "rsp", "esp", "sp", "spl" },
	};

	for (size_t number = 0; number < COUNT_OF(names); number++)
		for (size_t i = 0; i < COUNT_OF(names[0]) && names[number][i]; i++)
			if (strcmp(names[number][i], name) == 0)
				return (int)number;
	return -1;
}

/* $5, %rdi, or -8(%rbp). Returns how much of the text that is. */
static int place_parse(const char *text, struct operand *operand, char name[8])
{
	char *rest;
	int length = 0;

	operand->kind = *text == '$'   ? OPERAND_CONSTANT
			: *text == '%' ? OPERAND_REGISTER
				       : OPERAND_MEMORY;
	operand->number = strtoll(text + (*text == '$'), &rest, 0);
	if (operand->kind == OPERAND_REGISTER)
		sscanf(rest, "%%%7[a-z0-9]%n", name, &length);
	else if (operand->kind == OPERAND_MEMORY)
		sscanf(rest, "(%%%7[a-z0-9])%n", name, &length);
	return (int)(rest - text) + length;
}

#else

#define OWN_MACHINE EM_AARCH64

static const int call_registers[MARK_ARGUMENTS] = { 0, 1, 2 };

static int register_number(const char *name)
{
	char *rest;

	if (strcmp(name, "sp") == 0)
		return 31;
	if (*name != 'x' && *name != 'w')
		return -1;

	unsigned long number = strtoul(name + 1, &rest, 10);

	return rest > name + 1 && !*rest && number <= 30 ? (int)number : -1;
}

/* 5, x0, [x0], or [sp, 16]. Returns how much of the text that is. */
static int place_parse(const char *text, struct operand *operand, char name[8])
{
	char *rest;
	int length = 0;

	operand->number = strtoll(text, &rest, 0);
	operand->kind = rest > text    ? OPERAND_CONSTANT
			: *text == '[' ? OPERAND_MEMORY
				       : OPERAND_REGISTER;
	if (operand->kind == OPERAND_CONSTANT)
		return (int)(rest - text);
	sscanf(text, operand->kind == OPERAND_MEMORY ? "[%7[a-z0-9]%n" : "%7[a-z0-9]%n", name,
	       &length);
	if (operand->kind == OPERAND_REGISTER)
		return length;
	text += length;
	operand->number = strtoll(text + strspn(text, ", #"), &rest, 0);
	return *rest == ']' ? length + (int)(rest - text) + 1 : 0;
}

#endif

bool operand_parse(const char *text, struct operand *operand)
{
	char *place, name[8] = "";
	long size = strtol(text, &place, 10);

	*operand = (struct operand){ .size = (uint16_t)(size < 0 ? -(size % 16) : size % 16),
				     .is_signed = size < 0 };
	if (*place++ != '@' || size < -8 || size > 8 || __builtin_popcount(operand->size) != 1)
		return false;

	int length = place_parse(place, operand, name);
	int number = operand->kind == OPERAND_CONSTANT ? 0 : register_number(name);

	operand->register_at = (uint16_t)(number * 8);
	return length && !place[length] && number >= 0;
}

/* Spaces part the operands, but not inside brackets. */
static size_t operand_length(const char *text)
{
	size_t length = strcspn(text, " [");

	return text[length] == '[' ? length + strcspn(text + length, "]") + !!strchr(text, ']')
				   : length;
}

static bool operands_parse(const char *text, struct mark_site *site)
{
	site->is_like_call = true;
	for (size_t i = 0; i < MARK_ARGUMENTS && i < probes[site->kind].arguments; i++) {
		struct operand *operand = &site->operands.of[i];

		text += strspn(text, " ");

		char *word = xstrndup(text, operand_length(text));
		bool is_known = operand_parse(word, operand);

		text += strlen(word);
		free(word);
		if (!is_known)
			return false;
		site->is_like_call &= operand->kind == OPERAND_REGISTER && operand->size == 8 &&
				      operand->register_at == call_registers[i] * 8;
	}
	return true;
}

/* 0 if no segment with those rights holds the address. */
static uint64_t file_offset(Elf *elf, uint64_t address, uint32_t rights)
{
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD && segment.p_flags & rights &&
		    address - segment.p_vaddr < segment.p_filesz)
			return address - segment.p_vaddr + segment.p_offset;
	return 0;
}

/* It has two arguments, as a begin has, and only rztool.h's form of them will do. */
static void read_ask(struct elf_marks *marks, struct mark_site *site, const char *operands)
{
	site->kind = MARK_BEGIN;
	if (!site->semaphore_address && operands_parse(operands, site) && site->is_like_call)
		VECTOR_ADD(marks->asks, *site);
	else
		marks->unusable++;
}

static void read_probe(struct elf_marks *marks, Elf *elf, const char *bytes, size_t size)
{
	struct {
		uint64_t address, base, semaphore;
	} head;
	const char *texts[3], *end = bytes + size, *at = bytes + sizeof(head);
	struct mark_site site = { 0 };

	if (size < sizeof(head))
		return;
	memcpy(&head, bytes, sizeof(head));
	for (size_t i = 0; i < COUNT_OF(texts); i++) {
		texts[i] = at;
		at = memchr(at, '\0', (size_t)(end - at));
		if (!at++)
			return;
	}
	if (strcmp(texts[0], PROVIDER) != 0)
		return;
	while (site.kind < MARK_KINDS && strcmp(probes[site.kind].name, texts[1]) != 0)
		site.kind++;
	site.offset = file_offset(elf, head.address, PF_X);
	site.semaphore = head.semaphore ? file_offset(elf, head.semaphore, PF_W) : 0;
	site.semaphore_address = head.semaphore;
	/* The linker can drop a function and keep its note. */
	if (!head.address || !site.offset)
		return;
	if (strcmp(texts[1], ASK_PROBE) == 0)
		read_ask(marks, &site, texts[2]);
	else if (site.kind == MARK_KINDS || (head.semaphore && !site.semaphore) ||
		 !operands_parse(texts[2], &site))
		marks->unusable++;
	else
		VECTOR_ADD(marks->sites, site);
}

static void read_notes(struct elf_marks *marks, Elf *elf, Elf_Data *data)
{
	size_t name, body;
	GElf_Nhdr note;

	for (size_t at = 0; (at = gelf_getnote(data, at, &note, &name, &body));)
		if (note.n_type == NT_STAPSDT && note.n_namesz == sizeof("stapsdt") &&
		    memcmp((char *)data->d_buf + name, "stapsdt", note.n_namesz) == 0)
			read_probe(marks, elf, (char *)data->d_buf + body, note.n_descsz);
}

static void read_needs(struct elf_marks *marks, Elf *elf, Elf_Data *data, size_t strings)
{
	GElf_Dyn entry;

	for (int i = 0; gelf_getdyn(data, i, &entry); i++) {
		bool is_path = entry.d_tag == DT_RUNPATH || entry.d_tag == DT_RPATH;
		const char *text = is_path || entry.d_tag == DT_NEEDED
					   ? elf_strptr(elf, strings, entry.d_un.d_val)
					   : NULL;

		if (text)
			strings_add(is_path ? &marks->folders : &marks->libraries, text);
		if (entry.d_tag == DT_INIT)
			marks->start_address = entry.d_un.d_ptr;
	}
}

static int by_offset(const void *left, const void *right)
{
	return COMPARE(((const struct mark_site *)left)->offset,
		       ((const struct mark_site *)right)->offset);
}

/* A linker that folds equal functions leaves several notes for one instruction. */
static void drop_repeats(struct mark_sites *sites)
{
	size_t kept = 0;

	sort_items(sites->items, sites->count, sizeof(struct mark_site), by_offset);
	for (size_t i = 0; i < sites->count; i++)
		if (!kept || sites->items[kept - 1].offset != sites->items[i].offset)
			sites->items[kept++] = sites->items[i];
	sites->count = kept;
}

/* How many of the segments that are writable, or of the others, map the page with that offset. */
static unsigned int count_mappings(Elf *elf, uint64_t offset, bool writable, uint64_t below_address)
{
	uint64_t page = (uint64_t)getpagesize();
	unsigned int count = 0;
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
		count += segment.p_type == PT_LOAD && segment.p_filesz &&
			 !!(segment.p_flags & PF_W) == writable &&
			 segment.p_vaddr + segment.p_filesz <= below_address &&
			 offset / page >= segment.p_offset / page &&
			 offset / page <= (segment.p_offset + segment.p_filesz - 1) / page;
	return count;
}

static void find_shadowed(struct elf_marks *marks, Elf *elf, const struct mark_site *site)
{
	size_t at = 0;

	if (!site->semaphore ||
	    !count_mappings(elf, site->semaphore, true, site->semaphore_address))
		return;
	while (at < marks->shadowed.count &&
	       marks->shadowed.items[at].address != site->semaphore_address)
		at++;
	if (at == marks->shadowed.count)
		VECTOR_ADD(marks->shadowed,
			   (struct shadowed_semaphore){ site->semaphore_address, 0 });
	/* The kernel puts a probe into every such mapping, and subtracts one as it removes each. */
	marks->shadowed.items[at].value += count_mappings(elf, site->offset, false, UINT64_MAX);
}

static bool has_interpreter(Elf *elf)
{
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
		if (segment.p_type == PT_INTERP)
			return true;
	return false;
}

/* For a file without DT_INIT. A static program calls .init too, once it has protected its data. */
static uint64_t find_start(Elf *elf, const GElf_Ehdr *file)
{
	size_t names = 0;
	GElf_Shdr head;

	elf_getshdrstrndx(elf, &names);
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		const char *name =
			gelf_getshdr(section, &head) ? elf_strptr(elf, names, head.sh_name) : NULL;

		if (name && strcmp(name, ".init") == 0)
			return head.sh_addr;
	}
	/* A library may name an entry point that nothing calls. */
	return file->e_type == ET_EXEC || has_interpreter(elf) ? file->e_entry : 0;
}

void elf_marks_read(struct elf_marks *marks, int fd)
{
	elf_version(EV_CURRENT);

	/* Read rather than mapped: its owner may truncate it. */
	Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
	GElf_Ehdr file;
	bool is_ours = gelf_getehdr(elf, &file) && file.e_machine == OWN_MACHINE &&
		       gelf_getclass(elf) == ELFCLASS64;

	for (Elf_Scn *section = NULL; is_ours && (section = elf_nextscn(elf, section));) {
		GElf_Shdr head;

		if (!gelf_getshdr(section, &head) ||
		    (head.sh_type != SHT_NOTE && head.sh_type != SHT_DYNAMIC))
			continue;

		Elf_Data *data = elf_getdata(section, NULL);

		if (data && head.sh_type == SHT_NOTE)
			read_notes(marks, elf, data);
		else if (data)
			read_needs(marks, elf, data, head.sh_link);
	}
	drop_repeats(&marks->sites);
	drop_repeats(&marks->asks);
	for (size_t i = 0; i < marks->sites.count; i++)
		find_shadowed(marks, elf, &marks->sites.items[i]);
	if (marks->shadowed.count && !marks->start_address)
		marks->start_address = find_start(elf, &file);
	if (marks->start_address)
		marks->start_offset = file_offset(elf, marks->start_address, PF_X);
	elf_end(elf);
}

void elf_marks_free(struct elf_marks *marks)
{
	free(marks->sites.items);
	free(marks->asks.items);
	free(marks->shadowed.items);
	strings_free(&marks->libraries);
	strings_free(&marks->folders);
}
