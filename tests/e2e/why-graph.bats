#!/usr/bin/env bats
# runs-on: host
#
# The picture and the page of why. tests/unit/wait_graph_test.c has the sums and the layout.

load ../lib/common

HOSTILE='<b id=owned>&"'

# A reader waits for a sleeper whose name is markup, and which starts once the reader is there.
trace_pipeline() { # FILE
	ln -sf "$(type -P sleep)" "$BATS_TEST_TMPDIR/$HOSTILE"
	mkfifo "$RUN.fifo"
	# shellcheck disable=SC2016
	"$BPFPROF" why -o "$1" -- sh -c '"$0" 0.5 >"$1" & cat "$1"; wait' \
		"$BATS_TEST_TMPDIR/$HOSTILE" "$RUN.fifo" 2>"$ERR"
}

setup() { use_run; }

@test "the picture leads from a reader through a sleeper to the timer, which is a root" {
	trace_pipeline "$RUN.svg"
	python3 - "$RUN.svg" >"$OUT" <<-'END'
		import json, sys
		from xml.etree import ElementTree
		root = ElementTree.parse(sys.argv[1]).getroot()
		assert not root.findall(".//{*}script") and not root.findall(".//*[@id]")
		print(json.dumps([{"class": g.get("class"), "title": g.findtext("{*}title"),
		                   "x": float(g.find("{*}rect").get("x")),
		                   "texts": [text.text for text in g.findall("{*}text")]}
		                  for g in root.findall("{*}g/{*}g")]))
	END
	# shellcheck disable=SC2016
	assert_jq "$OUT" 'def node($name; $does): first((.[] | select(.texts[0] == $name and .texts[2] == $does)), error("no node \($name)"));
		first(.[] | select(.class == "node" and (.title | test("^cat in read, waits for /.*/run.fifo")))).x
			< node($name; "waits for a timer").x,
		node($name; "waits for a timer").x < node("timer"; "a sleep or a timeout").x,
		(node("timer"; "a sleep or a timeout").class | equals("node root")),
		some(.class == "edge" and (.title | startswith("cat") and contains(" waits for " + $name)) and
			(.texts[0] | test("^[0-9.]+ m?s$")))' --arg name "$HOSTILE"
}

@test "the page has the graph, sentences that open to their stacks, both themes, and names as text" {
	trace_pipeline "$RUN.html"
	timeout 600 node "$REPO/tests/browser/causes.js" "$RUN.html" "$HOSTILE"
}
