#include "stacks/kernel_side.h"

#include <bpf/bpf.h>
#include <sys/mman.h>

#include "base/cleanup.h"
#include "base/util.h"
#include "loader/iterator.h"
#include "loader/ksyms.h"
#include "loader/probes.h"
#include "sym/files/files.h"

#define MIB (1U << 20)
#define LEAST_RING (4 * MIB)
#define LARGEST_RING (32 * MIB)
#define RING_PER_CPU (MIB / 2)
#define ROWS_PER_CHUNK 64 /* on the low side, for sizing */

static void set_entries(struct bpf_object *object, const char *map, uint32_t entries)
{
	bpf_map__set_max_entries(bpf_object__find_map_by_name(object, map), entries);
}

void kernel_side_size(struct bpf_object *object, uint32_t ids, uint32_t rows)
{
	uint32_t ring = LEAST_RING;

	while (ring < room_for_cpus(RING_PER_CPU, LEAST_RING, LARGEST_RING))
		ring *= 2;
	set_entries(object, "seen", ids);
	set_entries(object, "records", ring);
	set_entries(object, "unwind_rows", rows / 2);
	set_entries(object, "unwind_chunks", rows / ROWS_PER_CHUNK);
}

static int share(struct shared_map *shared, struct bpf_object *object, const char *name)
{
	const struct bpf_map *map = bpf_object__find_map_by_name(object, name);
	size_t size = bpf_map__max_entries(map) * sizeof(__u64);
	void *at = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, bpf_map__fd(map), 0);

	if (at == MAP_FAILED)
		return log_error(-errno, "cannot map the table %s: %m; raise ulimit -v", name);
	*shared = (struct shared_map){ at, size };
	return 0;
}

int kernel_side_open(struct kernel_side *side, struct bpf_object *object,
		     struct stack_variables variables)
{
	int err;

	*side = (struct kernel_side){
		.variables = variables,
		.peek_memory = bpf_object__find_program_by_name(object, "peek_memory"),
		.gather_memory = bpf_object__find_program_by_name(object, "gather_memory"),
		.touch_image = bpf_object__find_program_by_name(object, "touch_image"),
		.peek_image = bpf_object__find_program_by_name(object, "peek_image"),
		.chunks = bpf_object__find_map_by_name(object, "unwind_chunks"),
		.residents = bpf_object__find_map_by_name(object, "residents"),
	};
	err = share(&side->seen, object, "seen");
	err = err ?: share(&side->rows, object, "unwind_rows");
	return err ?: ksyms_open(&side->ksyms);
}

void kernel_side_close(struct kernel_side *side)
{
	if (side->seen.at)
		munmap(side->seen.at, side->seen.size);
	if (side->rows.at)
		munmap(side->rows.at, side->rows.size);
	ksyms_close(side->ksyms);
}

/* The page may have to come from the file, so it is the reader that touches it first. */
static int read_image_page(struct kernel_side *side, const struct mapped_file *mapped,
			   uint64_t address, void *to, size_t size)
{
	struct image_peek *request = side->variables.image_peek;
	autoclose int toucher = iterator_open_on(side->touch_image, mapped->pid);
	int err;

	request->image = mapped->id;
	request->address = address;
	request->size = size;
	request->error = -ESRCH;
	if (toucher < 0)
		return file_note_error(toucher);
	err = file_drain(toucher, (struct file_place){ .device = mapped->device }, mapped->pid);
	err = err ?: iterator_run_on(side->peek_image, mapped->pid, NULL);
	err = err ?: request->error;
	if (!err)
		memcpy(to, request->bytes, size);
	return err;
}

static int read_image(void *side, const struct mapped_file *mapped, uint64_t address, void *to,
		      size_t size)
{
	int err = 0;

	for (size_t done = 0, step; done < size && !err; done += step) {
		step = MIN(size - done, IMAGE_PEEK_SIZE - (address + done) % IMAGE_PEEK_SIZE);
		err = read_image_page(side, mapped, address + done, (char *)to + done, step);
	}
	return err;
}

