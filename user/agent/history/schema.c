#include "agent/history/schema.h"

#define QUOTED(text) #text
#define NUMBER(macro) QUOTED(macro)

/* A view has each moment once, from the finest step that is left of it. */
#define VIEW(name, subject, columns) \
	"CREATE VIEW " name " AS SELECT from_ns, to_ns, " columns "\n" \
	"  FROM steps JOIN facts ON step = steps.id AND subject = " subject "\n" \
	"  JOIN threads ON threads.id = thread JOIN sites ON sites.id = site\n" \
	"  WHERE NOT EXISTS (SELECT 1 FROM steps AS child WHERE child.parent = steps.id);\n"

/* clang-format off */
const char history_schema[] =
	"BEGIN;\n"
	"PRAGMA application_id = " NUMBER(HISTORY_APPLICATION_ID) ";\n"
	"PRAGMA user_version = " NUMBER(HISTORY_VERSION) ";\n"
	"CREATE TABLE runs (id INTEGER PRIMARY KEY, from_ns INTEGER NOT NULL,\n"
	"  to_ns INTEGER NOT NULL, boot_ns INTEGER NOT NULL, host TEXT, target TEXT,\n"
	"  min_stall_ns INTEGER NOT NULL, version TEXT NOT NULL);\n"
	"CREATE TABLE steps (id INTEGER PRIMARY KEY, tier INTEGER NOT NULL,\n"
	"  from_ns INTEGER NOT NULL, to_ns INTEGER NOT NULL, parent INTEGER);\n"
	"CREATE INDEX steps_by_parent ON steps (parent, from_ns);\n"
	"CREATE TABLE threads (id INTEGER PRIMARY KEY, hash INTEGER NOT NULL UNIQUE,\n"
	"  pid INTEGER, comm TEXT, cgroup TEXT);\n"
	"CREATE TABLE stacks (id INTEGER PRIMARY KEY, hash INTEGER NOT NULL UNIQUE,\n"
	"  frames TEXT NOT NULL, runtime TEXT);\n"
	"CREATE TABLE sites (id INTEGER PRIMARY KEY, hash INTEGER NOT NULL UNIQUE,\n"
	"  kind TEXT NOT NULL, idle INTEGER NOT NULL, throttled INTEGER NOT NULL,\n"
	"  summed INTEGER NOT NULL, name TEXT, object TEXT, detail TEXT);\n"
	"CREATE TABLE facts (step INTEGER NOT NULL, subject INTEGER NOT NULL,\n"
	"  thread INTEGER NOT NULL, site INTEGER NOT NULL, count INTEGER NOT NULL,\n"
	"  ns INTEGER NOT NULL, runq_ns INTEGER NOT NULL, max_ns INTEGER NOT NULL,\n"
	"  ongoing_ns INTEGER NOT NULL, since_ns INTEGER NOT NULL, waiters INTEGER NOT NULL,\n"
	"  behind INTEGER NOT NULL, PRIMARY KEY (step, subject, thread, site)) WITHOUT ROWID;\n"
	"CREATE TABLE stalls (trace INTEGER NOT NULL, number INTEGER NOT NULL,\n"
	"  start_ns INTEGER NOT NULL, duration_ns INTEGER NOT NULL, until_ns INTEGER NOT NULL,\n"
	"  ongoing INTEGER NOT NULL, thread INTEGER NOT NULL, kind TEXT NOT NULL,\n"
	"  wait_kind TEXT, function TEXT, sentence TEXT NOT NULL, size INTEGER NOT NULL,\n"
	"  detail BLOB NOT NULL, UNIQUE (trace, number));\n"
	"CREATE INDEX stalls_by_time ON stalls (until_ns, start_ns);\n"
	"CREATE TABLE findings (hash INTEGER NOT NULL, from_ns INTEGER NOT NULL,\n"
	"  to_ns INTEGER NOT NULL, kind TEXT NOT NULL, severity TEXT NOT NULL,\n"
	"  sentence TEXT NOT NULL, detail TEXT);\n"
	"CREATE INDEX findings_by_time ON findings (to_ns);\n"
	VIEW("waits", "0", "pid, comm, cgroup, kind, idle, name AS function, object, count,\n"
	     "  ns AS blocked_ns, runq_ns, max_ns, detail")
	VIEW("causes", "1", "pid, comm, cgroup, kind, idle, name AS function, object,\n"
	     "  json_extract(detail, '$.cause.name') AS root, count, ns, max_ns, ongoing_ns, detail")
	VIEW("kwork", "2", "kind AS type, name, count, ns, max_ns")
	VIEW("losses", "3", "kind AS collector, name, count")
	"COMMIT;\n";
/* clang-format on */
