# For reports on the events of tests/workloads/pmu, each of which has a line with its name and id.

include "common";

def told($name): first($truth[] | select(.name == $name)) // error("no event \($name)");

def rows_of($name): .rows | map(select(.id == told($name).id));

def row_of($name): rows_of($name)[0];

def findings_of($name): .findings | map(select(.id == told($name).id));

def findings_of($name; $kind): findings_of($name) | map(select(.kind == $kind));

def by_rival($name): .culprit == {pid: told($name).rival, comm: "rival"};

def near($want; $points):
	expect(type == "number" and (. - $want | fabs) * 100 <= $points;
	       "\(.) is not within \($points) points of \($want)");

# The percentage by which stat may be off: around a switch that it missed, it has to estimate.
def tolerance: if .losses.switch_missed then 10 else 1 end;

def count_of($event): .rows | map(select(.event == $event)) | total(.count);
