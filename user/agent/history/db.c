#include "agent/history/db.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "agent/history/schema.h"
#include "base/cleanup.h"
#include "base/hash.h"
#include "base/util.h"

#define LOCK_FILE "lock"
#define BUSY_TIMEOUT_MS 5000

struct prepared {
	const char *sql;
	sqlite3_stmt *statement;
	UT_hash_handle hh;
};

static void check(struct db *db, int result)
{
	int system_error = sqlite3_system_errno(db->handle);

	if (db->error || result == SQLITE_OK || result == SQLITE_ROW || result == SQLITE_DONE)
		return;
	db->error = result & 0xff;
	snprintf(db->message, sizeof(db->message), "%s",
		 (db->error == SQLITE_IOERR || db->error == SQLITE_CANTOPEN) && system_error ?
			 strerror(system_error) :
			 sqlite3_errmsg(db->handle));
}

static int bind_value(sqlite3_stmt *statement, int index, const struct db_value *value)
{
	switch (value->type) {
	case SQLITE_INTEGER:
		return sqlite3_bind_int64(statement, index, value->number);
	case SQLITE_TEXT:
		return sqlite3_bind_text(statement, index, value->bytes, -1, SQLITE_STATIC);
	case SQLITE_BLOB:
		return sqlite3_bind_blob64(statement, index, value->bytes, value->number,
					   SQLITE_STATIC);
	default:
		return sqlite3_bind_null(statement, index);
	}
}

sqlite3_stmt *db_start(struct db *db, const char *sql, const struct db_value *values)
{
	struct prepared *prepared = hash_find(db->statements, &sql);
	sqlite3_stmt *statement = prepared ? prepared->statement : NULL;

	if (!statement && !db->error)
		check(db, sqlite3_prepare_v2(db->handle, sql, -1, &statement, NULL));
	if (db->error)
		return NULL;
	if (!prepared) {
		prepared = xnew(struct prepared);
		*prepared = (struct prepared){ .sql = sql, .statement = statement };
		hash_add(db->statements, sql, prepared);
	}
	for (int i = 0; values[i].type; i++)
		check(db, bind_value(statement, i + 1, &values[i]));
	return statement;
}

bool db_next(struct db *db, sqlite3_stmt *statement)
{
	int result = db->error ? SQLITE_DONE : sqlite3_step(statement);

	check(db, result);
	if (result != SQLITE_ROW)
		sqlite3_reset(statement);
	return result == SQLITE_ROW;
}

int64_t db_finish(struct db *db, sqlite3_stmt *statement)
{
	int64_t first;

	if (!db_next(db, statement))
		return 0;
	first = sqlite3_column_int64(statement, 0);
	while (db_next(db, statement))
		continue;
	return first;
}

static void run_script(struct db *db, const char *sql)
{
	if (!db->error)
		check(db, sqlite3_exec(db->handle, sql, NULL, NULL, NULL));
}

uint64_t db_bytes(struct db *db)
{
	return (db_run(db, "PRAGMA page_count") - db_run(db, "PRAGMA freelist_count")) *
	       db_run(db, "PRAGMA page_size");
}

bool db_is_damaged(const struct db *db)
{
	return db->error == SQLITE_CORRUPT || db->error == SQLITE_NOTADB ||
	       db->error == SQLITE_ERROR;
}

static const char *remedy_for(const struct db *db)
{
	if (db_is_damaged(db))
		return "it is damaged, and is left as it is; move its directory away to start "
		       "afresh, or mend it with .recover in sqlite3";
	if (db->error == SQLITE_BUSY)
		return "end the other program's transaction on it";
	if (db->error == SQLITE_FULL)
		return "free some space, or lower --retain-size";
	return "check its disk, and that this user may use the directory and its files";
}

int db_tell_failure(const struct db *db, const char *verb)
{
	return log_error(-EIO, "cannot %s %s: %s; %s", verb, db->path ?: "the history", db->message,
			 remedy_for(db));
}

void db_recover(struct db *db)
{
	if (!sqlite3_get_autocommit(db->handle))
		sqlite3_exec(db->handle, "ROLLBACK", NULL, NULL, NULL);
	db->error = 0;
}

