#include "agent/history/stalls.h"

#include <zlib.h>

#include "abi/types.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "out/stall_log.h"
#include "saved/parts.h"

#define LARGEST_STALL (16 << 20)
/* Of JSON text, which takes ten times the room once it is parsed. */
#define MOST_DETAIL_BYTES (400 << 10)

bool stored_stall_exists(struct db *db, uint64_t trace, uint64_t id)
{
	return db_run(db, "SELECT 1 FROM stalls WHERE trace = ? AND number = ?", DB_NUMBER(trace),
		      DB_NUMBER(id));
}

static const char *text_or_null(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key));
}

/* An absence is placed at its home, and a wait where it was. */
static const json_t *place_of(const json_t *stall)
{
	const json_t *home = json_object_get(stall, "away_from");

	return json_is_object(home) ? home : stall;
}

void stored_stall_write(struct dictionary *dictionary, uint64_t trace, const char *json)
{
	json_auto_t *stall = json_loads(json, JSON_ALLOW_NUL, NULL);
	const struct stored_thread thread = { number_in(stall, "pid"), text_or_null(stall, "comm"),
					      text_or_null(stall, "cgroup") };
	uint64_t start_ns = 0, duration_ns = number_in(stall, "duration_ns");
	bool ongoing = json_is_true(json_object_get(stall, "ongoing"));
	/* One that goes on may have lasted until it would have been told again. */
	uint64_t reach_ns = duration_ns + (ongoing ? stall_told_again_after(duration_ns) : 0);
	uLongf size = compressBound(strlen(json));
	autofree Bytef *packed = xcalloc(size, 1);

	clock_read_rfc3339(text_in(stall, "time"), &start_ns);
	if (compress(packed, &size, (const Bytef *)json, strlen(json)) != Z_OK)
		out_of_memory();
	db_run(dictionary->db, "REPLACE INTO stalls VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
	       DB_NUMBER(trace), DB_NUMBER(number_in(stall, "id")), DB_NUMBER(start_ns),
	       DB_NUMBER(duration_ns), DB_NUMBER(start_ns + reach_ns), DB_NUMBER(ongoing),
	       DB_NUMBER(dictionary_thread(dictionary, &thread)), DB_TEXT(text_in(stall, "kind")),
	       DB_TEXT(text_or_null(stall, "wait_kind")),
	       DB_TEXT(text_or_null(place_of(stall), "function")),
	       DB_TEXT(text_in(stall, "sentence")), DB_NUMBER(strlen(json)), DB_BLOB(packed, size));
}

static int longest_first(const void *a, const void *b)
{
	return compare(span_length(((const struct stall_mark *)b)->span),
		       span_length(((const struct stall_mark *)a)->span));
}

mark_list stored_stalls_find(struct dictionary *dictionary, const struct question *question,
			     struct time_span range)
{
	mark_list marks = {};

	db_each_row(row, dictionary->db,
		    "SELECT rowid, start_ns, duration_ns, thread FROM stalls "
		    "WHERE until_ns > ? AND start_ns < ?",
		    DB_NUMBER(range.from), DB_NUMBER(range.to)) {
		const struct stored_thread *thread =
			dictionary_thread_at(dictionary, sqlite3_column_int64(row, 3));
		uint64_t start_ns = db_number(row, 1);

		if (question_matches(question, thread) == MATCH_YES)
			vec_push(&marks,
				 (struct stall_mark){ sqlite3_column_int64(row, 0),
						      { start_ns, start_ns + db_number(row, 2) } });
	}
	vec_sort(&marks, longest_first);
	return marks;
}

char *stored_stall_sentence(struct db *db, const struct stall_mark *mark)
{
	char *sentence = NULL;

	db_each_row(row, db, "SELECT sentence FROM stalls WHERE rowid = ?", DB_NUMBER(mark->row))
		sentence = xstrdup(db_text(row, 0) ?: "");
	return sentence ?: xstrdup("");
}

