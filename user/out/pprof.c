/*
 * pprof's profile, in gzip. A sample's stack is the sleeper's; its wakers are labels, so that
 * pprof's own sums by function count each wait where it was spent.
 */
#include "base/cleanup.h"
#include "base/escape.h"
#include "base/gzip.h"
#include "base/numbering.h"
#include "base/util.h"
#include "out/path.h"
#include "out/formats.h"
#include "out/protobuf.h"
#include "out/style.h"
#include "pprof.pb-c.h"
#include "sys/cgroup.h"

#define MAX_LABELS 24

/* Files have no one address, as a stack stands for all processes: each gets a range made up. */
#define MAPPING_SPAN (UINT64_C(1) << 40)

struct pprof {
	FILE *out;
	struct numbering strings, functions, mappings, locations;
	struct frame_texts texts;
};

struct labels {
	Pprof__Label items[MAX_LABELS], *list[MAX_LABELS];
	size_t count;
};

#define WRITE_ITEM(pprof, field, item) \
	do { \
		Pprof__Profile part_ = PPROF__PROFILE__INIT; \
		part_.field = (item); \
		protobuf_write((pprof)->out, &part_.base); \
	} while (0)

static int64_t string_index(struct pprof *pprof, const char *text)
{
	Pprof__Profile part = PPROF__PROFILE__INIT;
	bool fresh;
	size_t number = number_of(&pprof->strings, text, strlen(text), &fresh);
	autofree char *safe = fresh ? escape(text, ESCAPE_TERMINAL) : NULL;

	if (fresh) {
		part.n_string_table = 1;
		part.string_table = &safe;
		protobuf_write(pprof->out, &part.base);
	}
	return (int64_t)number - 1;
}

static uint64_t function_id(struct pprof *pprof, const char *name)
{
	Pprof__Function function = PPROF__FUNCTION__INIT;
	bool fresh;

	function.id = number_of(&pprof->functions, name, strlen(name), &fresh);
	if (fresh) {
		function.name = string_index(pprof, *name ? name : PATH_UNNAMED);
		WRITE_ITEM(pprof, function, &function);
	}
	return function.id;
}

static uint64_t mapping_id(struct pprof *pprof, const struct code_file *file)
{
	Pprof__Mapping mapping = PPROF__MAPPING__INIT;
	bool fresh;

	mapping.id = number_of(&pprof->mappings, &file, sizeof(file), &fresh);
	if (fresh) {
		mapping.memory_start = mapping.id * MAPPING_SPAN;
		mapping.memory_limit = mapping.memory_start + MAPPING_SPAN;
		mapping.filename = string_index(pprof, file ? file->path : "");
		mapping.build_id =
			string_index(pprof, file && file->build_id ? file->build_id : "");
		mapping.has_functions = mapping.has_inline_frames = true;
		WRITE_ITEM(pprof, mapping, &mapping);
	}
	return mapping.id;
}

/* Of the `count` frames from `first` on, all but the last of which are inlined. */
static uint64_t location_id(struct pprof *pprof, const struct stack *stack, size_t first,
			    size_t count)
{
	const struct stack_frame *const *frames = &stack->frames[first];
	Pprof__Location location = PPROF__LOCATION__INIT;
	autofree Pprof__Line *lines = NULL;
	autofree Pprof__Line **list = NULL;
	struct {
		const char *name;
		struct code_place place;
		uint64_t inlined;
	} key = { frame_text_in(&pprof->texts, frames[0]), frames[0]->place, frames[0]->inlined };
	bool fresh;

	location.id = number_of(&pprof->locations, &key, sizeof(key), &fresh);
	if (!fresh)
		return location.id;
	location.mapping_id = mapping_id(pprof, key.place.file);
	if (key.place.file && key.place.offset)
		location.address = location.mapping_id * MAPPING_SPAN + key.place.offset;
	lines = xcalloc(count, sizeof(*lines));
	list = xcalloc(count, sizeof(*list));
	for (size_t i = 0; i < count; i++) {
		lines[i] = (Pprof__Line)PPROF__LINE__INIT;
		lines[i].function_id = function_id(pprof, frame_text_in(&pprof->texts, frames[i]));
		list[i] = &lines[i];
	}
	location.n_line = count;
	location.line = list;
	WRITE_ITEM(pprof, location, &location);
	return location.id;
}

