#include "base/cleanup.h"
#include "fuzz.h"
#include "stacks/runtimes/go/go.h"
#include "stacks/runtimes/hotspot/hotspot.h"
#include "stacks/runtimes/python/python.h"
#include "stacks/runtimes/twin.h"
#include "stacks/runtimes/v8/v8.h"

#define IMAGE 0x1000
#define SPACE 0x2001
#define STACK 0x70000
#define SWITCHES 1

/* A process can forge its offsets too, so they come from the input like all its memory. */
struct scene {
	uint8_t runtime, version, interrupted, lines;
	uint8_t offsets[64];
	uint8_t facts[48];
};

/* Every address can be read: the input repeats throughout the address space. */
static bool read_memory(void *context, UNUSED pid_t tid, uint64_t address, void *to, size_t size,
			uint64_t *switches)
{
	const struct fuzz_input *memory = context;

	for (size_t done = 0, step; done < size; done += step) {
		size_t at = (address + done) % memory->size;

		step = MIN(size - done, memory->size - at);
		memcpy((char *)to + done, memory->bytes + at, step);
	}
	*switches = SWITCHES;
	return true;
}

static bool gather_memory(void *context, pid_t tid, const struct peek_item *items, size_t count,
			  void *to)
{
	uint64_t filled = 0, switches;

	require(count <= PEEK_ITEMS);
	for (size_t i = 0; i < count; filled += items[i++].size) {
		require(filled <= PEEK_SIZE - PEEK_ITEM_SIZE && items[i].size <= PEEK_ITEM_SIZE);
		read_memory(context, tid, items[i].address, (char *)to + filled, items[i].size,
			    &switches);
	}
	return true;
}

static void ignore_resident(UNUSED void *context, UNUSED uint64_t image,
			    UNUSED const struct resident *resident)
{
}

/* From `from` to the end of a structure, whose members there have 16 bits. */
static void forge(void *from, const void *end, const uint8_t *offsets)
{
	for (uint16_t *member = from; (const void *)(member + 1) <= end; member++)
		*member = *offsets++;
}

static void install(struct installation *found, const struct scene *scene)
{
	static const struct runtime *const all[] = { &python_runtime, &hotspot_runtime, &v8_runtime,
						     &go_runtime };
	struct runtime_layout *layout = &found->table.layout;
	struct hotspot *hotspot;
	struct v8 *v8;

	found->runtime = all[scene->runtime % ARRAY_SIZE(all)];
	found->own = hotspot = xcalloc(1, found->runtime->own_size);
	v8 = found->own;
	found->image = layout->image = IMAGE;
	layout->kind = (scene->runtime + 1) % ARRAY_SIZE(all);
	layout->on_stack = layout->kind != RUNTIME_PYTHON;
	if (layout->kind == RUNTIME_PYTHON) {
		forge(&layout->python.minor, &layout->python + 1, scene->offsets);
		layout->python.minor = 9 + scene->version % 6;
		layout->python.runtime = STACK;
	} else if (layout->kind == RUNTIME_HOTSPOT) {
		forge(&layout->hotspot.array_length, &layout->hotspot.has_offsets, scene->offsets);
		forge(&hotspot->flags, hotspot + 1, scene->offsets + 32);
		layout->hotspot.heaps = layout->hotspot.interpreter = STACK;
		hotspot->major = 11 + scene->version % 16;
		hotspot->place_bytes |= 1;
		layout->hotspot.has_offsets = hotspot->major >= 25;
	} else if (layout->kind == RUNTIME_V8) {
		forge(&layout->v8, &layout->v8 + 1, scene->offsets);
		forge(&v8->name, &v8->baseline_kind + 1, scene->offsets + 32);
		v8->release = &v8_releases[scene->version % V8_RELEASES];
		v8->bytecodes = scene->version;
	} else {
		*(struct go *)found->own =
			(struct go){ .text_size = UINT32_MAX,
				     .data = STACK,
				     .data_size = 256,
				     .all_goroutines = scene->version ? STACK : 0,
				     .frame_pointer = 104,
				     .status = 144,
				     .id = 152 };
	}
}

static struct unwind_rule no_rule(UNUSED void *context, UNUSED const struct mapping *mapping,
				  UNUSED uint64_t offset)
{
	return (struct unwind_rule){ .kind = RULE_FRAME_POINTER };
}

static bool look(void *twin, struct unwind_cursor *cursor, struct frame *frame,
		 struct unwind_rule *rule)
{
	return twin_look_at_frame(twin, cursor, frame, rule);
}