/* NULL if it is damaged. Its size is added to `bytes`. */
static json_t *unpack(struct db *db, const struct stall_mark *mark, size_t *bytes)
{
	json_t *stall = NULL;

	db_each_row(row, db, "SELECT size, detail FROM stalls WHERE rowid = ?",
		    DB_NUMBER(mark->row)) {
		uLongf size = MIN(db_number(row, 0), LARGEST_STALL);
		autofree char *text = xcalloc(size + 1, 1);
		const Bytef *packed = sqlite3_column_blob(row, 1);

		if (uncompress((Bytef *)text, &size, packed, sqlite3_column_bytes(row, 1)) == Z_OK)
			stall = json_loads(text, JSON_ALLOW_NUL, NULL);
		*bytes += size;
	}
	return stall;
}

static void shift_start(json_t *object, uint64_t by_ns)
{
	row_set_number(object, "start_ns", (int64_t)(number_in(object, "start_ns") + by_ns));
}

/* Its own clock may be that of another boot. */
static void move_to_clock(json_t *stall, uint64_t start_ns)
{
	uint64_t by_ns = start_ns - number_in(stall, "start_ns");
	json_t *lane, *segment;
	size_t i, j;

	shift_start(stall, by_ns);
	json_array_foreach(json_object_get(stall, "lanes"), i, lane)
		json_array_foreach(json_object_get(lane, "segments"), j, segment)
			shift_start(segment, by_ns);
}

/* `stall` may be NULL. The first of a place gives it its stack. */
static void count_stall(struct rebuilder *rebuilder, const struct stall_mark *mark,
			const json_t *stall, struct stall_tally *tally)
{
	db_each_row(row, rebuilder->dictionary->db,
		    "SELECT kind, wait_kind, function, thread FROM stalls WHERE rowid = ?",
		    DB_NUMBER(mark->row)) {
		bool busy = streq(db_text(row, 0) ?: "", stall_kind_name(STALL_BUSY));
		const struct stored_thread *thread =
			dictionary_thread_at(rebuilder->dictionary, sqlite3_column_int64(row, 3));
		struct stall_place place = {
			.kind = busy ? STALL_BUSY : STALL_WAIT,
			.wait_kind = wait_kind_named(busy	     ? "" :
						     db_text(row, 1) ?:
								       ""),
			.comm = rebuild_text(rebuilder, thread->comm ?: SUMMED_NAME),
			.function = rebuild_text(rebuilder, db_text(row, 2)),
			.user = saved_read_stack(rebuilder->saved, place_of(stall), false),
		};

		place.key =
			mix(history_hash(history_hash(place.wait_kind, place.comm), place.function),
			    place.kind);
		stall_tally_add(tally, &place, span_length(mark->span));
	}
}

struct listed {
	uint64_t start_ns;
	json_t *stall;
};

static int earliest_first(const void *a, const void *b)
{
	return compare(((const struct listed *)a)->start_ns, ((const struct listed *)b)->start_ns);
}

json_t *stored_stalls_read(struct rebuilder *rebuilder, const mark_list *marks,
			   struct stall_tally *tally, size_t *detailed)
{
	static const char *const details[] = { "causes", "lanes", "stacks" };
	json_t *list = json_array();
	size_t bytes = 0;
	VEC(struct listed) listed = {};

	vec_each(mark, marks) {
		bool has_room = bytes < MOST_DETAIL_BYTES;
		json_t *stall = listed.len < STALLS_LISTED ?
					unpack(rebuilder->dictionary->db, mark, &bytes) :
					NULL;

		for (size_t i = 0; !has_room && i < ARRAY_SIZE(details); i++)
			json_array_clear(json_object_get(stall, details[i]));
		*detailed += stall && has_room;
		count_stall(rebuilder, mark, stall, tally);
		if (stall)
			vec_push(&listed, (struct listed){ mark->span.from, stall });
	}
	vec_sort(&listed, earliest_first);
	/* Those of different agents may have had the same id. */
	vec_each(each, &listed) {
		row_set_number(each->stall, "id", each - listed.at + 1);
		move_to_clock(each->stall, each->start_ns - rebuilder->unix_offset_ns);
		json_array_append_new(list, each->stall);
	}
	vec_free(&listed);
	stall_tally_sort(tally);
	return list;
}
