#!/usr/bin/env bats
# runs-on: host
# builds: fuzzer

load ../lib/common

@test "every parser takes its seeds, and a few hundred changes to them, under the sanitizers" {
	run -0 "$REPO/scripts/fuzz" --runs 400
	assert_equal "$(grep -c '^[a-z]*: 400 inputs' <<<"$output")" "$("$REPO/build/sanitized/fuzzer" | wc -l)"
}
