# shellcheck shell=bash
# For scripts/fuzz. seed_TARGET makes that target's first inputs in seeds/, beside the files of
# tests/fuzz/seeds/TARGET, and in the current directory whatever else the target reads.

seed_perfdata() {
	local settings
	for settings in '' pipe zstd 'pipe zstd' 'info2 cycles' 'no-context cpu-wide' per-thread kernel; do
		# shellcheck disable=SC2086
		"$WORKLOADS/spe/generate" "seeds/spe-${settings// /-}" records=12 functions=3 chunk=256 \
			$settings >/dev/null
	done
	rm seeds/*.kallsyms
	mkdir -p "./$WORKLOADS/spe"
	cp "$WORKLOADS"/spe/lib*.so "./$WORKLOADS/spe"
	"$REPO/tests/workloads/pmu/recording.py" >throttled
	head -c 1600 throttled >seeds/throttled
}

seed_spe() {
	local setting
	for setting in seed=2 exotic sve kernel damage=3; do
		"$WORKLOADS/spe/generate" "seeds/$setting" raw records=10 "$setting" >/dev/null
	done
	rm -f seeds/*.kallsyms
}

seed_saved() { cp "$REPO"/tests/data/views/*.{json,folded} seeds; }

seed_unwind() {
	local name
	for name in c-clang c-zlib cxx-gcc; do
		llvm-strip --keep-section .debug_frame -o "seeds/$name" "$WORKLOADS/sym/$name"
	done
	cp "$WORKLOADS/sym/shapes-x86" seeds
}

seed_code() { objcopy -O binary -j .text "$WORKLOADS/unwind/bare" seeds/bare; }

seed_elf() { cp "$WORKLOADS"/sym/{c-clang,c-dwarf4,c-zlib,cxx-clang,cxx-lto,shapes-*} seeds; }

seed_go() { cp "$WORKLOADS/sym/go-plain" go-program; }

put() { # FILE TEXT
	mkdir -p "${1%/*}"
	printf %s "$2" >"$1"
}

seed_events() {
	local text number=0
	put pmus/cpu_core/type 4
	put pmus/cpu_core/cpus 0-3
	put pmus/cpu_core/format/event config:0-7,32-35
	put pmus/cpu_core/format/ldlat config1:0-15
	put pmus/cpu_core/events/mem-loads event=0xcd,ldlat=3
	put pmus/cpu_atom/type 10
	put pmus/cpu_atom/cpus 4-5,7
	put pmus/uncore_imc_0/type 20
	put pmus/uncore_imc_0/cpumask 0
	put pmus/uncore_imc_0/events/reads config=7
	for text in '{cycles,r8}:u,task-clock:kD' 'cpu_core/event=0x3c,name=x,period=9/p' imc/reads/ \
		mem-loads L1-dcache-load-misses sched:sched_switch perf::PERF_COUNT_SW_CPU_CLOCK:u=1 \
		'arm_spe_0/llc_miss,min_latency=9/u,arm_spe/event_filter=0x20,jitter=1/k'; do
		put "seeds/$((number += 1))" "$text"
	done
}

# Each runtime, with memory that is all zeros, all pointers to objects, or all small numbers.
seed_runtimes() {
	local runtime word
	for runtime in 0 1 2 3; do
		for word in 000 001 004; do
			{
				printf '%b' "\\00$runtime\\002\\000\\001"
				head -c 112 /dev/zero
				for _ in {1..32}; do printf '%b' "\\0$word\\000\\007\\000\\000\\000\\000\\000"; done
			} >"seeds/$runtime-$word"
		done
	done
}
