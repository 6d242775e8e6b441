#!/usr/bin/env bats
# runs-on: host
#
# The manual's examples and links. Examples run in pid and network namespaces of their own, so
# that "everything" is only this test, and with stand-ins for the programs and files that they name.
# shellcheck disable=SC2016

load ../lib/common

PAGES=("$REPO/README.md" "$REPO"/docs/*.md)

make_stand_ins() {
	mkdir bin
	ln -s "$(realpath "$TESTS_LIB/example.sh")" bin/bpfprof
	printf 'all:\n\t@sleep 0.01\n' >Makefile
	printf '#!/bin/sh\nsleep 0.01\n' | tee job >server
	chmod +x job server
	printf 'def throttle(*fields):\n    print(fields)\n' >handlers.py
	"$WORKLOADS/spe/generate" perf.data >/dev/null
	"$BPFPROF" offwake -o yesterday.json -- ./job 2>/dev/null
}

@test "every example runs, or is one that doctor says this machine cannot" {
	local example command limited ran=0
	cd "$BATS_TEST_TMPDIR"
	make_stand_ins
	limited=$("$BPFPROF" doctor --format json | jq -r '.rows[] | select(.status != "ok") | .feature')
	while read -r example; do
		run env BPFPROF="$BPFPROF" PATH="$PWD/bin:$PATH" timeout "$PATIENCE" \
			unshare --pid --fork --kill-child --mount-proc --net bash -o pipefail -c \
			"ip link set lo up; sleep 600 >/dev/null 2>&1 & ${example//1234/\$!}" </dev/null
		command=${example#*bpfprof }
		((status == 0)) || { ((status == 3)) && grep -qx -- "${command%% *}" <<<"$limited"; } ||
			fail "\$ $example" "exited with $status:" "$output"
		ran=$((ran + 1))
	done < <(sed -En 's/^\$ ((.*\| )?bpfprof .*)/\1/p' "${PAGES[@]}")
	((ran >= 30))
}

@test "every link leads to a file, and to a heading there" {
	local page link file count=0
	for page in "${PAGES[@]}"; do
		while read -r link; do
			file=${link%%#*}
			file=${file:+${page%/*}/$file}
			[[ -e ${file:=$page} ]] || fail "$page links to $link, which does not exist"
			[[ $link != *#* ]] || sed -n 's/^#\+ //p' "$file" | tr 'A-Z ' 'a-z-' |
				tr -cd 'a-z0-9_\n-' | grep -x -- "${link#*#}" >/dev/null ||
				fail "$page links to $link, which has no such heading"
			count=$((count + 1))
		done < <(grep -oP '\]\(\K(?!http)[^)]+' "$page")
	done
	((count >= 30))
}
