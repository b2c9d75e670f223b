#!/bin/sh
# A guest's first process. Whenever it ends, the guest does too.
trap 'busybox poweroff -f' EXIT
set -e
export PATH=/usr/local/bin:/usr/bin:/usr/sbin:/opt/busybox HOME=/root

busybox mount -t proc proc /proc
busybox mount -t sysfs sysfs /sys
busybox mount -t devtmpfs devtmpfs /dev
busybox mount -t tracefs tracefs /sys/kernel/tracing
busybox mount -t debugfs debugfs /sys/kernel/debug
busybox mkdir /dev/shm /dev/pts
busybox mount -t tmpfs tmpfs /dev/shm
busybox mount -t devpts devpts /dev/pts
busybox ln -s /proc/self/fd /dev/fd
busybox ln -s fd/0 /dev/stdin
busybox ln -s fd/1 /dev/stdout
busybox ln -s fd/2 /dev/stderr
busybox --install -s /opt/busybox
ip link set lo up
echo 2 >/proc/sys/kernel/perf_event_paranoid

depmod
# Each kernel has some of these built in.
for module in virtio_pci virtio_mmio virtio_console; do
    modprobe -q "$module" || true
done

# shellcheck source=/dev/null
. /etc/guest/environment
# All on the root's tmpfs, so that a test can make a hard link to the executable.
mkdir -p "$TMPDIR/work" /out
chmod 1777 /tmp "$TMPDIR" "$TMPDIR/work" /out
cd "$TMPDIR/work"

until set -- /dev/vport*p1 && [ -e "$1" ]; do
    sleep 0.05
done
tracewright-relay "$1" bash /etc/guest/job
