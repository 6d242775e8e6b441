include "common";

def by_symbol: map({event, dso, symbol, samples}) | sort;

def same_rows($want):
	expect(length > 0 and . == $want; "\((. - $want)[:3]) should be \(($want - .)[:3])");

# The report has exactly the rows that the world counted, for these events.
def has_symbols($world; $events):
	.rows | by_symbol | same_rows($world.symbols | map(select(.event | IN($events[]))) | sort);

def has_symbols($world):
	(.records | equals($world.records)), has_symbols($world; $world.latency | keys);

# For --events instructions --sort thread.
def has_threads($world): .rows | map({pid, tid, comm, samples}) | sort | same_rows($world.threads | sort);

def adds_up:
	. as $report | .events
	| every(.event as $event | .samples == ($report.rows | total(select(.event == $event).samples)));
