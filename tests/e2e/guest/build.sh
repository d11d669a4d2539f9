#!/bin/sh
# Builds the QEMU guest for the real-kubelet test: OUT/vmlinuz and OUT/initramfs.
# Debian's packages are only unpacked, so this needs no root and installs or starts nothing on the host.
set -eu

die() {
    echo "$0: $*" >&2
    exit 1
}

[ $# -eq 2 ] || die "usage: build.sh KUBELET OUT"
kubelet=$1
out=$2
here=$(cd "$(dirname "$0")" && pwd)

command -v qemu-system-x86_64 >/dev/null || die "qemu-system-x86_64 is missing: install Debian's package qemu-system-x86"
[ "$(dpkg --print-architecture 2>/dev/null)" = amd64 ] || die "the guest is made from Debian's packages: use an amd64 Debian host"
[ -f "$kubelet" ] || die "there is no kubelet at $kubelet: it is in conda-forge's package kubernetes-node"

inputs=$(cat "$kubelet" "$here"/* | cksum)
[ "$inputs" != "$(cat "$out/inputs" 2>/dev/null)" ] || exit 0

mkdir -p "$out"
out=$(cd "$out" && pwd)
work=$(mktemp -d "$out/build.XXXXXX")
trap 'rm -rf "$work"' EXIT
root=$work/root
mkdir -p "$root/bin" "$root/lib" "$root/lib64"
cp "$kubelet" "$root/bin/kubelet"
cd "$work"

echo "Building the guest in $out" >&2
kernel=$(apt-cache depends linux-image-cloud-amd64 2>/dev/null | awk '/Depends: linux-image/ { print $2 }')
[ -n "$kernel" ] || die "apt does not know Debian's linux-image-cloud-amd64: run apt-get update"
apt-get download "$kernel" busybox-static containerd libc6 >apt.log 2>&1 ||
    die "cannot download the guest's packages (try apt-get update): $(tail -n 1 apt.log)"
for package in ./*.deb; do
    dpkg-deb -x "$package" debian
done

# Debian's releases differ in /lib against /usr/lib.
unpacked() {
    find debian -type f -path "$1" | head -n 1
}
busybox=$work/$(unpacked '*/bin/busybox')
cp "$busybox" "$(unpacked '*/bin/containerd')" "$root/bin"
cp "$(unpacked '*/ld-linux-x86-64.so.2')" "$root/lib64"
for library in libc.so.6 libdl.so.2 libpthread.so.0 libresolv.so.2; do
    cp "$(unpacked "*/$library")" "$root/lib"
done

# What a virtio network card needs.
modules=$root/lib/modules/$(basename "$(unpacked '*/vmlinuz-*')" | cut -d - -f 2-)
mkdir -p "$modules"
find debian -type f \( -path '*/drivers/virtio/*.ko*' -o -name 'virtio_net.ko*' -o -name '*failover.ko*' \) \
    -exec cp {} "$modules" \;
find "$modules" -name '*.xz' -exec "$busybox" unxz {} \;

install -m 755 "$here/init" "$root/init"
install -m 755 "$here/daemon" "$root/bin/daemon"
install -D -m 644 "$here/containerd.toml" "$root/etc/containerd/config.toml"
install -D -m 644 "$here/kubelet.yaml" "$root/etc/kubernetes/kubelet.yaml"

# Not compressed: unpacking under software emulation would cost more than it saves.
(cd "$root" && find . | "$busybox" cpio -o -H newc) >"$out/initramfs"
cp "$(unpacked '*/vmlinuz-*')" "$out/vmlinuz"
# QEMU runs its `nc` for each connection from the guest to the API server.
cp "$busybox" "$out/busybox"
echo "$inputs" >"$out/inputs"
