# On the lines of /metrics. $labels is a list of parts, such as "kind=\"sleep\"".

def series($name; $labels):
	map(select(startswith("bpfprof_\($name){", "bpfprof_\($name) ")
		and (. as $line | all($labels[]; inside($line)))));

# null if there is no such series.
def metric($name; $labels): series($name; $labels) | map(split(" ")[-1] | tonumber) | add;
def metric($name): metric($name; []);

def is($label_name; $value): "\($label_name)=\"\($value)\"";

# From the series' names to their values.
def counters:
	map(select(test("^[a-z_]+_(total|bucket|sum|count)[ {]")) | split(" ")
		| {key: (.[:-1] | join(" ")), value: (.[-1] | tonumber)}) | from_entries;
