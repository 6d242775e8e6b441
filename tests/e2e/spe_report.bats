#!/usr/bin/env bats
# runs-on: host
# shellcheck disable=SC2016 # the dollars are jq's
#
# spe report and dump, on generated recordings. The truth is the generator's own count, and perf.

load ../lib/common
load ../lib/spe

setup() { cd "$BATS_TEST_TMPDIR" || return; }

assert_true_counts() { # SETTING...
	generate perf.data "$@"
	report
	assert_jq "$OUT" 'has_symbols($truth[0]), (.losses | equals({}))'
}

@test "each event's symbols have their true counts, and perf's" {
	needs_perf
	for seed in 1 2; do
		assert_true_counts seed=$seed
		assert_same_as_perf perf.data fmtbaM
	done
	assert_equal "$(<"$ERR")" ""
}

@test "threads are found from context packets, either kind of switch, or their buffer" {
	local how
	for how in seed=3 no-context "no-context cpu-wide" per-thread; do
		# shellcheck disable=SC2086
		assert_true_counts records=250000 $how
		report --events instructions --sort thread
		assert_jq "$OUT" 'has_threads($truth[0])'
	done
}

@test "perf agrees where there are only CPU-wide switches" {
	needs_perf
	assert_true_counts no-context cpu-wide
	assert_same_as_perf perf.data fmtbaM
}

@test "pipes, compression and the newer AUXTRACE_INFO give the same counts" {
	assert_true_counts zstd no-context
	assert_true_counts info2
	report -i - < <(cat perf.data)
	assert_jq "$OUT" 'has_symbols($truth[0]), (.rows | some(.sources.DRAM > 0))'
	assert_true_counts pipe
	report -i - < <(cat perf.data)
	assert_jq "$OUT" 'has_symbols($truth[0]), (.rows | some(.sources.DRAM > 0))'
}

@test "long headers, alignment, unknown indices and chunks of any size change nothing" {
	assert_true_counts exotic chunk=100
	assert_true_counts exotic records=60000 chunk=900000
}

@test "cycles samples with user registers do no harm" {
	assert_true_counts
	mv "$OUT" without
	assert_true_counts cycles
	cmp "$OUT" without
	needs_perf
	(($(perf script --no-itrace -F ip 2>/dev/null | wc -l) == 1250))
}

@test "SVE arithmetic is not a memory sample" {
	assert_true_counts sve
	(($("$BPFPROF" spe dump | grep -c SVE-OTHER) > 1000))
}

@test "kernel functions are named from --kallsyms, even of another boot" {
	for shift in 0 0x200000; do
		generate perf.data kernel shift=$shift
		report --kallsyms perf.data.kallsyms
		assert_jq "$OUT" 'has_symbols($truth[0]), (.losses | equals({}))'
	done
	tr '\n' '\r' <perf.data.kallsyms >with-cr
	report --kallsyms with-cr
	assert_jq "$OUT" 'has_symbols($truth[0])'
	report
	assert_contains "$(<"$ERR")" "no names for the kernel"
	assert_jq "$OUT" '(.losses.without_names | at_least(1)), adds_up'
}

