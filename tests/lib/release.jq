# Compares today's JSON with the release's. Members may be added, but none may change or go.

include "common";

def member_name: map(if type == "number" then "[]" else "." + . end) | add;

# The types that each member has, by names such as `.rows[].waker.kind`.
def members:
	reduce (.[] | paths as $path | [($path | member_name), (getpath($path) | type)]) as [$name, $type]
		({}; .[$name][$type] = true);

# What a live trace holds only if the machine happened to do it.
def is_by_chance:
	test("^\\.losses\\.|^\\.idle\\[|\\.chain\\[]\\.(pid|tid)$|^\\.rows\\[]\\.(irq|detail|(un)?handled)$");

# An idle wait is a row too, so the types seen in either list hold for both.
def types_of($name):
	[.[$name | sub("^\\.idle\\["; ".rows["), sub("^\\.rows\\["; ".idle[")] // {} | keys[]];

def offers_members_of($old):
	members as $new | ($old | members) as $was | $was | keys[] as $name
	| if $new[$name] then named($name; ($new[$name] | keys) - ($was | types_of($name)) | equals([]))
	else expect($name | is_by_chance; "\($name) is gone") end;

# Every value of $old is in its place. The members that $reworded names need only keep their type.
def keeps_values_of($old; $reworded):
	. as $new | [$old | paths as $path | getpath($path) as $was
		| (try ($new | getpath($path)) catch null) as $is
		| select(if ($was | type) == "array" then ($is | type) != "array" or ($is | length) != ($was | length)
			elif ($was | type) == "object" or ($path[-1] | IN($reworded[])) then ($is | type) != ($was | type)
			else $is != $was end)
		| "\($path | tojson) was \($was | tojson | .[:80]) and is \($is | tojson | .[:80])"]
	| ($old | length | at_least(1)), ($new | length | equals($old | length)), (.[:5] | equals([]));
