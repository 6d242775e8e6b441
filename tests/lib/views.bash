# shellcheck shell=bash
# shellcheck disable=SC2034 # the variables set here are for the tests
#
# Readers of bpfprof's formats that are not bpfprof.

DATA=$REPO/tests/data/views

setup() {
	use_run
	cd "$BATS_TEST_TMPDIR" || return
}

report() { "$BPFPROF" report "$@" 2>"$ERR"; }

pprof() { go tool pprof -symbolize=none "$@"; }

# Prints the frames that an XML parser finds, as a JSON list of {title, label, x, y, width, fill}.
svg_frames() { # FILE
	python3 - "$1" <<-'END'
		import json, sys
		from xml.etree import ElementTree
		root = ElementTree.parse(sys.argv[1]).getroot()
		assert not root.findall(".//{*}script")
		print(json.dumps([{"title": g[0].text, "label": g.findtext("{*}text"), "fill": g[1].get("fill"),
		                   **{key: float(g[1].get(key)) for key in ("x", "y", "width")}}
		                  for g in root.findall("{*}g/{*}g")]))
	END
}

perfetto() { python3 "$TESTS_LIB/perfetto.py" "$1"; }