static void add_locations(struct pprof *pprof, Pprof__Sample *sample, const struct stack *stack)
{
	for (size_t first = 0, count; first < stack->depth; first += count) {
		for (count = 1;
		     first + count < stack->depth && stack->frames[first + count - 1]->inlined;)
			count++;
		sample->location_id[sample->n_location_id++] =
			location_id(pprof, stack, first, count);
	}
}

static Pprof__Label *new_label(struct pprof *pprof, struct labels *labels, const char *key)
{
	Pprof__Label *label = &labels->items[labels->count];

	*label = (Pprof__Label)PPROF__LABEL__INIT;
	label->key = string_index(pprof, key);
	return labels->list[labels->count++] = label;
}

static void add_label(struct pprof *pprof, struct labels *labels, const char *key, const char *text)
{
	int64_t index = string_index(pprof, text ?: "");

	if (index)
		new_label(pprof, labels, key)->str = index;
}

static void add_id_label(struct pprof *pprof, struct labels *labels, const char *key, uint32_t id)
{
	if (id)
		new_label(pprof, labels, key)->num = id;
}

static void add_waker_labels(struct pprof *pprof, struct labels *labels,
			     const struct wait_identity *who)
{
	const struct hop *last = who->chain;
	autofree char *waker = waker_label(who);
	autofree char *origin = NULL;

	while (last && last->next)
		last = last->next;
	origin = last ? hop_label(last) : NULL;
	add_label(pprof, labels, "waker", waker);
	add_label(pprof, labels, "waker_kind", waker_kind_name(who->waker_kind));
	add_id_label(pprof, labels, "waker_tid", who->waker.tid);
	add_label(pprof, labels, "last_waker", origin);
}

static void add_object_labels(struct pprof *pprof, struct labels *labels,
			      const struct object *object)
{
	add_label(pprof, labels, "object", object->name);
	add_label(pprof, labels, "object_kind", object_kind_name(object->kind));
	add_label(pprof, labels, "device", object->device);
	add_label(pprof, labels, "holder", object->holder.comm);
	add_id_label(pprof, labels, "holder_tid", object->holder.tid);
}

static void add_labels(struct pprof *pprof, struct labels *labels, const struct slice *slice)
{
	const struct wait_identity *who = &slice->row->who;
	bool wall = slice->state != THREAD_OFF_CPU;
	struct cgroup_owner owner;

	cgroup_owner_of(who->cgroup ?: "", &owner);
	add_label(pprof, labels, "comm", who->sleeper.name);
	add_id_label(pprof, labels, "pid", who->sleeper.pid);
	add_id_label(pprof, labels, "tid", who->sleeper.tid);
	add_label(pprof, labels, "state", wall ? thread_state_name(slice->state) : who->state);
	add_label(pprof, labels, "wait_kind", slice_wait_kind(slice));
	add_label(pprof, labels, "cgroup", who->cgroup);
	add_label(pprof, labels, "container_id", owner.container_id);
	add_label(pprof, labels, "pod_uid", owner.pod_uid);
	add_label(pprof, labels, "unit", owner.unit);
	if (who->object)
		add_object_labels(pprof, labels, who->object);
	if (!wall && has_waker(who))
		add_waker_labels(pprof, labels, who);
}

static void set_values(int64_t values[4], const struct slice *slice, int sign)
{
	const struct wait_times *times = &slice->row->times;

	if (slice->state == THREAD_OFF_CPU) {
		values[0] = sign * (int64_t)times->count;
		values[1] = sign * (int64_t)times->blocked_ns;
		values[2] = sign * (int64_t)times->runq_ns;
	} else {
		values[slice->state] = sign * (int64_t)slice->ns;
	}
	values[3] = sign * (int64_t)slice->ns;
}

/* pprof leaves a sample without frames out of its sums, so the thread's name stands in. */
static const struct stack *stand_in(struct pool *pool, const struct party *thread)
{
	const struct stack_frame *frame =
		frame_intern(pool, (struct stack_frame){ .name = thread->name });

	return stack_intern(pool, &frame, 1);
}