struct memory_reader kernel_side_image_memory(struct kernel_side *side)
{
	return (struct memory_reader){ read_image, side };
}

static bool read_thread(void *context, pid_t tid, uint64_t address, void *to, size_t size,
			uint64_t *switches)
{
	const struct kernel_side *side = context;
	struct peek *request = side->variables.peek;

	for (size_t done = 0; done < size; done += request->size) {
		request->address = address + done;
		request->size = MIN(size - done, PEEK_SIZE);
		request->error = -ESRCH;
		if (iterator_run_on(side->peek_memory, tid, NULL) || request->error)
			return false;
		memcpy((char *)to + done, request->bytes, request->size);
	}
	*switches = request->switches;
	return true;
}

static bool gather(void *context, pid_t tid, const struct peek_item *items, size_t count, void *to)
{
	const struct kernel_side *side = context;
	struct peek_list *list = side->variables.peek_list;
	struct peek *request = side->variables.peek;
	size_t size = 0;

	list->count = MIN(count, PEEK_ITEMS);
	for (size_t i = 0; i < list->count; i++) {
		list->items[i] = items[i];
		size += items[i].size;
	}
	request->address = 0;
	request->error = -ESRCH;
	if (iterator_run_on(side->gather_memory, tid, NULL) || request->error)
		return false;
	memcpy(to, request->bytes, MIN(size, PEEK_SIZE));
	return true;
}

struct peeker kernel_side_peeker(struct kernel_side *side)
{
	return (struct peeker){ read_thread, side, gather };
}

static const char *name_address(void *ksyms, uint64_t address, const char *inner)
{
	return ksyms_name_frame(ksyms, address, inner);
}

struct kernel_namer kernel_side_namer(struct kernel_side *side)
{
	return (struct kernel_namer){ name_address, side->ksyms };
}

static bool set_chunk(void *context, uint64_t key, const struct unwind_chunk *place)
{
	int map = bpf_map__fd(((const struct kernel_side *)context)->chunks);

	return !(place ? bpf_map_update_elem(map, &key, place, BPF_NOEXIST) :
			 bpf_map_delete_elem(map, &key));
}

/* A walk that is under way may still fill the cache, and after that one may still use it. */
static void flush_rules(void *context)
{
	const struct kernel_side *side = context;

	probes_quiesce();
	for (size_t i = 0; i < MAX_RULES; i++)
		__atomic_store_n(&side->variables.rule_cache[i], 0, __ATOMIC_RELAXED);
	probes_quiesce();
}

struct rule_maps kernel_side_rule_maps(struct kernel_side *side)
{
	return (struct rule_maps){
		.rules = side->variables.rules,
		.rows = side->rows.at,
		.row_capacity = side->rows.size / sizeof(__u32),
		.chunk_capacity = bpf_map__max_entries(side->chunks),
		.set_chunk = set_chunk,
		.flush = flush_rules,
		.context = side,
	};
}

static void raise_generation(void *side)
{
	__atomic_fetch_add(((struct kernel_side *)side)->variables.generation, 1, __ATOMIC_SEQ_CST);
}

/* If that fails, the next walk through the process's JIT code comes to the loader too. */
static void set_resident(void *side, uint64_t anonymous_image, const struct resident *resident)
{
	bpf_map_update_elem(bpf_map__fd(((struct kernel_side *)side)->residents), &anonymous_image,
			    resident, BPF_ANY);
}

struct runtime_maps kernel_side_runtime_maps(struct kernel_side *side)
{
	return (struct runtime_maps){ side->variables.runtimes, side->variables.thread_names,
				      raise_generation, set_resident, side };
}

void kernel_side_forget(struct kernel_side *side)
{
	memset(side->seen.at, 0, side->seen.size);
	raise_generation(side);
}

void kernel_side_new_edition(struct kernel_side *side, uint64_t image)
{
	side->variables.editions[edition_slot(image)]++;
	raise_generation(side);
}
