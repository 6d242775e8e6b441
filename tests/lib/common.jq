# Checks for assert_jq. Each yields true, or a sentence that says what is wrong. A sentence is
# truthy, so join checks with commas, never with `and`.

def expect(condition; complaint): if condition then true else complaint end;

def equals($want): expect(. == $want; "\(tojson) is not \($want | tojson)");

def between($low; $high):
	expect(type == "number" and . >= $low and . <= $high; "\(.) is not in \($low)..\($high)");

def at_least($low): expect(type == "number" and . >= $low; "\(.) is not at least \($low)");

def at_most($high): expect(type == "number" and . <= $high; "\(.) is not at most \($high)");

def within($want; $percent):
	expect(type == "number" and (. - $want | fabs) * 100 <= $want * $percent;
	       "\(.) is not within \($percent)% of \($want)");

# Unlike `all`, these fail on an empty array.
def every(condition):
	if length == 0 then "nothing to check"
	else map(select([condition] | length == 0 or any(. != true)))
		| expect(length == 0; "\(length) fail, such as \(.[0] | tojson)")
	end;

def some(condition): expect(any(.[]; condition == true); "none of \(length) matches");

# Says which check failed.
def named($name; checks): checks | expect(. == true; "\($name): \(.)");

def total(value): map(value) | add // 0;

# Of a report made with --self-check. A check that compared no stacks proves nothing.
def caches_agree($least):
	.self_check | named("self-check"; (.checked | at_least($least)), (.disagreed | equals(0)));
