#!/usr/bin/env bats
# runs-on: host
#
# From addresses to names: every place that symbols are kept, and files that change or are damaged.
# shellcheck disable=SC2016

load ../lib/common
load ../lib/offwake

setup() {
	use_run
	cd "$BATS_TEST_TMPDIR" || return
	cp "$PROGRAMS/sleeper" .
}

split_debug_file() {
	objcopy --only-keep-debug sleeper sleeper.debug
	strip sleeper
}

# Where a debug file for PROGRAM belongs under DIRECTORY.
build_id_path() { # DIRECTORY PROGRAM
	local id
	id=$(readelf -n "$2" | sed -n 's/.*Build ID: //p')
	mkdir -p "$1/.build-id/${id::2}"
	echo "$1/.build-id/${id::2}/${id:2}.debug"
}

# For names that differ from the claim's: the sleep must have all its time under PATTERN.
assert_sleep_is() { # PATTERN
	assert_jq "$OUT" '.rows | map(select(.user_stack | fits($pattern))) as $rows
		| expect($rows != []; show_largest), ($rows | lasts_as_claimed($truth[0]))' \
		--arg pattern "$1"
}

@test "DWARF gives inlined functions, and they are still named after the program has exited" {
	cast ./sleeper
	cast "$PROGRAMS/sleeper" # keeps the trace going
	trace_start offwake --format json -p "$(cast_pids)"
	run_cast
	echo >&"${CAST_GATES[0]}"
	wait "${CAST_PIDS[0]}"
	rm sleeper
	trace_stop
	judge
	assert_verdicts sleeper/sleep
}

@test "--lines gives the line of each call" {
	local name pattern=''
	for name in inlined local exported; do
		pattern+="$name (%sleeper.c:$(sed -n "/line: $name /=" \
			"$REPO/tests/workloads/offwake/sleeper.c"));"
	done
	profile_command --lines -- ./sleeper
	assert_sleep_is "...;doze (%claim.c:%);${pattern}main (%sleeper.c:%);<any>"
}

@test "the symbol table alone names static functions" {
	strip --strip-debug sleeper
	profile_command -- ./sleeper
	assert_sleep_is '...;doze;local;exported;main;<root>'
}

@test "dynamic symbols name exported functions, and no others" {
	profile_command -- "$PROGRAMS/sleeper-dynsym"
	assert_sleep_is '...;doze;sleeper-dynsym+0x%;exported;main;<root>'
}

@test "without symbols a frame is file+offset, which addr2line resolves" {
	local offsets
	strip sleeper
	profile_command -- ./sleeper
	assert_sleep_is '...;sleeper+0x% x4;...;sleeper+0x%'
	offsets=$(jq -r '.rows | max_by(.blocked_ns).user_stack[] | select(startswith("sleeper+"))
		| ltrimstr("sleeper+")' "$OUT")
	objcopy --strip-debug "$PROGRAMS/sleeper" symbols
	assert_equal "$(addr2line -f -e symbols <<<"$offsets" | sed -n 'p;n' | xargs)" \
		'doze local exported main _start'
}

@test "a debug link is followed" {
	split_debug_file
	objcopy --add-gnu-debuglink=sleeper.debug sleeper
	profile_command -- ./sleeper
	assert_verdicts sleeper/sleep
}

@test "a debug link to another build's file gives no names" {
	split_debug_file
	objcopy --add-gnu-debuglink=sleeper.debug sleeper
	objcopy --only-keep-debug "$PROGRAMS/medley" sleeper.debug
	profile_command -- ./sleeper
	assert_sleep_is '...;sleeper+0x% x4;...;sleeper+0x%'
}

@test "--debug-dir finds a debug file by build id" {
	split_debug_file
	mv sleeper.debug "$(build_id_path debug sleeper)"
	profile_command --debug-dir debug -- ./sleeper
	assert_verdicts sleeper/sleep
}

@test "--symfs finds the unstripped program under another root" {
	mkdir -p "root$PWD"
	cp sleeper "root$PWD"
	strip sleeper
	profile_command --symfs root -- ./sleeper
	assert_verdicts sleeper/sleep
}

@test "MiniDebugInfo names functions" {
	split_debug_file
	strip --strip-debug sleeper.debug
	xz sleeper.debug
	objcopy --add-section .gnu_debugdata=sleeper.debug.xz sleeper
	profile_command -- ./sleeper
	assert_sleep_is '...;doze;local;exported;main;<root>'
}

@test "Rust has whole stacks and demangled names" {
	profile_command -- "$PROGRAMS/rust"
	assert_verdicts rust/sleep
	assert_jq "$OUT" '[.rows[].user_stack[]] | every(test("^_ZN|^_R|\\$LT\\$|::h[0-9a-f]{16}$") | not)'
}

@test "names are right when the file was replaced before the trace" {
	cast ./sleeper
	cp "$PROGRAMS/medley" new
	mv new sleeper
	profile_cast
	assert_verdicts sleeper/sleep
}

@test "names are right when one path holds two programs in turn" {
	cp "$PROGRAMS/twin-a" twin
	profile_command -- sh -c './twin first && cp "$0" new && mv new twin && ./twin second && rm twin' \
		"$PROGRAMS/twin-b"
	assert_verdicts twin/{first,second}
}

@test "names are right in a chroot, whether entered before or during the trace" {
	mkdir jail
	cp "$PROGRAMS/sleeper-static" jail/early
	cp "$PROGRAMS/sleeper-static" jail/late
	cast chroot jail /early
	profile_cast
	assert_verdicts early/sleep
	profile_command -- chroot jail /late
	assert_verdicts late/sleep
}

@test "names are right when another mount namespace has another file at the same path" {
	cp "$PROGRAMS/medley" decoy
	cast unshare --mount sh -c 'mount --bind sleeper decoy && exec ./decoy'
	profile_cast
	assert_verdicts decoy/sleep
}

# Overwrites part of FILE with bytes that depend only on SEED.
scribble() { # FILE OFFSET LENGTH SEED
	python3 -c 'import random, sys
path, offset, length, seed = sys.argv[1], *(int(word, 0) for word in sys.argv[2:])
with open(path, "r+b") as file:
    file.seek(offset)
    file.write(random.Random(seed).randbytes(length))' "$@"
}

@test "a damaged file costs its own names, and neither the run nor another file's" {
	local name offset size
	while read -r name offset size; do
		cp sleeper "bad$name"
		scribble "bad$name" "0x$offset" "0x$size" 1
		cast "./bad$name"
	done < <(readelf -SW sleeper | sed 's/^.*\] //' |
		awk '$1 ~ /^\.(eh_frame|symtab|strtab|shstrtab|debug_(info|abbrev|line)$|note.gnu.build)/ {
			print $1, $4, $5 }')
	cp sleeper bad-header
	scribble bad-header 40 8 1 # where the section headers are
	cast ./bad-header
	head -c "$(($(stat -c %s sleeper) - 3000))" sleeper >bad-end
	chmod +x bad-end
	cast ./bad-end
	cast "$PROGRAMS/sleeper"

	profile_cast
	assert_verdicts report/sound sleeper/sleep
	assert_jq "$OUT" '($truth | length | at_least(11)), ($truth[] as $claim | named($claim.program;
		[.rows[] | select(.pid == $claim.pid and (.kernel_stack | any(contains("nanosleep"))))]
		| (lasts_as_claimed($claim)), some(.user_stack[0] | contains("nanosleep"))))'
}
