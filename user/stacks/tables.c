#include "stacks/tables.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/mman.h>

#include "base/hash.h"
#include "base/util.h"
#include "loader/probes.h"
#include "unwind/spans.h"

#define ROWS_PER_CHUNK 64 /* on the low side, for sizing */
#define PRELOAD_LIMIT (2 << 20) /* bytes of code */
#define RULE_OF_OVERFLOW 2
#define MAX_RULE_NUMBER 0xffff

static const struct loss_kind tables_full = {
	"unwind_tables_full",
	"the kernel's tables had no room for some code's unwind rules, so its stacks are copied to "
	"the loader, at more cost; trace fewer programs at once",
};

struct numbered_rule {
	struct unwind_rule rule;
	uint32_t number;
	UT_hash_handle hh;
};

struct chunk {
	uint64_t key, image;
	bool kept;
	UT_hash_handle hh;
	size_t count;
	uint32_t rows[];
};

static uint32_t number_of(struct tables *tables, const struct unwind_rule *rule)
{
	struct numbered_rule *known = hash_find(tables->numbers, rule);

	if (known)
		return known->number;
	if (tables->rules.len > MAX_RULE_NUMBER)
		return RULE_OF_OVERFLOW;
	known = xnew(struct numbered_rule);
	known->rule = *rule;
	known->number = tables->rules.len;
	hash_add(tables->numbers, rule, known);
	vec_push(&tables->rules, *rule);
	if (known->number < MAX_RULES)
		tables->shared_rules[known->number] = *rule;
	return known->number;
}

void tables_size(struct bpf_object *object, size_t rows)
{
	bpf_map__set_max_entries(bpf_object__find_map_by_name(object, "unwind_rows"), rows / 2);
	bpf_map__set_max_entries(bpf_object__find_map_by_name(object, "unwind_chunks"),
				 rows / ROWS_PER_CHUNK);
}

int tables_open(struct tables *tables, struct bpf_object *object, struct unwind_rule *shared_rules)
{
	const struct bpf_map *rows = bpf_object__find_map_by_name(object, "unwind_rows");
	size_t capacity = 2 * (size_t)bpf_map__max_entries(rows);
	void *shared = mmap(NULL, capacity * sizeof(__u32), PROT_READ | PROT_WRITE, MAP_SHARED,
			    bpf_map__fd(rows), 0);

	if (shared == MAP_FAILED)
		return log_error(-errno, "cannot map the unwind tables: %m; raise ulimit -v");
	*tables = (struct tables){
		.chunk_map = bpf_object__find_map_by_name(object, "unwind_chunks"),
		.shared_rules = shared_rules,
		.shared_rows = shared,
		.row_capacity = capacity,
	};
	/* RULE_MISSING, RULE_OF_FRAME_POINTER and RULE_OF_OVERFLOW. */
	vec_push(&tables->rules, (struct unwind_rule){ .kind = RULE_UNKNOWN });
	number_of(tables, &(struct unwind_rule){ .kind = RULE_FRAME_POINTER });
	number_of(tables, &(struct unwind_rule){ .kind = RULE_UNKNOWN });
	return 0;
}

void tables_close(struct tables *tables)
{
	if (tables->shared_rows)
		munmap(tables->shared_rows, tables->row_capacity * sizeof(__u32));
	hash_free(tables->numbers, free);
	hash_free(tables->chunks, free);
	vec_free(&tables->rules);
}

/* The map's update is what makes the rows, and the rules that they name, reachable. */
static bool publish(struct tables *tables, const struct chunk *chunk)
{
	const struct unwind_chunk place = { tables->rows_used, chunk->count };

	if (chunk->count > tables->row_capacity - tables->rows_used)
		return false;
	for (size_t i = 0; i < chunk->count; i++) {
		if (ROW_RULE(chunk->rows[i]) >= MAX_RULES)
			return false;
		tables->shared_rows[place.first_row + i] = chunk->rows[i];
	}
	if (bpf_map__update_elem(tables->chunk_map, &chunk->key, sizeof(chunk->key), &place,
				 sizeof(place), BPF_NOEXIST))
		return false;
	tables->rows_used += chunk->count;
	return true;
}

static const struct chunk *chunk_at(struct tables *tables, uint64_t image, struct objfile *file,
				    uint64_t offset)
{
	uint64_t key = chunk_key(image, offset), start = offset - offset % CHUNK_SIZE;
	struct chunk *chunk = hash_find(tables->chunks, &key);
	span_list spans;

	if (chunk)
		return chunk;
	spans = spans_of(file, start, start + CHUNK_SIZE);
	chunk = xcalloc(1, sizeof(*chunk) + spans.len * sizeof(chunk->rows[0]));
	chunk->key = key;
	chunk->image = image;
	vec_each(span, &spans)
		chunk->rows[chunk->count++] =
			ROW(span->offset - start, number_of(tables, &span->rule));
	vec_free(&spans);
	hash_add(tables->chunks, key, chunk);
	tables->unpublished += !publish(tables, chunk);
	return chunk;
}

struct unwind_rule tables_rule(struct tables *tables, uint64_t image, struct objfile *file,
			       uint64_t offset)
{
	const struct chunk *chunk = chunk_at(tables, image, file, offset);
	size_t low = 0;

	for (size_t count = chunk->count; count > 1; count -= count / 2)
		if (ROW_OFFSET(chunk->rows[low + count / 2]) <= offset % CHUNK_SIZE)
			low += count / 2;
	return tables->rules.at[ROW_RULE(chunk->rows[low])];
}

void tables_preload(struct tables *tables, uint64_t image, struct objfile *file, uint64_t *budget)
{
	struct code_segment code;

	for (size_t i = 0; objfile_segment(file, i, &code); i++) {
		uint64_t first = chunk_key(image, code.offset);

		if (code.size > MIN(PRELOAD_LIMIT, *budget) || hash_find(tables->chunks, &first))
			continue;
		*budget -= code.size;
		for (uint64_t at = code.offset - code.offset % CHUNK_SIZE;
		     at < code.offset + code.size; at += CHUNK_SIZE)
			chunk_at(tables, image, file, at);
		objfile_release_cfi(file);
	}
}

/* Rule numbers stay, so the BPF side's cache of them remains true. */
void tables_make_room(struct tables *tables, const struct images *images)
{
	bool roomy = tables->rows_used < tables->row_capacity / 2 &&
		     HASH_COUNT(tables->chunks) < bpf_map__max_entries(tables->chunk_map) / 2;

	for (struct chunk *chunk = tables->chunks; chunk; chunk = chunk->hh.next) {
		chunk->kept = roomy && images_knows(images, chunk->image);
		if (!chunk->kept)
			bpf_map_delete_elem(bpf_map__fd(tables->chunk_map), &chunk->key);
	}
	hash_sweep(tables->chunks, kept, free);
	if (roomy)
		return;
	probes_quiesce();
	tables->rows_used = 0;
}

void tables_report_losses(struct tables *tables, struct report *report)
{
	report_add_loss(report, &tables_full, tables->unpublished);
	tables->unpublished = 0;
}
