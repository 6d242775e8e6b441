# shellcheck shell=bash
# shellcheck disable=SC2034 # the variables set here are for the tests
#
# Other users, namespaces and containers. Load it after common, and call `publish` in setup_file.

JQ_LIBRARY=container
NOBODY=65534
STRANGER=4242

# Command prefixes.
AS_NOBODY=(setpriv --reuid "$NOBODY" --regid "$NOBODY" --clear-groups)
AS_STRANGER=(setpriv --reuid "$STRANGER" --regid "$STRANGER" --clear-groups)
WITH_BPF=("${AS_NOBODY[@]}" --inh-caps +bpf --ambient-caps +bpf)
WITH_PERFMON=("${AS_NOBODY[@]}" --inh-caps +perfmon --ambient-caps +perfmon)
WITH_BOTH=("${AS_NOBODY[@]}" --inh-caps '+bpf,+perfmon' --ambient-caps '+bpf,+perfmon')

# The checkout may be in a private home, so copy the programs to where every user can run them.
publish() {
	PUBLIC=$(mktemp -d /tmp/bpfprof-test.XXXXXX)
	chmod 755 "$PUBLIC"
	install -m 755 "$BPFPROF" "$WORKLOADS"/container/{tenant,dormant} "$PUBLIC"
	install -d -o "$NOBODY" "$PUBLIC/out"
	export PUBLIC BPFPROF=$PUBLIC/bpfprof TENANT=$PUBLIC/tenant
}

teardown_file() {
	stop_started
	[[ -z ${PUBLIC-} ]] || rm -rf --one-file-system "$PUBLIC"
}

# Prints the path of a copy of the tenant that only user UID can reach.
private_tenant() { # UID
	install -d -m 700 -o "$1" "$PUBLIC/home-$1"
	install -m 700 -o "$1" "$TENANT" "$PUBLIC/home-$1"
	echo "$PUBLIC/home-$1/tenant"
}

# Lets the waiting workload run and exit under the trace, which then ends by itself.
trace_workload() { # ARGUMENT...
	trace_start offwake --format json "$@" && workload_run && workload_end && trace_wait
}

# The pid of PID as the namespace LEVEL steps below ours has it.
pid_at_level() { # PID LEVEL
	awk -v level="$2" '$1 == "NSpid:" { print $(2 + level) }' "/proc/$1/status"
}

has_child() { pgrep -P "$1" >/dev/null; }

# Makes a pid namespace with its own /proc, and sets the command prefix IN_NAMESPACE.
namespace_start() {
	local init
	background unshare --pid --fork --kill-child --mount-proc sleep infinity
	wait_until has_child "$!"
	init=$(pgrep -P "$!")
	wait_until has_line "/proc/$init/comm" sleep
	IN_NAMESPACE=(nsenter --target "$init" --pid --mount)
}

# Containers

# A root with the programs in /app, and its own copies of their libraries.
make_rootfs() { # DIRECTORY PROGRAM...
	local libraries
	mapfile -t libraries < <(ldd "${@:2}" | awk '/\(0x/ && $(NF - 1) ~ /^\// { print $(NF - 1) }' |
		sort -u)
	mkdir -p "$1/app"
	cp "${@:2}" "$1/app"
	cp --parents --dereference "${libraries[@]}" "$1"
}

# Describes a container as docker would make it: own pid, mount, network and cgroup namespaces,
# read-only root and /sys, no tracefs. It runs as nobody, and /out is $PUBLIC/out.
make_bundle() { # DIRECTORY CAPABILITIES_JSON ENVIRONMENT_JSON ARGUMENTS_JSON
	cat >"$1/config.json" <<-END
		{"ociVersion": "1.0.2", "root": {"path": "rootfs", "readonly": true},
		 "process": {"args": $4, "env": $3, "cwd": "/", "noNewPrivileges": true,
		  "user": {"uid": $NOBODY, "gid": $NOBODY},
		  "rlimits": [{"type": "RLIMIT_MEMLOCK", "soft": 65536, "hard": 65536}],
		  "capabilities": {"bounding": $2, "effective": $2, "permitted": $2,
		                   "inheritable": $2, "ambient": $2}},
		 "mounts": [{"destination": "/proc", "type": "proc", "source": "proc"},
		  {"destination": "/dev", "type": "tmpfs", "source": "tmpfs", "options": ["mode=755"]},
		  {"destination": "/sys", "type": "sysfs", "source": "sysfs", "options": ["ro"]},
		  {"destination": "/out", "type": "bind", "source": "$PUBLIC/out", "options": ["bind"]}],
		 "linux": {"namespaces": [{"type": "pid"}, {"type": "mount"},
		  {"type": "network"}, {"type": "ipc"}, {"type": "uts"}, {"type": "cgroup"}]}}
	END
}

# Doctor

# Runs doctor under the given command prefix, and leaves its JSON in $OUT.
ask_doctor() { # [PREFIX...]
	local only=()
	use_run
	! in_guest || only=(offwake) # each probe takes seconds there
	"$@" "$BPFPROF" doctor "${only[@]}" --format json >"$OUT" 2>"$ERR"
}

assert_offwake_unavailable() { # REASON_REGEX REMEDY_REGEX
	# shellcheck disable=SC2016 # jq's variables
	assert_jq "$OUT" '.rows | map(select(.feature == "offwake")) |
		every(.status == "unavailable" and (.reason | test($reason)) and
		      (.remedy | test($remedy)))' --arg reason "$1" --arg remedy "$2"
}
