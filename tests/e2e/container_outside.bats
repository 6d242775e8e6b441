#!/usr/bin/env bats
# runs-on: amd64-6.1
# also-on: arm64-6.12
# shellcheck disable=SC2016 # jq's variables
#
# Containers and cgroups as the host sees them. One trace of /fleet serves all tests.

load ../lib/common
load ../lib/container

CGROUPS=/sys/fs/cgroup
CONTAINER_ID=3f9c1e7a5b2d48609f1e3c5a7b9d0246813579bdf02468ace13579bdf0a1b2c3
POD_UID=0d6f3a52-7c1e-4b89-a3d4-5e6f708192ab
POD=/fleet/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod${POD_UID//-/_}.slice
CONTAINER=$POD/cri-containerd-$CONTAINER_ID.scope
SERVICE=/fleet/system.slice/billing.service/workers

move_to() { # CGROUP PID
	mkdir -p "$CGROUPS$1"
	echo "$2" >"$CGROUPS$1/cgroup.procs"
}

# Starts a tenant that naps in CGROUP until killed; $! is its pid.
lodge() { # CGROUP
	background "$TENANT" forever
	move_to "$1" "$!"
}

# Its root is an overlay, and at its program's path the host has another program.
start_container() {
	local bundle=$BATS_FILE_TMPDIR
	install -D "$PUBLIC/dormant" /app/tenant
	make_rootfs "$bundle/image" "$TENANT"
	mkdir "$bundle"/{rootfs,upper,work}
	mount -t overlay overlay "$bundle/rootfs" \
		-o "lowerdir=$bundle/image,upperdir=$bundle/upper,workdir=$bundle/work"
	make_bundle "$bundle" '[]' '["WORKLOAD_GATE=1"]' '["/app/tenant"]'
	# crun would enable controllers all the way down, and then /fleet could hold no process.
	workload_start crun --cgroup-manager=disabled run -b "$bundle" --pid-file "$bundle/pid" tenant
	umount --lazy "$bundle/rootfs"
	CONTAINED=$(<"$bundle/pid")
	move_to "$CONTAINER" "$CONTAINED"
}

setup_file() {
	publish
	use_run fleet
	start_container
	lodge "$SERVICE"
	BILLING=$!
	lodge /fleet
	DIRECT=$!
	lodge /fleet-other
	export CONTAINED BILLING DIRECT

	trace_start offwake --format json --cgroup "$CGROUPS/fleet"
	workload_run
	workload_end
	trace_stop
	stop_started
	rm -r /app
	find "$CGROUPS"/fleet{,-other} -depth -type d -delete
}

setup() { use_run fleet; }

@test "a container's names come from its own files, even after it is gone" {
	assert_jq "$OUT" 'napped($pid; $truth[0].naps; "tenant_private")' --argjson pid "$CONTAINED"
}

@test "--cgroup takes the cgroup and its descendants, and nothing else" {
	assert_jq "$OUT" '[.rows[].pid] | unique | equals($inside | sort)' \
		--argjson inside "[$CONTAINED, $BILLING, $DIRECT]"
}

@test "rows carry the cgroup, and the container, pod or unit that its path tells" {
	assert_jq "$OUT" 'def of($pid): .rows | map(select(.pid == $pid));
		(of(env.CONTAINED | tonumber)
		 | every(.cgroup == $container and .container_id == $id and .pod_uid == $pod)),
		(of(env.BILLING | tonumber)
		 | every(.cgroup == $service and .unit == "billing.service" and .container_id == null)),
		(of(env.DIRECT | tonumber)
		 | every(.cgroup == "/fleet" and [.container_id, .pod_uid, .unit] == [null, null, null]))' \
		--arg container "$CONTAINER" --arg id "$CONTAINER_ID" --arg pod "$POD_UID" \
		--arg service "$SERVICE"
}

@test "a cgroup that does not exist, or a directory that is none, is refused" {
	assert_refused 1 /no/such "$BPFPROF" offwake --cgroup /no/such -D 1
	assert_refused 1 "$PUBLIC" "$BPFPROF" offwake --cgroup "$PUBLIC" -D 1
}
