#include "agent/history/dictionary.h"

#include "abi/types.h"
#include "base/cleanup.h"
#include "base/escape.h"
#include "base/hash.h"
#include "base/util.h"
#include "out/frames.h"

#define MOST_CACHED 10000

/* Seeds for their hashes. */
enum {
	OF_THREAD = 1,
	OF_STACK,
	OF_SITE,
};

struct known_number {
	uint64_t hash;
	int64_t number;
	UT_hash_handle hh;
};

struct known_entry {
	int64_t number;
	union {
		struct stored_thread thread;
		struct stored_site site;
	};
	UT_hash_handle hh;
};

uint64_t history_hash(uint64_t hash, const char *text)
{
	size_t length = text ? strlen(text) : 0;

	for (size_t at = 0; at < length; at += sizeof(uint64_t)) {
		uint64_t word = 0;

		memcpy(&word, text + at, MIN(length - at, sizeof(word)));
		hash = mix(hash, word);
	}
	return mix(hash, text ? length + 1 : 0);
}

/* `sql` selects the number by the hash. If that leaves it 0, the caller adds the entry. */
static int64_t *number_for(struct dictionary *self, uint64_t hash, const char *sql)
{
	struct known_number *known = hash_find(self->numbers, &hash);

	if (!known) {
		known = xnew(struct known_number);
		known->hash = hash;
		known->number = db_run(self->db, sql, DB_NUMBER(hash));
		hash_add(self->numbers, hash, known);
		self->added += !known->number;
	}
	return &known->number;
}

int64_t dictionary_thread(struct dictionary *self, const struct stored_thread *thread)
{
	uint64_t hash = history_hash(
		history_hash(mix(mix(0, OF_THREAD), thread->pid), thread->comm), thread->cgroup);
	int64_t *number = number_for(self, hash, "SELECT id FROM threads WHERE hash = ?");

	if (!*number)
		*number = db_run(self->db,
				 "INSERT INTO threads VALUES (NULL, ?, ?, ?, ?) RETURNING id",
				 DB_NUMBER(hash), DB_ID(thread->pid), DB_TEXT(thread->comm),
				 DB_TEXT(thread->cgroup));
	return *number;
}

int64_t dictionary_traced_thread(struct dictionary *self, uint32_t pid, const char *comm,
				 const char *cgroup)
{
	autofree char *name = escape(comm, ESCAPE_UTF8);
	autofree char *path = escape(cgroup, ESCAPE_UTF8);

	return dictionary_thread(self, &(struct stored_thread){ pid, name, path });
}

static char *dump_if_any(const json_t *json)
{
	char *text = json ? json_dumps(json, JSON_COMPACT) : NULL;

	if (json && !text)
		out_of_memory();
	return text;
}

static int64_t add_stack(struct dictionary *self, uint64_t hash, const struct stack *stack)
{
	json_auto_t *parts = json_object();
	autofree char *frames = NULL;
	autofree char *runtime = NULL;

	json_set_user_stack(parts, stack);
	frames = dump_if_any(json_object_get(parts, "user_stack"));
	runtime = dump_if_any(json_object_get(parts, "runtime"));
	return db_run(self->db, "INSERT INTO stacks VALUES (NULL, ?, ?, ?) RETURNING id",
		      DB_NUMBER(hash), DB_TEXT(frames), DB_TEXT(runtime));
}

int64_t dictionary_stack(struct dictionary *self, const struct stack *stack)
{
	uint64_t hash = mix(0, OF_STACK);
	int64_t *number;

	if (!stack || !stack->depth)
		return 0;
	for (size_t i = 0; i < stack->depth; i++) {
		const struct stack_frame *frame = stack->frames[i];

		hash = mix(history_hash(history_hash(hash, frame->name), frame->source),
			   frame->kind == FRAME_UNNAMED ? frame->place.offset : frame->line);
		hash = mix(hash, frame->kind << 16 | frame->origin << 8 | frame->waits_for);
	}
	number = number_for(self, hash, "SELECT id FROM stacks WHERE hash = ?");
	if (!*number)
		*number = add_stack(self, hash, stack);
	return *number;
}

