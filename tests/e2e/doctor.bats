#!/usr/bin/env bats
# runs-on: host
# shellcheck disable=SC2016 # jq's variables

load ../lib/common
load ../lib/container

setup_file() { publish; }

WELL_FORMED='(.schema | equals(1)), (.command | equals("doctor")),
	(.rows | every(.status | IN("ok", "limited", "unavailable")),
		 every(.status == "ok" or (.reason | length > 0) and (.remedy | length > 0)),
		 (map(.feature) | sort | equals(unique)))'

@test "as root, offwake is ok, and every other verdict has a reason and a remedy" {
	ask_doctor
	assert_jq "$OUT" "$WELL_FORMED"', (.rows | some(.feature == "offwake" and .status == "ok"))'
}

@test "without privileges it still answers, and names both capabilities" {
	ask_doctor "${AS_NOBODY[@]}"
	assert_jq "$OUT" "$WELL_FORMED"
	assert_offwake_unavailable 'CAP_BPF.*CAP_PERFMON' 'cap-add'
}

@test "with CAP_BPF alone it names CAP_PERFMON" {
	ask_doctor "${WITH_BPF[@]}"
	assert_offwake_unavailable CAP_PERFMON 'cap-add PERFMON'
}

@test "it probes: root in a user namespace has every capability, and cannot trace" {
	ask_doctor unshare --user --map-root-user
	assert_offwake_unavailable 'user namespace' .
}

@test "every command that it judges is one that --help lists" {
	ask_doctor "${AS_NOBODY[@]}"
	assert_jq "$OUT" '.rows | every(.feature as $name | $help | contains("\n  \($name) "))' \
		--arg help "$("$BPFPROF" --help)"
}

@test "the text has each command's status, and for a refusal the reason and the remedy" {
	run -0 "$BPFPROF" doctor
	assert_matches "$output" $'\n *offwake +ok'
	run -0 --separate-stderr "${AS_NOBODY[@]}" "$BPFPROF" doctor
	assert_matches "$output" $'\n *offwake +unavailable +[^\n]*CAP_PERFMON'
	assert_contains "$output" '--cap-add'
}

@test "--strict makes an unavailable command exit 4" {
	run -4 "${AS_NOBODY[@]}" "$BPFPROF" doctor --strict
}

@test "only the commands that are named are tried, and an unknown one is refused" {
	use_run
	"$BPFPROF" doctor wall offwake --format json >"$OUT"
	assert_jq "$OUT" '.rows | map(.feature) | equals(["offwake", "wall"])'
	assert_refused 2 "'ofwake'" "$BPFPROF" doctor ofwake
}