static void name_all(struct runtimes *runtimes, const struct stack_copy *copy)
{
	static const struct stack_frame native = { .name = "_PyEval_EvalFrameDefault" };
	autofree struct piece *pieces = xcalloc(copy->frames.len + 1, sizeof(*pieces));
	struct arrangement stack = { .installation = runtimes->installations,
				     .pool = &runtimes->pool,
				     .pieces = pieces,
				     .count = copy->frames.len };

	for (size_t i = 0; i < copy->frames.len; i++) {
		const struct stack_frame *only = frame_intern(stack.pool, native);
		struct frame frame = pieces[i].frame = copy->frames.at[i];

		pieces[i].functions = is_script_frame(frame) || frame.image == IMAGE_SCRIPTS ?
					      runtimes_name_frame(runtimes, frame, stack.pool) :
					      stack_intern(stack.pool, &only, 1);
	}
	runtimes_arrange(&stack);
	vec_free(&stack.frames);
}

/* The BPF side's walk, which the loader has from the same source. */
static void walk(struct runtimes *runtimes, const struct scene *scene, struct fuzz_input memory)
{
	struct stack_copy copy = { .cursor = { .pc = STACK, .sp = STACK, .fp = STACK + 128 } };
	struct twin twin = { runtimes, &copy, .witness = { 1, 2 }, .switches = SWITCHES,
			     .space = SPACE };
	const struct resume_source source = { .rule = no_rule, .context = &twin, .script = look };

	twin.source = &source;
	copy.cursor.interrupted = scene->interrupted & 1;
	vec_push(&copy.frames, (struct frame){ IMAGE, 0 });
	vec_push(&copy.mappings, (struct mapping){ .size = 1, .image = IMAGE });
	vec_push(&copy.mappings, (struct mapping){ 1, INT64_MAX, 1, SPACE });
	stack_copy_add(&copy, STACK, memory.bytes, memory.size);
	require(resume_walk(&copy, &source) != WALK_ON);
	twin_append(&twin);
	require(copy.frames.len <= 2ULL * MAX_USER_FRAMES);
	name_all(runtimes, &copy);
	twin_free(&twin);
	stack_copy_free(&copy);
}

/* The decoders are also given facts that no walk had to get through to. */
static void decode(struct runtimes *runtimes, const struct scene *scene, struct fuzz_input memory)
{
	struct script_code_record record = {
		.header.kind = RECORD_SCRIPT_CODE, .id = 4, .runtime = IMAGE, .witness = { 1, 2 }
	};
	struct script_thread_record thread = { .header.kind = RECORD_SCRIPT_THREAD,
					       .runtime = IMAGE,
					       .identity = STACK,
					       .witness = { 1, 2 } };

	memcpy(record.bytes, memory.bytes, MIN(memory.size, sizeof(record.bytes)));
	memcpy(record.bytes, scene->facts, sizeof(scene->facts));
	if (runtimes->installations->runtime == &v8_runtime) {
		record.facts.v8.has_returned = !scene->interrupted;
		record.facts.v8.is_stale = scene->interrupted & 2;
	}
	runtimes_receive(runtimes, &record, sizeof(record));
	runtimes_name_frame(runtimes, script_frame(record.id, scene->interrupted), &runtimes->pool);
	runtimes_receive(runtimes, &thread, sizeof(thread));
}

static void take_parked(UNUSED void *context, UNUSED const struct frame *frames, size_t depth,
			UNUSED enum walk_end end, double weight)
{
	require(depth <= MAX_USER_FRAMES && weight >= 1);
}

void fuzz_runtimes(struct fuzz_input input)
{
	static struct thread_name names[THREAD_NAME_SLOTS];
	struct fuzz_input memory = { input.bytes + sizeof(struct scene),
				     (input.size - sizeof(struct scene)) & ~7UL };
	struct installation *found;
	struct runtimes *runtimes;
	struct images images;
	struct scene scene;

	if (input.size < sizeof(scene) + 64)
		return;
	memcpy(&scene, input.bytes, sizeof(scene));
	images = images_new((struct sym_paths){}, (struct memory_reader){}, scene.lines & 1);
	runtimes = runtimes_new(
		&images, (struct peeker){ read_memory, &memory, gather_memory },
		(struct runtime_maps){ .thread_names = names, .set_resident = ignore_resident });
	found = xnew(struct installation);
	install(found, &scene);
	hash_add(runtimes->installations, image, found);
	runtimes->published = 1;
	if (found->runtime == &go_runtime) {
		go_look(&(struct go_process){ found, { 1, 1 }, 0, 0 }, &runtimes->remote, 300,
			&(struct goroutine_sink){ take_parked, NULL });
	} else {
		walk(runtimes, &scene, memory);
		decode(runtimes, &scene, memory);
	}
	runtimes_free(runtimes);
	images_free(&images);
}
