#include "symbols/elf_file.h"

#include <stdio.h>
#include <sys/auxv.h>

#include "base/memory.h"

#define LARGEST_NOTE 4096

/* Read and not mapped: a mapped file that shrinks would end the run with SIGBUS. */
Elf *elf_open_descriptor(int fd)
{
	elf_version(EV_CURRENT);
	return elf_begin(fd, ELF_C_READ, NULL);
}

Elf *elf_open_bytes(void *bytes, size_t size)
{
	elf_version(EV_CURRENT);
	return elf_memory(bytes, size);
}

Elf *elf_open_vdso(void **copy)
{
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);

	*copy = NULL;
	if (!header)
		return NULL;

	size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;

	*copy = memcpy(xcalloc(size, 1), header, size);
	return elf_open_bytes(*copy, size);
}

Elf_Scn *elf_section_named(Elf *elf, const char *name, GElf_Shdr *header)
{
	size_t names;

	if (elf_getshdrstrndx(elf, &names) || !gelf_getshdr(elf_getscn(elf, names), header) ||
	    header->sh_size > LARGEST_SECTION || header->sh_flags & SHF_COMPRESSED)
		return NULL;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		const char *own = gelf_getshdr(section, header)
					  ? elf_strptr(elf, names, header->sh_name)
					  : NULL;

		if (own && strcmp(own, name) == 0)
			return section;
	}
	return NULL;
}

struct cursor elf_bytes_at(Elf *elf, uint64_t offset, uint64_t size)
{
	Elf_Data *data = size && size <= LARGEST_SECTION && offset <= INT64_MAX
				 ? elf_getdata_rawchunk(elf, (int64_t)offset, size, ELF_T_BYTE)
				 : NULL;

	return data ? (struct cursor){ data->d_buf, data->d_size, false }
		    : (struct cursor){ .has_failed = true };
}

struct cursor elf_section_bytes(Elf *elf, const char *name, GElf_Shdr *header)
{
	if (!elf_section_named(elf, name, header) || header->sh_type == SHT_NOBITS)
		return (struct cursor){ .has_failed = true };
	return elf_bytes_at(elf, header->sh_offset, header->sh_size);
}

static bool find_build_id(Elf_Data *notes, struct build_id *build_id)
{
	size_t next = 0, name, id;
	GElf_Nhdr note;

	while (notes && (next = gelf_getnote(notes, next, &note, &name, &id))) {
		const unsigned char *bytes = notes->d_buf;

		if (note.n_type != NT_GNU_BUILD_ID || note.n_namesz != sizeof("GNU") ||
		    memcmp(bytes + name, "GNU", sizeof("GNU")) != 0 ||
		    note.n_descsz > LONGEST_BUILD_ID)
			continue;
		for (size_t i = 0; i < note.n_descsz; i++)
			snprintf(build_id->hex + 2 * i, 3, "%02x", bytes[id + i]);
		return true;
	}
	return false;
}

struct build_id elf_build_id(Elf *elf)
{
	struct build_id build_id = { "" };
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
		if (gelf_getshdr(section, &header) && header.sh_type == SHT_NOTE &&
		    header.sh_size <= LARGEST_NOTE &&
		    find_build_id(elf_getdata(section, NULL), &build_id))
			break;
	return build_id;
}

bool elf_is_go(Elf *elf)
{
	GElf_Shdr header;

	return elf_section_named(elf, ".go.buildinfo", &header) ||
	       elf_section_named(elf, ".gopclntab", &header);
}

static bool visit_table(Elf *elf, Elf_Scn *section, const GElf_Shdr *header, symbol_visitor *visit,
			void *context)
{
	GElf_Shdr strings;
	GElf_Sym symbol;

	if (!gelf_getshdr(elf_getscn(elf, header->sh_link), &strings) ||
	    strings.sh_type != SHT_STRTAB || strings.sh_flags & SHF_COMPRESSED ||
	    strings.sh_size > LARGEST_SECTION || header->sh_size > LARGEST_SECTION)
		return false;

	Elf_Data *data = elf_getdata(section, NULL);

	for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
		if (symbol.st_shndx == SHN_UNDEF)
			continue;

		const char *name = elf_strptr(elf, header->sh_link, symbol.st_name);

		if (!name)
			return false;
		visit(context, &symbol, name);
	}
	return data;
}

int elf_visit_symbols(Elf *elf, uint32_t type, symbol_visitor *visit, void *context)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		if (!gelf_getshdr(section, &header))
			return -1;
		if (header.sh_type == type)
			return visit_table(elf, section, &header, visit, context) ? 1 : -1;
	}
	return 0;
}
