# shellcheck shell=dash disable=SC2154 # the variables come from the job's settings
# Process 1 once the root is in place: finish the machine, run the command, and power off.
set -e
# shellcheck source=/dev/null
. /run/job/settings

# busybox comes last, for the odd tool that the root lacks.
/run/busybox/busybox --install -s /run/busybox
# A copy, as each search of a shared directory in PATH would ask the host.
cp -r /run/jq/launch /run/first
export HOME=/root PATH=/run/first:/usr/sbin:/usr/bin:/run/busybox

ln -s /proc/self/fd /dev/fd
ln -s fd/0 /dev/stdin
ln -s fd/1 /dev/stdout
ln -s fd/2 /dev/stderr
ip link set lo up
if [ "$disk" ]; then
	/usr/sbin/modprobe --all --quiet virtio_blk crc32c_generic ext4 || true # some are built in
	mkdir -p /mnt
	mount -t ext4 /dev/vda /mnt
fi
if [ "$btf" = off ]; then
	mount -t tmpfs -o ro,mode=755 hidden /sys/kernel/btf
fi

# Through pipes, so that a program that reopens /dev/stdout cannot truncate what came before.
mkfifo -m 666 /run/stdout /run/stderr
cat /run/stdout >>/run/job/stdout &
relays=$!
cat /run/stderr >>/run/job/stderr &
relays="$relays $!"

status=0
: >/run/job/started
(cd "$workdir" && exec /usr/bin/env -- "$@") </dev/null >/run/stdout 2>/run/stderr || status=$?

# Whatever the command left running would hold the pipes open.
for process in /proc/[0-9]*; do
	case " 1 $relays " in
	*" ${process#/proc/} "*) ;;
	*) [ ! -e "$process/exe" ] || kill -KILL "${process#/proc/}" 2>/dev/null || true ;;
	esac
done
# shellcheck disable=SC2086 # two pids
wait $relays
sync
echo "$status" >/run/job/status
poweroff -f
