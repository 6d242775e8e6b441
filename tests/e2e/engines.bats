#!/usr/bin/env bats
# runs-on:
# also-on: amd64-6.1
# builds: engines
# shellcheck disable=SC2016,SC2034 # jq's variables, and those of the helpers
#
# The manual's commands under Debian 12's Podman and Docker, which only a guest may run.

load ../lib/common
load ../lib/agent

ENGINES=$REPO/build/engines

# A guest has no network, so the Containerfile's first stage is replaced by the binary from `make`.
make_context() { # DIRECTORY
	"$DEPLOY/make-root" "$BPFPROF" "$1/root"
	install -D -t "$1/deploy" "$DEPLOY/seccomp.json"
	sed -n '/^FROM scratch/,$ { s|--from=build /source/build/||; p }' "$DEPLOY/Containerfile" \
		>"$1/deploy/Containerfile"
}

start_daemon() { # WORDS_WHEN_READY COMMAND...
	local log=$BATS_FILE_TMPDIR/$2.log
	background "${@:2}" 2>"$log"
	wait_until grep -q "$1" "$log" || fail "$(tail "$log")"
}

setup_file() {
	guest_only "the engines change the machine that they run on"
	export PATH=$ENGINES/usr/bin:$ENGINES/usr/sbin:$PATH
	cp -r "$ENGINES"/etc/{containers,apparmor,apparmor.d} /etc/
	cp "$ENGINES/sbin/apparmor_parser" /usr/sbin/
	cp -r "$ENGINES/usr/share/apparmor-features" /usr/share/
	cp -r "$ENGINES/usr/share/containers" /usr/share/
	cp -r "$ENGINES"/usr/lib/*-linux-gnu /usr/lib/
	cp "$ENGINES/usr/bin/conmon" /usr/bin/
	printf '[engine]\ncgroup_manager = "cgroupfs"\nevents_logger = "file"\n' >/etc/containers/containers.conf
	mkdir -p /var/lib/containers /var/lib/docker
	mount -t tmpfs none /var/lib/containers
	mount -t tmpfs none /var/lib/docker
	make_context "$BATS_FILE_TMPDIR/context"
	# dockerd would start containerd itself, but gives it less time than emulation may take.
	start_daemon 'containerd successfully booted' containerd
	start_daemon 'API listen on' dockerd --bridge none --iptables=false \
		--containerd /run/containerd/containerd.sock
}

setup() {
	STARTED=() # dockerd is the file's
	use_run
	cd "$BATS_FILE_TMPDIR/context" || return
}

# Sets the array WORDS to the manual's line that starts with these two words.
documented() { # ENGINE VERB
	read -r -a WORDS < <(sed -n "s/^# \($1 $2 \)/\1/p" "$REPO/docs/install.md")
}

# The agent's port is the guest's, and the workload is outside the container.
assert_agent_works() { # ENGINE
	documented "$1" build
	"${WORDS[@]}"
	documented "$1" run
	workload_start "$STALL" naps
	background "${WORDS[@]}" </dev/null >"$OUT" 2>"$ERR"
	TRACER_PID=$!
	wait_for_line "$ERR" Tracing "$TRACER_PID"
	find_port
	workload_run
	assert_metrics '[.[] | select(startswith("bpfprof_collector_up"))] | (length | equals(5)), every(endswith(" 1"))'
	fetch '/?format=folded'
	grep -q '^stall;.*__libc_start_main;.*nanosleep' "$BODY"
	trace_stop TERM
}

@test "Podman runs the agent with the shipped seccomp profile, and not without" {
	assert_agent_works podman
	run -3 "${WORDS[@]/#seccomp=*/no-new-privileges}"
	assert_contains "$output" 'bpf(2) is refused in spite of the capabilities'
}

@test "Docker 20.10 runs it with CAP_SYS_ADMIN, and knows no CAP_BPF" {
	assert_agent_works docker
	documented podman run
	run -125 docker "${WORDS[@]:1}"
	assert_contains "$output" 'unknown capability: "CAP_BPF"'
}

@test "under Docker's AppArmor profile, a program of the host has only its exported names" {
	local with_access=(docker run --rm --pid=host --network=none --cap-drop ALL --cap-add SYS_ADMIN
		--cap-add SYS_PTRACE --cap-add DAC_READ_SEARCH) trace
	background "$STALL" shifts
	trace=(bpfprof:0.1.0 offwake -p "$!" -D 2 --format folded)
	"${with_access[@]}" "${trace[@]}" >"$OUT"
	assert_contains "$(<"$OUT")" nanosleep
	refute_contains "$(<"$OUT")" stall_nap
	"${with_access[@]}" --security-opt apparmor=unconfined "${trace[@]}" >"$OUT"
	assert_contains "$(<"$OUT")" stall_nap
}