@test "addresses, latencies, lines and CPUs are perf's" {
	needs_perf
	generate perf.data records=3000
	perf script --itrace=M -F cpu,addr,weight,ip,sym,symoff 2>/dev/null >samples
	report --events memory --sort address,cpu
	diff <(jq -r '.rows[] | "\(.cpu) \(.address) \(.samples) \(.latency | "\(.total) \(.max)")"' "$OUT" | sort) \
		<(tr -d '[]' <samples | awk '{ k = $1 + 0 " 0x" $2; w = $(NF - 2); n[k]++; sum[k] += w; if (w > max[k]) max[k] = w }
			END { for (k in n) print k, n[k], sum[k], max[k] }' | sort)
	# Function N has line 10N+1 in its first half, and 10N+2 from offset 0x80 on.
	report --events memory --sort line
	diff <(jq -r '.rows[] | "\(.symbol) \(.srcfile | split("/")[-1]):\(.line) \(.samples)"' "$OUT" | sort) \
		<(awk '{ split($NF, f, /[_+]/); n[f[1] "_" f[2] " code.c:" f[2] * 10 + (f[3] ~ /x[89a-f].$/ ? 2 : 1)]++ }
			END { for (k in n) print k, n[k] }' samples | sort)
	report --events memory --sort cacheline
	assert_jq "$OUT" 'adds_up, (.rows | every(.address | test("[048c]0$")))'
}

@test "percentiles are within 1/32 of the exact ones" {
	generate perf.data records=100000
	report
	assert_jq "$OUT" '.events[] | $truth[0].latency[.event] as $want | .latency
		| (.max | equals($want.max)), (("p50", "p90", "p99") as $p | .[$p] | within($want[$p]; 3.2))'
}

@test "data source 12 is a peer cluster on Neoverse, and a number elsewhere" {
	generate perf.data
	report --events memory --sort source
	assert_jq "$OUT" '$truth[0].sources as $want | ($want[12] | at_least(1)),
		(.rows[] | select(.source == "peer cluster").samples | equals($want[12])),
		(.events[0].sources | [.["peer cluster"], .L1D, .DRAM] | equals([$want[12, 0, 14]]))'
	generate perf.data midr=0x410fd841 # Neoverse V3
	report --events memory
	assert_jq "$OUT" '.events[0].sources["peer cluster"] | equals($truth[0].sources[12])'
	generate perf.data midr=0x480fd010
	report --events memory
	assert_jq "$OUT" '.events[0].sources | (.["12"] | equals($truth[0].sources[12])),
		(keys | every(test("^[0-9]+$")))'
}

@test "in every format, each event's total is the sum of its rows" {
	local want
	generate perf.data
	want=$(jq -r '.symbols | group_by(.event)[] | "\(.[0].event) \(map(.samples) | add)"' "$TRUTH")
	for top in 0 5; do
		report --top $top
		assert_jq "$OUT" adds_up
		assert_equal "$(jq -r '.events[] | "\(.event) \(.samples)"' "$OUT" | sort)" "$want"
		"$BPFPROF" spe report --top $top -o text.txt
		assert_equal "$(awk '/samples,/ { sub(":", ""); print $1, $2 }' text.txt | sort)" "$want"
		assert_equal "$(awk '/samples,/ { sub(":", ""); e = $1 } $1 ~ /%$/ { n[e] += $2 }
			END { for (e in n) print e, n[e] }' text.txt | sort)" "$want"
		"$BPFPROF" spe report --top $top --sort thread,line -o stacks.folded
		assert_equal "$(awk -F'[; ]' '{ n[$1] += $NF } END { for (e in n) print e, n[e] }' \
			stacks.folded | sort)" "$want"
	done
}

@test "text's columns line up, although its rows are not held" {
	generate perf.data records=100000 functions=200
	"$BPFPROF" spe report --events memory --sort thread,symbol --top 0 >text.txt
	assert_equal "$(awk 'match($0, /SYMBOL|(alpha|beta)_[0-9]/) { print RSTART }' text.txt | uniq | wc -l)" 1
	(($(wc -l <text.txt) > 500))
}

@test "a full table keeps its totals, and says what to raise" {
	generate perf.data records=100000 functions=2000
	run -4 report --sort pc,address --memory 1 --top 3 --strict
	assert_contains "$(<"$ERR")" "raise --memory"
	assert_jq "$OUT" 'adds_up, (.losses.table_full | at_least(1)),
		(.events | total(.samples) | equals($truth[0].symbols | total(.samples)))'
}

@test "records without any clue to their thread are counted" {
	generate perf.data no-context no-time
	report --events instructions
	assert_jq "$OUT" '(.losses.without_thread | equals($truth[0].records)), adds_up'
}

@test "missing files are named, and --symfs finds them" {
	mkdir -p "root$PWD" tools
	cp "$SPE"/{generate,libalpha.so,libbeta.so} tools
	SPE=$PWD/tools generate perf.data
	mv tools "root$PWD"
	report
	assert_contains "$(<"$ERR")" "no names for $PWD/tools/libalpha.so"
	assert_jq "$OUT" 'adds_up, (.rows | every(.symbol | test("^lib.*so\\+0x")))'
	report --symfs root
	assert_jq "$OUT" 'has_symbols($truth[0])'
}

@test "a file that perf has rewritten gives the same counts" {
	needs_perf
	generate first.data
	perf inject -i first.data -o perf.data
	report
	assert_jq "$OUT" 'has_symbols($truth[0]), (.losses | equals({}))'
}

@test "names are escaped in every format" {
	generate perf.data
	LC_ALL=C sed -i 's/worker/a;\x1b[\xff\\/' perf.data
	assert_contains "$("$BPFPROF" spe report --sort comm)" 'a;\x1b[\xff'
	assert_contains "$("$BPFPROF" spe report --sort comm --format folded)" 'memory;a\x3b\x1b[\xff'
	report --sort comm
	assert_jq "$OUT" '.rows | some(.comm | startswith("a;\u001b[\\xff"))'
}

@test "a record cut at the edge of a chunk is dropped, and its neighbour is unharmed" {
	generate perf.data cut chunk=1000
	report
	assert_jq "$OUT" 'has_symbols($truth[0]), ($truth[0].cut | at_least(100)),
		(.losses | equals({cut_records: $truth[0].cut}))'
}

@test "damage costs only the records that it hits" {
	generate perf.data damage=20
	report
	assert_contains "$(<"$ERR")" "first damage to the trace is at offset"
	assert_jq "$OUT" 'has_symbols($truth[0]), ($truth[0].damaged | at_least(100)),
		(.losses | equals({damaged_places: $truth[0].damaged, skipped_bytes: (64 * $truth[0].damaged)}))'
}

@test "a cut file gives what could be read, the offset, and status 1" {
	generate whole.data
	head -c 700000 whole.data >perf.data
	run -1 report
	assert_contains "$(<"$ERR")" "damaged at offset 700000"
	assert_jq "$OUT" '(.records | between(10700; 700000 / 64)), adds_up,
		(.damage_offset | equals(700000)), (.rows | every(.symbol | test("^(alpha|beta)_")))'
	run -1 "$BPFPROF" spe dump -o packets.txt
	(($(grep -c ' TS ' packets.txt) == $(jq .records "$OUT")))
	head -c 200 whole.data >perf.data
	assert_refused 1 "damaged at offset" "$BPFPROF" spe report
}

@test "a damaged file gives what stands before the damage" {
	local second
	generate perf.data
	second=$("$BPFPROF" spe dump | grep -A1 '^# CPU' | awk 'NR == 5 { print $1 }')
	second=$((16#$second - 48))
	printf '\377\377\377\377' | dd of=perf.data bs=1 seek=$second conv=notrunc status=none
	run -1 report
	assert_contains "$(<"$ERR")" "damaged at offset $second"
	assert_jq "$OUT" '.records | equals(16384 / 64)'
}

@test "a failed run does not lose an existing output file" {
	generate whole.data
	echo precious >out.txt
	assert_refused 1 "cannot read perf.data" "$BPFPROF" spe report -o out.txt
	assert_equal "$(<out.txt)" precious
	head -c 700000 whole.data >perf.data
	run -1 "$BPFPROF" spe report -o out.txt
	assert_equal "$(<out.txt.old)" precious
	assert_refused 2 "would replace the recording" "$BPFPROF" spe dump --format text -o ./perf.data
}

@test "bad input is refused with the choices" {
	generate perf.data
	generate bare.bin raw
	: >empty
	assert_refused 2 "record, report or dump" "$BPFPROF" spe
	assert_refused 2 "llc-miss" "$BPFPROF" spe report --events llc-mis
	assert_refused 2 "cacheline" "$BPFPROF" spe report --sort colour
	assert_refused 2 "not a directory" "$BPFPROF" spe report --symfs nowhere
	assert_refused 1 "cannot read symbols" "$BPFPROF" spe report --kallsyms empty
	assert_refused 1 "needs --raw" "$BPFPROF" spe report -i bare.bin
	assert_refused 1 "leave out --raw" "$BPFPROF" spe report --raw
	assert_refused 1 "is empty" "$BPFPROF" spe report -i empty
	assert_refused 1 "directory" "$BPFPROF" spe dump -i .
	needs_perf
	perf record -q -N -e cpu-clock:u -o plain.data true || skip "perf cannot record here"
	assert_refused 1 "no Arm SPE trace" "$BPFPROF" spe report -i plain.data
}

@test "a bare buffer is read with --raw" {
	generate bare.bin raw
	report --raw -i - --sort tid < <(cat bare.bin)
	assert_jq "$OUT" '(.records | equals($truth[0].records)), (.losses | equals({})),
		(.events | total(.samples) | equals($truth[0].symbols | total(.samples))),
		(.rows | map(.tid) | unique | equals([1000, 1001, 1002, 2000]))'
}

@test "when no record has any of the events, it says how to see them" {
	use_run
	# A PC, the event "retired", an operation that is neither access nor branch, and the end.
	printf '\260\0\20\0\0\0\0\0\200\102\2\110\0\1' >bare.bin
	assert_matches "$("$BPFPROF" spe report --raw bare.bin)" '^1 record\. None .*--events instructions'
	report --raw bare.bin --events instructions --sort pc
	assert_jq "$OUT" '.rows | map([.pc, .samples]) | equals([["0x1000", 1]])'
}

@test "dump words each packet as perf does" {
	needs_perf
	generate perf.data records=3000 sve kernel chunk=1000000
	diff <("$BPFPROF" spe dump --format json | jq -r '.packet // empty' | grep -v PAD) \
		<(perf report -D 2>/dev/null | sed -nE 's/^\.  [0-9a-f]{8}: ( [0-9a-f]{2})+  +//p' |
			grep -E '^[A-Z][A-Z-]*( |$)' | grep -v PAD)
}

@test "the public buffers decode to their listed packets" {
	local data=$BPFPROF_SHARED/spe/data buffer
	[[ -d $data ]] || skip "the buffers are not part of the project"
	for buffer in "$data"/*.bin; do
		"$BPFPROF" spe dump --raw -i "$buffer" | grep -v -e '^#' -e PAD | cut -c42- |
			diff - "${buffer%.bin}.packets.txt"
	done
	use_run
	report --raw -i "$data/quipper-two-records.bin" --events instructions --sort pc,tid,address
	assert_jq "$OUT" '.rows | map([.pc, .tid, .address, .latency.max]) | equals([
		["0xffffba66eda1c2d0", 24448, "0xffff0e3703096b28", 12], ["0xffffba66edefb0e0", 14, null, 17]])'
	report --raw -i "$data/spe-load-fragment.bin"
	assert_jq "$OUT" '[.records, .losses] | equals([0, {cut_records: 2}])'
}

@test "a long file gets a progress bar on a terminal" {
	generate perf.data records=300000
	TERM=xterm script -qec "'$BPFPROF' spe report -o out.txt" /dev/null >screen </dev/null
	assert_matches "$(<screen)" '\[#+ +\] +50% of 19 MB'
	report
	assert_equal "$(<"$ERR")" ""
}

@test "it needs no privileges" {
	((EUID == 0)) || skip "it has none already"
	generate bare.bin raw
	setpriv --reuid 65534 --regid 65534 --clear-groups /proc/self/fd/4 spe report --raw -i - \
		--format json 4<"$BPFPROF" <bare.bin >"$OUT"
	assert_jq "$OUT" '.records | equals($truth[0].records)'
}