static void write_sample(struct pprof *pprof, struct pool *pool, const struct slice *slice,
			 bool base)
{
	const struct party *sleeper = &slice->row->who.sleeper;
	size_t depth = sleeper->user->depth + sleeper->kernel->depth;
	autofree uint64_t *locations = xcalloc(depth + 1, sizeof(*locations));
	Pprof__Sample sample = PPROF__SAMPLE__INIT;
	struct labels labels = {};
	int64_t values[4] = {};

	sample.location_id = locations;
	add_locations(pprof, &sample, sleeper->kernel);
	add_locations(pprof, &sample, depth ? sleeper->user : stand_in(pool, sleeper));
	add_labels(pprof, &labels, slice);
	add_label(pprof, &labels, "pprof::base", base ? "true" : NULL);
	set_values(values, slice, base ? -1 : 1);
	sample.n_value = ARRAY_SIZE(values);
	sample.value = values;
	sample.n_label = labels.count;
	sample.label = labels.list;
	WRITE_ITEM(pprof, sample, &sample);
}

/* pprof takes the first mapping for the program, in which a thread's outermost frame mostly is. */
static void write_program(struct pprof *pprof, const slice_list *slices)
{
	vec_each(slice, slices) {
		const struct party *thread = &slice->row->who.sleeper;
		const struct stack *user = thread->user;
		const struct code_file *file =
			user->depth ? user->frames[user->depth - 1]->place.file : NULL;

		if (thread->pid == thread->tid && file) {
			mapping_id(pprof, file);
			return;
		}
	}
}

static void write_samples(struct pprof *pprof, struct pool *pool, const struct profile *profile,
			  bool base)
{
	slice_list slices = profile_slices(profile, profile->base ? 0 : profile->top);

	write_program(pprof, &slices);
	vec_each(slice, &slices)
		write_sample(pprof, pool, slice, base);
	vec_free(&slices);
}

static void write_header(struct pprof *pprof, const struct report *report)
{
	static const char *const types[2][4] = { { "waits", "blocked", "runnable", "offcpu" },
						 { "running", "runnable", "blocked", "wall" } };
	const char *const facts[][2] = { { "host", report->provenance.host },
					 { "target", report->provenance.target } };
	Pprof__Profile part = PPROF__PROFILE__INIT;
	Pprof__ValueType period = PPROF__VALUE_TYPE__INIT;
	VEC(int64_t) comments = {};

	string_index(pprof, "");
	for (size_t i = 0; i < ARRAY_SIZE(types[0]); i++) {
		const char *name = types[report->profile->wall][i];
		Pprof__ValueType type = PPROF__VALUE_TYPE__INIT;

		part.default_sample_type = type.type = string_index(pprof, name);
		type.unit = string_index(pprof, streq(name, "waits") ? "count" : "nanoseconds");
		WRITE_ITEM(pprof, sample_type, &type);
	}
	/* Time is measured, not sampled, so one unit of a value stands for one nanosecond. */
	period.type = part.default_sample_type;
	period.unit = string_index(pprof, "nanoseconds");
	part.period_type = &period;
	part.period = 1;
	for (size_t i = 0; i < ARRAY_SIZE(facts); i++) {
		autofree char *text =
			facts[i][1] ? xasprintf("%s: %s", facts[i][0], facts[i][1]) : NULL;

		if (text)
			vec_push(&comments, string_index(pprof, text));
	}
	vec_each(loss, &report->losses) {
		autofree char *text = loss_sentence(loss);

		vec_push(&comments, string_index(pprof, text));
	}
	vec_each(remark, &report->remarks)
		vec_push(&comments, string_index(pprof, *remark));
	part.time_nanos = (int64_t)report_start_time(report);
	part.duration_nanos = (int64_t)(report->end_ns - report->start_ns);
	part.n_comment = comments.len;
	part.comment = comments.at;
	protobuf_write(pprof->out, &part.base);
	vec_free(&comments);
}

void pprof_write(const struct output *output, const struct report *report)
{
	autofree char *data = NULL;
	size_t size;
	struct pprof pprof = { .out = open_memstream(&data, &size) };
	struct pool pool = {};

	if (!pprof.out)
		out_of_memory();
	write_header(&pprof, report);
	write_samples(&pprof, &pool, report->profile, false);
	if (report->profile->base)
		write_samples(&pprof, &pool, report->profile->base, true);
	if (ferror(pprof.out) || fclose(pprof.out))
		out_of_memory();
	gzip_write(output->file.stream, data, size);
	numbering_free(&pprof.strings);
	numbering_free(&pprof.functions);
	numbering_free(&pprof.mappings);
	numbering_free(&pprof.locations);
	frame_texts_free(&pprof.texts);
	pool_free(&pool);
}
