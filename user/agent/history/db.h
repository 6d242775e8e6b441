/*
 * The SQLite database under a history. After a failure every call does nothing until db_recover(),
 * so a series of them needs only one check, at its end.
 */
#pragma once

#include <sqlite3.h>
#include <stdbool.h>
#include <stdint.h>

#define HISTORY_FILE "history.db"

/* Starts out zeroed. One thread at a time may use it. */
struct db {
	sqlite3 *handle;
	char *path; /* NULL in memory */
	int lock; /* the descriptor that keeps other agents out, if `path` is set; else unused */
	struct prepared *statements;
	int error; /* SQLite's primary code */
	char message[160];
};

/* These tell why they fail. A NULL `directory` keeps it in memory. */
int db_open_for_writing(struct db *db, const char *directory);
int db_open_for_reading(struct db *db, const char *directory);
void db_close(struct db *db);

struct db_value {
	int type;
	int64_t number; /* or the size of a blob */
	const void *bytes;
};

#define DB_NUMBER(value) ((struct db_value){ SQLITE_INTEGER, (int64_t)(value), NULL })
/* NULL in place of 0. */
#define DB_ID(value) ((struct db_value){ (value) ? SQLITE_INTEGER : SQLITE_NULL, (value), NULL })
#define DB_TEXT(text) ((struct db_value){ SQLITE_TEXT, -1, (text) })
#define DB_BLOB(data, size) ((struct db_value){ SQLITE_BLOB, (int64_t)(size), (data) })
#define DB_VALUES(...) ((const struct db_value[]){ __VA_ARGS__ __VA_OPT__(, ){} })

/*
 * Starts a statement. `sql` is a literal, and is compiled once, so a loop over its rows must not
 * start it again. The values must last until its last row.
 */
sqlite3_stmt *db_start(struct db *db, const char *sql, const struct db_value *values);
/* Moves to the next row. Takes NULL. */
bool db_next(struct db *db, sqlite3_stmt *statement);
/* Runs it to the end. Returns the first value of its first row, or 0. */
int64_t db_finish(struct db *db, sqlite3_stmt *statement);

#define db_run(db, sql, ...) db_finish(db, db_start(db, sql, DB_VALUES(__VA_ARGS__)))
#define db_each_row(row, db, sql, ...) \
	for (sqlite3_stmt * (row) = db_start(db, sql, DB_VALUES(__VA_ARGS__)); db_next(db, row);)

/* A negative number, which only damage can bring, gives 0. */
static inline uint64_t db_number(sqlite3_stmt *row, int column)
{
	int64_t number = sqlite3_column_int64(row, column);

	return number > 0 ? number : 0;
}

static inline const char *db_text(sqlite3_stmt *row, int column)
{
	return (const char *)sqlite3_column_text(row, column);
}

/* The room that the data takes. */
uint64_t db_bytes(struct db *db);
bool db_is_damaged(const struct db *db);
/* Says what has failed, with a remedy. `verb` is "read", say. Returns a negative errno. */
int db_tell_failure(const struct db *db, const char *verb);
/* Undoes the transaction that failed, and goes on. */
void db_recover(struct db *db);