int64_t dictionary_site(struct dictionary *self, const struct stored_site *site, const char *name,
			const char *object, const json_t *detail)
{
	autofree char *own_name = escape(name, ESCAPE_UTF8);
	autofree char *object_name = escape(object, ESCAPE_UTF8);
	autofree char *text = dump_if_any(detail);
	uint64_t hash = mix(mix(0, OF_SITE), site->idle << 2 | site->throttled << 1 | site->summed);
	int64_t *number;

	hash = history_hash(history_hash(history_hash(hash, site->kind), name), text);
	number = number_for(self, hash, "SELECT id FROM sites WHERE hash = ?");
	if (!*number)
		*number = db_run(
			self->db,
			"INSERT INTO sites VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING id",
			DB_NUMBER(hash), DB_TEXT(site->kind), DB_NUMBER(site->idle),
			DB_NUMBER(site->throttled), DB_NUMBER(site->summed), DB_TEXT(own_name),
			DB_TEXT(object_name), DB_TEXT(text));
	return *number;
}

/* Returns whether the caller has to fill it in. */
static bool find_entry(struct known_entry **table, int64_t number, struct known_entry **entry)
{
	HASH_FIND_BYHASHVALUE(hh, *table, &number, sizeof(number), (unsigned int)number, *entry);
	if (*entry)
		return false;
	*entry = xnew(struct known_entry);
	(*entry)->number = number;
	HASH_ADD_BYHASHVALUE(hh, *table, number, sizeof(number), (unsigned int)number, *entry);
	return true;
}

static const char *keep_text(struct dictionary *self, sqlite3_stmt *row, int column)
{
	return db_text(row, column) ? intern(&self->pool, db_text(row, column)) : NULL;
}

const struct stored_thread *dictionary_thread_at(struct dictionary *self, int64_t number)
{
	struct known_entry *entry;

	if (find_entry(&self->threads, number, &entry))
		db_each_row(row, self->db, "SELECT pid, comm, cgroup FROM threads WHERE id = ?",
			    DB_NUMBER(number))
			entry->thread =
				(struct stored_thread){ db_number(row, 0), keep_text(self, row, 1),
							keep_text(self, row, 2) };
	return &entry->thread;
}

const struct stored_site *dictionary_site_at(struct dictionary *self, int64_t number)
{
	struct known_entry *entry;

	if (!find_entry(&self->sites, number, &entry))
		return &entry->site;
	db_each_row(row, self->db, "SELECT kind, idle, throttled, summed FROM sites WHERE id = ?",
		    DB_NUMBER(number))
		entry->site = (struct stored_site){ keep_text(self, row, 0), db_number(row, 1),
						    db_number(row, 2), db_number(row, 3), 0 };
	entry->site.kind = entry->site.kind ?: intern(&self->pool, "other");
	entry->site.wait_kind = wait_kind_named(entry->site.kind);
	return &entry->site;
}

void dictionary_forget(struct dictionary *self)
{
	hash_free(self->numbers, free);
	hash_free(self->threads, free);
	hash_free(self->sites, free);
	pool_free(&self->pool);
}

void dictionary_forget_if_large(struct dictionary *self)
{
	if (HASH_COUNT(self->numbers) + HASH_COUNT(self->threads) + HASH_COUNT(self->sites) >
	    MOST_CACHED)
		dictionary_forget(self);
}

void dictionary_sweep(struct dictionary *self)
{
	db_run(self->db, "DELETE FROM sites WHERE id NOT IN (SELECT site FROM facts)");
	db_run(self->db, "DELETE FROM threads WHERE id NOT IN (SELECT thread FROM facts) "
			 "AND id NOT IN (SELECT thread FROM stalls)");
	db_run(self->db, "DELETE FROM stacks WHERE id NOT IN (SELECT atom FROM "
			 "(SELECT detail FROM sites UNION ALL SELECT detail FROM findings), "
			 "json_tree(detail) WHERE key IN ('user', 'kernel') AND type = 'integer')");
	dictionary_forget(self);
	self->added = 0;
}
