#include "spe/record/existing.h"

#include <dirent.h>
#include <sys/mman.h>

#include "base/cleanup.h"
#include "perf/event/open.h"
#include "spe/kallsyms.h"
#include "spe/record/system.h"
#include "sym/objfile.h"

DEFINE_CLEANUP(DIR *, closedir)

/* The fixed fields of MMAP2. MMAP has those before the build id. */
struct mmap_fields {
	uint32_t pid, tid;
	uint64_t start, length, offset;
	uint8_t build_id_size, reserved[3], build_id[PERF_BUILD_ID_SIZE];
	uint32_t prot, flags;
};

void existing_ids(pid_t pid, id_list *ids)
{
	autofree char *path = pid ? xasprintf("/proc/%d/task", pid) : xstrdup("/proc");
	cleanup_with(closedir_at) DIR *listing = opendir(path);

	for (struct dirent *entry; listing && (entry = readdir(listing));) {
		unsigned long id = strtoul(entry->d_name, NULL, 10);

		if (id)
			vec_push(ids, id);
	}
}

static pid_t process_of(pid_t id)
{
	autofree char *path = xasprintf("/proc/%d/status", id);
	autofclose FILE *status = fopen(path, "re");
	char line[256];

	while (status && fgets(line, sizeof(line), status))
		if (after_prefix(line, "Tgid:"))
			return (pid_t)strtol(after_prefix(line, "Tgid:"), NULL, 10);
	return id;
}

static void write_thread(struct perf_writer *writer, uint32_t pid, uint32_t tid)
{
	autofree char *comm = read_first_line("/proc/%u/task/%u/comm", pid, tid);
	const uint32_t ids[] = { pid, tid };

	if (comm)
		perf_write_record(writer,
				  &(struct perf_made_record){ PERF_RECORD_COMM, .fields = ids,
							      .size = sizeof(ids), .text = comm });
}

static void find_build_id(const char *path, struct mmap_fields *fields)
{
	static const struct sym_paths nowhere_else;
	autofree char *in_root = xasprintf("/proc/%u/root%s", fields->pid, path);
	struct objfile *file = NULL;
	const char *text;

	if (*path != '/' || objfile_open_path(in_root, &nowhere_else, &file))
		return;
	for (text = objfile_build_id(file);
	     text && *text && fields->build_id_size < PERF_BUILD_ID_SIZE; text += 2)
		fields->build_id[fields->build_id_size++] =
			strtoul((char[]){ text[0], text[1], 0 }, NULL, 16);
	objfile_free(file);
}

/* START-END PERMISSIONS OFFSET DEVICE INODE PATH */
static void write_mapping(struct perf_writer *writer, uint32_t pid, char *line)
{
	struct mmap_fields fields = { pid, pid, .prot = PROT_READ | PROT_EXEC,
				      .flags = MAP_PRIVATE };
	char *words[5], *end;
	const char *path;

	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		words[i] = strsep(&line, " \n");
	if (!line || !strchr(words[1], 'x'))
		return;
	fields.start = strtoull(words[0], &end, 16);
	fields.length = strtoull(end + 1, NULL, 16) - fields.start;
	fields.offset = strtoull(words[2], NULL, 16);
	line += strspn(line, " ");
	path = strsep(&line, "\n");
	find_build_id(path, &fields);
	perf_write_record(
		writer, &(struct perf_made_record){
				.type = PERF_RECORD_MMAP2,
				.misc = PERF_RECORD_MISC_USER |
					(fields.build_id_size ? PERF_RECORD_MISC_MMAP_BUILD_ID : 0),
				.fields = &fields,
				.size = sizeof(fields),
				.text = *path ? path : "//anon",
			});
}

bool existing_write_process(struct perf_writer *writer, pid_t id)
{
	pid_t pid = process_of(id);
	autofree char *path = xasprintf("/proc/%d/maps", id), *line = NULL;
	autofclose FILE *maps = fopen(path, "re");
	bool refused = !maps && errno != ENOENT && errno != ESRCH;
	id_list threads = {};
	size_t size = 0;

	existing_ids(pid, &threads);
	vec_each(tid, &threads)
		write_thread(writer, pid, *tid);
	vec_free(&threads);
	while (maps && getline(&line, &size, maps) > 0)
		write_mapping(writer, pid, line);
	return !refused;
}

static void write_kernel_mapping(struct perf_writer *writer, const char *name, uint64_t start,
				 uint64_t length, uint64_t offset)
{
	const struct mmap_fields fields = { PERF_UNKNOWN, 0, .start = start, .length = length,
					    .offset = offset };

	if (start && length)
		perf_write_record(writer,
				  &(struct perf_made_record){
					  .type = PERF_RECORD_MMAP,
					  .misc = PERF_RECORD_MISC_KERNEL,
					  .fields = &fields,
					  .size = offsetof(struct mmap_fields, build_id_size),
					  .text = name,
				  });
}

/* NAME SIZE USERS DEPENDENTS STATE ADDRESS */
static void write_modules(struct perf_writer *writer)
{
	autofree char *path = xasprintf("%s/proc/modules", spe_system_root()), *line = NULL;
	autofclose FILE *modules = fopen(path, "re");
	size_t size = 0;

	while (modules && getline(&line, &size, modules) > 0) {
		const char *address = strstr(line, " 0x");
		int length = (int)strcspn(line, " ");
		autofree char *name = xasprintf("[%.*s]", length, line);

		if (address)
			write_kernel_mapping(writer, name, strtoull(address, NULL, 16),
					     strtoull(line + length, NULL, 10), 0);
	}
}

void existing_write_kernel(struct perf_writer *writer)
{
	autofree char *path = xasprintf("%s/proc/kallsyms", spe_system_root());
	cleanup_with(kallsyms_free) struct kallsyms symbols = {};
	const char *name = "[kernel.kallsyms]_text";
	uint64_t start;

	if (kallsyms_load(&symbols, path))
		return;
	start = kallsyms_address(&symbols, "_text");
	if (!start) {
		name = "[kernel.kallsyms]_stext";
		start = kallsyms_address(&symbols, "_stext");
	}
	write_kernel_mapping(writer, name, start, kallsyms_address(&symbols, "_etext") - start,
			     start);
	write_modules(writer);
}
