# shellcheck shell=bash
#
# For the tests of pages. A script of tests/browser has left its lines in the file `results`.

passed() { # CHECK
	has_line "$BATS_FILE_TMPDIR/results" "passed: $1" ||
		fail "$(grep -A 24 "^failed: $1" "$BATS_FILE_TMPDIR/results" | cut -c -300)"
}

# Writes a list to OUT, with what Firefox shows of each page.
in_firefox() { # URL...
	timeout 600 python3 "$TESTS_LIB/firefox.py" "$@" >"$OUT"
}
