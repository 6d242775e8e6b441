#!/busybox sh
# shellcheck shell=dash disable=SC2154 # the variables come from the job's settings
# The guest's first process: assemble the root from the host's shares, then hand over to job.sh.
set -e

attach() { # TYPE SOURCE PATH [OPTIONS]
	mkdir -p "$3"
	mount -t "$1" -o "${4:-rw}" "$2" "$3"
}

share() { # TAG PATH OPTIONS
	attach 9p "$1" "$2" "trans=virtio,version=9p2000.L,msize=512000,$3"
}

# Tests that drop root must still reach PATH, which may lie in a private home directory.
open_way_to() { # PATH
	local dir="$1"

	mkdir -p "/new$dir"
	while dir=${dir%/*} && [ "$dir" ]; do
		chmod o+x "/new$dir" 2>/dev/null || true # inside a read-only share
	done
}

/busybox mkdir -p /bin
/busybox --install -s /bin
for module in /*.ko; do
	insmod "$module"
done

# With cache=loose, and the overlay remembering failed look-ups, a program that has run once
# starts again without a word to the host.
share root /host ro,cache=loose
attach tmpfs changes /changes
mkdir -m 755 /changes/upper /changes/work
attach overlay root /new lowerdir=/host,upperdir=/changes/upper,workdir=/changes/work

attach proc proc /new/proc
attach sysfs sysfs /new/sys
attach cgroup2 cgroup2 /new/sys/fs/cgroup
attach securityfs securityfs /new/sys/kernel/security
attach tracefs tracefs /new/sys/kernel/tracing
attach devtmpfs devtmpfs /new/dev
attach devpts devpts /new/dev/pts ptmxmode=666
attach tmpfs shm /new/dev/shm
attach tmpfs tmp /new/tmp
attach tmpfs run /new/run mode=755
share modules /new/usr/lib/modules ro,cache=loose
share jq /new/run/jq ro,cache=loose
share job /new/run/job rw

# shellcheck source=/dev/null
. /new/run/job/settings
index=0
IFS=:
for path in $shown; do
	open_way_to "$path"
	share "shown$index" "/new$path" ro,cache=loose
	index=$((index + 1))
done
unset IFS
open_way_to "$workdir"
share work "/new$workdir" cache=loose

mkdir /new/run/busybox
cp /busybox /new/run/busybox
exec switch_root /new /run/busybox/busybox sh /run/job/job.sh
