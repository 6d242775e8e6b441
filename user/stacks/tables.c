#include "stacks/tables.h"

#include "base/hash.h"
#include "base/util.h"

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
	bool provisional; /* its image awaits a retry */
	bool published, kept;
	UT_hash_handle hh;
	size_t count;
	uint32_t *rows; /* in the kernel's table once it is published, else its own */
};

static void chunk_free(struct chunk *chunk)
{
	if (!chunk->published)
		free(chunk->rows);
	free(chunk);
}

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
		tables->maps.rules[known->number] = *rule;
	return known->number;
}

/* RULE_MISSING, RULE_OF_FRAME_POINTER and RULE_OF_OVERFLOW. */
static void number_fixed_rules(struct tables *tables)
{
	vec_push(&tables->rules, (struct unwind_rule){ .kind = RULE_UNKNOWN });
	number_of(tables, &(struct unwind_rule){ .kind = RULE_FRAME_POINTER });
	number_of(tables, &(struct unwind_rule){ .kind = RULE_UNKNOWN });
}

struct tables tables_new(struct images *images, struct rule_maps maps)
{
	struct tables tables = { .images = images, .maps = maps };

	number_fixed_rules(&tables);
	return tables;
}

void tables_free(struct tables *tables)
{
	hash_free(tables->numbers, free);
	hash_free(tables->chunks, chunk_free);
	vec_free(&tables->rules);
}

/* The map's update is what makes the rows, and the rules that they name, reachable. */
static bool publish(struct tables *tables, struct chunk *chunk)
{
	const struct unwind_chunk place = { tables->rows_used, chunk->count };

	if (chunk->count > tables->maps.row_capacity - tables->rows_used)
		return false;
	for (size_t i = 0; i < chunk->count; i++) {
		if (ROW_RULE(chunk->rows[i]) >= MAX_RULES)
			return false;
		tables->maps.rows[place.first_row + i] = chunk->rows[i];
	}
	if (!tables->maps.set_chunk(tables->maps.context, chunk->key, &place))
		return false;
	tables->rows_used += chunk->count;
	free(chunk->rows);
	chunk->rows = &tables->maps.rows[place.first_row];
	return true;
}

static const struct chunk *chunk_at(struct tables *tables, uint64_t image, uint64_t offset)
{
	uint64_t key = chunk_key(image, offset), start = offset - offset % CHUNK_SIZE;
	struct chunk *chunk = hash_find(tables->chunks, &key);
	span_list spans;
	bool provisional;

	if (chunk)
		return chunk;
	provisional = !images_spans(tables->images, image, start, start + CHUNK_SIZE, &spans);
	chunk = xnew(struct chunk);
	chunk->rows = xcalloc(spans.len, sizeof(*chunk->rows));
	chunk->key = key;
	chunk->image = image;
	chunk->provisional = provisional;
	vec_each(span, &spans)
		chunk->rows[chunk->count++] =
			ROW(span->offset - start, number_of(tables, &span->rule));
	vec_free(&spans);
	hash_add(tables->chunks, key, chunk);
	chunk->published = publish(tables, chunk);
	tables->unpublished += !chunk->published;
	return chunk;
}

static void preload(struct tables *tables, uint64_t image)
{
	struct objfile *file = images_file(tables->images, image);
	struct code_segment code;

	for (size_t i = 0; file && objfile_segment(file, i, &code); i++) {
		uint64_t first = chunk_key(image, code.offset);

		if (code.size > MIN(PRELOAD_LIMIT, tables->preload_bytes) ||
		    hash_find(tables->chunks, &first))
			continue;
		tables->preload_bytes -= code.size;
		for (uint64_t at = code.offset - code.offset % CHUNK_SIZE;
		     at < code.offset + code.size; at += CHUNK_SIZE)
			chunk_at(tables, image, at);
		objfile_release_cfi(file);
	}
}

struct unwind_rule tables_rule(struct tables *tables, const struct mapping *mapping,
			       struct witness witness, uint64_t offset)
{
	enum image_state state = images_open(tables->images, mapping, witness);
	const struct chunk *chunk;
	size_t low = 0;

	if (mapping->image & IMAGE_ANONYMOUS || state == IMAGE_AWAITS_WITNESS)
		return (struct unwind_rule){ .kind = RULE_FRAME_POINTER };
	if (state == IMAGE_IS_OPEN && tables->preload_bytes)
		preload(tables, mapping->image);
	chunk = chunk_at(tables, mapping->image, offset);
	for (size_t count = chunk->count; count > 1; count -= count / 2)
		if (ROW_OFFSET(chunk->rows[low + count / 2]) <= offset % CHUNK_SIZE)
			low += count / 2;
	return tables->rules.at[ROW_RULE(chunk->rows[low])];
}

/* Returns whether any chunk was not marked as kept. */
static bool drop_unkept(struct tables *tables)
{
	unsigned int before = HASH_COUNT(tables->chunks);

	for (const struct chunk *chunk = tables->chunks; chunk; chunk = chunk->hh.next)
		if (chunk->published && !chunk->kept)
			tables->maps.set_chunk(tables->maps.context, chunk->key, NULL);
	hash_sweep(tables->chunks, kept, chunk_free);
	return HASH_COUNT(tables->chunks) < before;
}

void tables_drop_provisional(struct tables *tables)
{
	for (struct chunk *chunk = tables->chunks; chunk; chunk = chunk->hh.next)
		chunk->kept = !chunk->provisional;
	if (drop_unkept(tables))
		tables->maps.flush(tables->maps.context);
}

void tables_make_room(struct tables *tables)
{
	bool roomy = tables->rows_used < tables->maps.row_capacity / 2 &&
		     HASH_COUNT(tables->chunks) < tables->maps.chunk_capacity / 2 &&
		     tables->rules.len < MAX_RULES / 2;
	bool flush = !roomy;

	for (struct chunk *chunk = tables->chunks; chunk; chunk = chunk->hh.next) {
		chunk->kept = roomy && images_knows(tables->images, chunk->image);
		flush |= chunk->provisional && !chunk->kept;
	}
	drop_unkept(tables);
	if (flush)
		tables->maps.flush(tables->maps.context);
	if (roomy)
		return;
	tables_free(tables);
	tables->rows_used = 0;
	number_fixed_rules(tables);
}

void tables_report_losses(struct tables *tables, struct report *report)
{
	report_add_loss(report, &tables_full, tables->unpublished);
	tables->unpublished = 0;
}