/* Until the file is known to be ours and whole, closing it must not move the log into it. */
static void open_handle(struct db *db, int access)
{
	/* The prefix keeps a name such as "file:x" from being taken for a URI. */
	autofree char *name = !db->path	       ? xstrdup(":memory:") :
			      *db->path == '/' ? xstrdup(db->path) :
						 xasprintf("./%s", db->path);

	check(db, sqlite3_open_v2(name, &db->handle, access | SQLITE_OPEN_NOMUTEX, NULL));
	if (!db->handle)
		out_of_memory();
	sqlite3_db_config(db->handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
	sqlite3_db_config(db->handle, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
	sqlite3_busy_timeout(db->handle, BUSY_TIMEOUT_MS);
	run_script(db, "PRAGMA temp_store = MEMORY; PRAGMA cache_size = -1024");
}

/* Returns 1 if it is empty. */
static int check_version(struct db *db)
{
	int64_t id = db_run(db, "PRAGMA application_id"),
		version = db_run(db, "PRAGMA user_version");
	int64_t objects = db_run(db, "SELECT count(*) FROM sqlite_schema");

	if (db->error)
		return db_tell_failure(db, "read");
	if (!id && !version && !objects)
		return 1;
	if (id != HISTORY_APPLICATION_ID || version < 1)
		return log_error(
			-EINVAL,
			"%s is no history of bpfprof's, and is left as it is; name another "
			"directory",
			db->path);
	if (version > HISTORY_VERSION)
		return log_error(-EINVAL,
				 "%s has version %d of the schema, and this bpfprof knows only %d; "
				 "upgrade it, or name another directory",
				 db->path, (int)version, HISTORY_VERSION);
	return 0;
}

static void check_pages(struct db *db)
{
	db_each_row(row, db, "PRAGMA quick_check(1)")
		if (!streq(db_text(row, 0) ?: "", "ok")) {
			db->error = SQLITE_CORRUPT;
			snprintf(db->message, sizeof(db->message), "its pages do not fit together");
		}
}

/* A lock of this kind is not passed on to children, which may outlive the agent. */
static int take_directory(struct db *db, const char *directory)
{
	struct flock whole = { .l_type = F_WRLCK };
	autofree char *lock = xasprintf("%s/" LOCK_FILE, directory);
	autoclose int file = -EBADF;

	if (mkdir(directory, 0700) == 0 || errno == EEXIST)
		db->lock = open(lock, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
	if (db->lock >= 0 && fcntl(db->lock, F_SETLK, &whole) &&
	    (errno == EAGAIN || errno == EACCES))
		return log_error(-EBUSY, "another agent is using %s; give each its own --data-dir",
				 directory);
	/* SQLite gives its other files the mode of this one. */
	if (db->lock >= 0)
		file = open(db->path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
	if (file < 0 || fchmod(file, 0600))
		return log_error(
			-errno,
			"cannot keep a history in %s: %m; give --data-dir a directory that "
			"this user owns, or can create",
			directory);
	return 0;
}

static void name_file(struct db *db, const char *directory)
{
	db->lock = -EBADF;
	db->path = directory ? xasprintf("%s%s" HISTORY_FILE, directory,
					 has_suffix(directory, "/") ? "" : "/") :
			       NULL;
}

int db_open_for_writing(struct db *db, const char *directory)
{
	int result;

	name_file(db, directory);
	result = directory ? take_directory(db, directory) : 0;
	if (result)
		return result;
	open_handle(db, SQLITE_OPEN_READWRITE);
	result = check_version(db);
	if (result < 0)
		return result;
	check_pages(db);
	if (result)
		run_script(db, "PRAGMA auto_vacuum = INCREMENTAL");
	run_script(db, "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
		       "PRAGMA wal_autocheckpoint = 500; PRAGMA journal_size_limit = 2097152");
	if (result)
		run_script(db, history_schema);
	if (db->error)
		return db_tell_failure(db, result ? "create" : "read");
	sqlite3_db_config(db->handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, NULL);
	/* With the log's two files in place, a copy can be read where it cannot be written. */
	sqlite3_file_control(db->handle, "main", SQLITE_FCNTL_PERSIST_WAL, &(int){ 1 });
	return 0;
}

int db_open_for_reading(struct db *db, const char *directory)
{
	int result;

	name_file(db, directory);
	if (!db->path || access(db->path, R_OK))
		return log_error(-errno,
				 "cannot read %s: %m; name the --data-dir of an agent, as the user "
				 "that owns it",
				 db->path);
	open_handle(db, SQLITE_OPEN_READONLY);
	result = check_version(db);
	return result <= 0 ?
		       result :
		       log_error(-ENODATA, "%s is empty; let the agent run for longer", db->path);
}

static void prepared_free(struct prepared *prepared)
{
	sqlite3_finalize(prepared->statement);
	free(prepared);
}

void db_close(struct db *db)
{
	hash_free(db->statements, prepared_free);
	sqlite3_close(db->handle);
	if (db->path)
		close_at(&db->lock);
	free(db->path);
	*db = (struct db){};
}
