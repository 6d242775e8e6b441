#include "out/flame.h"

#include "base/cleanup.h"
#include "base/util.h"

struct label {
	uint32_t name;
	uint8_t side, kind;
};

/* A sample's path, as a stretch of one list of labels. */
struct line {
	struct flame_sample sample;
	size_t first, length;
};

#define RECENT_BITS 17

struct recent_name {
	const char *name;
	uint32_t index;
};

struct draft {
	struct flame *flame;
	VEC(struct label) labels;
	VEC(struct line) lines;
	struct recent_name
		*recent; /* direct-mapped by address: hashing the text was most of the cost */
};

/* A border's key takes in the NUL, so that no function of the same name is merged with it. */
static uint32_t name_index(struct flame *flame, const char *name, bool border)
{
	bool fresh;
	size_t number = number_of(&flame->numbers, name, strlen(name) + border, &fresh);

	if (fresh)
		vec_push(&flame->names, name);
	return number - 1;
}

uint32_t flame_name(struct flame *flame, const char *name)
{
	return name_index(flame, name, false);
}

static const char *border_name(const struct wait_identity *who, unsigned int number)
{
	struct hop first = first_hop(who);
	const struct hop *hop = &first;

	while (--number)
		hop = hop->next;
	return hop_woke(hop) ? "woken by" : "no waker";
}

static void add_label(struct draft *draft, const struct slice *slice, const struct step *step)
{
	bool border = step->kind == STEP_BORDER;
	const char *name = border ? border_name(&slice->row->who, step->hop) : step->name;
	struct recent_name *recent =
		&draft->recent[(uintptr_t)name * UINT64_C(0x9e3779b97f4a7c15) >>
			       (64 - RECENT_BITS)];
	struct label label = { 0, slice->state, step->kind };

	if (recent->name != name)
		*recent = (struct recent_name){ name, name_index(draft->flame, name, border) };
	label.name = recent->index;
	if (step->hop)
		label.side = SIDE_WAKER;
	else if (step->kind == STEP_THREAD && slice->state != THREAD_OFF_CPU)
		label.side = SIDE_ROOT;
	vec_push(&draft->labels, label);
}

static void add_lines(struct draft *draft, const struct profile *profile, size_t top, bool base)
{
	slice_list slices = profile_slices(profile, top);
	struct path *path = &draft->flame->path;

	vec_each(slice, &slices) {
		size_t first = draft->labels.len, count;

		path_of(path, &slice->row->who, slice->state);
		count = path->steps.len;
		add_label(draft, slice, &path->steps.at[0]);
		if (slice->state != THREAD_OFF_CPU)
			add_label(draft, slice, &path->steps.at[--count]);
		for (size_t i = 1; i < count; i++)
			add_label(draft, slice, &path->steps.at[i]);
		vec_push(&draft->lines,
			 (struct line){ { *slice, 0, base }, first, path->steps.len });
	}
	vec_free(&slices);
}

static size_t shared_length(const struct draft *draft, const struct line *a, const struct line *b)
{
	const struct label *labels = draft->labels.at;
	size_t length = 0;

	while (length < MIN(a->length, b->length) &&
	       labels[a->first + length].name == labels[b->first + length].name)
		length++;
	return length;
}

static int by_path(const void *left, const void *right, void *context)
{
	const struct line *a = left, *b = right;
	const struct draft *draft = context;
	size_t shared = shared_length(draft, a, b);
	uint32_t x, y;

	if (shared == MIN(a->length, b->length))
		return compare(a->length, b->length) ?: compare(a->first, b->first);
	x = draft->labels.at[a->first + shared].name;
	y = draft->labels.at[b->first + shared].name;
	return strcmp(draft->flame->names.at[x], draft->flame->names.at[y]) ?: compare(x, y);
}

static void grow(struct flame *flame, const struct draft *draft)
{
	uint32_t at = 0;

	vec_each(line, &draft->lines) {
		size_t shared = line == draft->lines.at ? 0 : shared_length(draft, line - 1, line);
		struct flame_node *leaf;

		while (flame->nodes.at[at].depth > shared)
			at = flame->nodes.at[at].parent;
		for (size_t i = shared; i < line->length; i++) {
			struct label label = draft->labels.at[line->first + i];

			vec_push(&flame->nodes,
				 (struct flame_node){ label.name, at, i + 1, label.side, label.kind,
						      0, 0 });
			at = flame->nodes.len - 1;
		}
		leaf = &flame->nodes.at[at];
		*(line->sample.in_base ? &leaf->base_ns : &leaf->ns) += line->sample.slice.ns;
		line->sample.node = at;
		vec_push(&flame->samples, line->sample);
	}
}

void flame_build(struct flame *flame, const struct profile *profile)
{
	autofree struct recent_name *recent = xcalloc(1 << RECENT_BITS, sizeof(*recent));
	struct draft draft = { .flame = flame, .recent = recent };

	*flame = (struct flame){};
	vec_push(&flame->nodes, (struct flame_node){ .name = flame_name(flame, "all"),
						     .side = SIDE_ROOT,
						     .kind = STEP_STATE });
	add_lines(&draft, profile, profile->base ? 0 : profile->top, false);
	if (profile->base)
		add_lines(&draft, profile->base, 0, true);
	if (draft.lines.len)
		qsort_r(draft.lines.at, draft.lines.len, sizeof(struct line), by_path, &draft);
	grow(flame, &draft);
	for (struct flame_node *node = flame->nodes.at + flame->nodes.len - 1; node->depth;
	     node--) {
		flame->nodes.at[node->parent].ns += node->ns;
		flame->nodes.at[node->parent].base_ns += node->base_ns;
	}
	vec_free(&draft.labels);
	vec_free(&draft.lines);
}

void flame_free(struct flame *flame)
{
	vec_free(&flame->nodes);
	vec_free(&flame->samples);
	vec_free(&flame->names);
	numbering_free(&flame->numbers);
	path_free(&flame->path);
}
