#!/usr/bin/env bats
# runs-on: host
#
# Unwind rules and DWARF that are split off or compressed. A workload's claim names an inlined
# function, which only its DWARF knows.
# shellcheck disable=SC2016

load ../lib/common
load ../lib/offwake

SOURCES=$REPO/tests/workloads/offwake

setup() {
	use_run
	cd "$BATS_TEST_TMPDIR" || return
}

build() { # COMPILER [FLAG...]
	"$@" -O2 -g -fomit-frame-pointer -fno-optimize-sibling-calls -D_GNU_SOURCE -c \
		"$SOURCES"/{sleeper,claim}.c
	"$1" -pthread -o sleeper sleeper.o claim.o
}

assert_whole_and_named() {
	profile_command -- ./sleeper
	assert_verdicts sleeper/sleep
	assert_jq "$OUT" 'own_losses | equals({})'
}

# On x86-64 only its rules tell how large a frame is that gcc has realigned.
@test "rules come from .debug_frame in a separate debug file" {
	cat >hidden.c <<-'END'
		#include <alloca.h>
		#include <time.h>
		__attribute__((noipa)) long realigned(long a, long b, long c, long d, long e, long f, long g) {
			char aligned[256] __attribute__((aligned(256)));
			__asm__ volatile("" : : "r"(aligned), "r"(alloca(a)) : "memory");
			nanosleep(&(struct timespec){ .tv_nsec = 100000000 }, 0);
			return g;
		}
		__attribute__((noipa)) long caller(void) { return realigned(1, 2, 3, 4, 5, 6, 7) + 1; }
		int main(void) { return caller() != 8; }
	END
	gcc -O2 -g -fno-asynchronous-unwind-tables -fno-unwind-tables -o hidden hidden.c
	objcopy --only-keep-debug --compress-debug-sections hidden hidden.debug
	objcopy --strip-all --add-gnu-debuglink=hidden.debug hidden
	"$BPFPROF" offwake -o "$OUT" --format json -- ./hidden 2>"$ERR"
	assert_jq "$OUT" '.rows | map(through("realigned") | select(.state == "S").user_stack)
		| every(fits("...;realigned;caller;main;<root>"))'
}

@test "inlined functions and their lines come from .dwo files, of gcc and clang, DWARF 4 and 5" {
	local compiler line
	line=$(sed -n '/line: local /=' "$SOURCES/sleeper.c")
	for compiler in {gcc,clang}\ -gdwarf-{4,5}; do
		# shellcheck disable=SC2086 # two words
		build $compiler -gsplit-dwarf
		assert_whole_and_named
	done
	profile_command --lines -- ./sleeper
	assert_jq "$OUT" '.rows | some(.user_stack | fits($pattern))' \
		--arg pattern "<any>;inlined (%);local (sleeper.c:$line);<any>"
}

@test "inlined functions come from a .dwp package beside the program" {
	build clang -gsplit-dwarf -gdwarf-5
	llvm-dwp -e sleeper -o sleeper.dwp
	rm ./*.dwo
	assert_whole_and_named
}

@test "a .dwo file of another build gives no names" {
	build gcc -gsplit-dwarf
	sed 's/\binlined\b/impostor/g' "$SOURCES/sleeper.c" >sleeper.c
	gcc -O2 -g -gsplit-dwarf -D_GNU_SOURCE -I "$SOURCES" -c sleeper.c
	profile_command -- ./sleeper
	assert_jq "$OUT" '.rows | some(.user_stack | fits("...;doze;local;exported;main;<root>"))'
}

@test "DWARF is read from sections that are compressed in any of the three ways" {
	local way
	for way in zlib-gabi zlib-gnu zstd; do
		objcopy --compress-debug-sections=$way "$PROGRAMS/sleeper" sleeper
		assert_whole_and_named
	done
}
