# Checks on what threads waited on. See common.jq.

include "common";

def has_all($want):
	. as $got | type == "object" and all($want | to_entries[]; .key as $key | .value as $value
		| if $value | type == "object" then $got[$key] | has_all($value) else $got[$key] == $value end);

# Each scene's thread has its object, and no other of that kind. It may also wait for a lock, or
# for a page of its program.
def scenes_named($truth):
	.rows as $rows | ($truth | length | at_least(20)), ($truth[] as $t | named($t.scene;
		[$rows[] | select(.comm == $t.scene).object
			| select(.kind == $t.object.kind and (.name | test("/lib|/workloads/") | not))]
		| every(has_all($t.object))));

def on($name): map(select(.object.name == $name));
