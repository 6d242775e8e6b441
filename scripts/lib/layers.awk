# Checks the layout rules on C files: includes point down, and only arch/ knows the architecture.

BEGIN {
	# Top to bottom. Directories joined by a bar are peers, and may not use each other.
	order = "cmd > agent > waits|kwork|pmu|spe|saved > stacks > run > loader|out > model > " \
		"unwind|perf > sym > sys > base"
	for (level = split(order, levels, " > "); level > 0; level--)
		for (i = split(levels[level], peers, "|"); i > 0; i--)
			depth[peers[i]] = level
}

function complain(text) {
	print FILENAME ":" FNR ": " text
	status = 1
}

FNR == 1 {
	layer = split(FILENAME, parts, "/") > 2 && parts[1] == "user" ? parts[2] : ""
	if (layer != "" && !(layer in depth)) {
		complain("user/" layer " is in no layer; add it to scripts/lib/layers.awk")
		layer = ""
	}
}

layer != "" && /^#[ \t]*include[ \t]*"/ {
	split($0, quoted, "\"")
	sub(/^(\.\.\/)+(user\/)?/, "", quoted[2])
	if (split(quoted[2], parts, "/") > 1 && parts[1] in depth && parts[1] != layer &&
	    depth[parts[1]] <= depth[layer])
		complain(layer " includes " parts[1] "; includes point down only: " order)
}

FILENAME ~ /^(user|bpf)\// && /^#[ \t]*(el)?if.*(__x86_64__|__aarch64__|__TARGET_ARCH_)/ {
	complain("a test of the architecture; move what differs to arch/")
}

END { exit status }
