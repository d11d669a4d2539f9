#!/bin/sh
# Lays out the whole image in ROOT: the binary, also under cluster-machine-approver's name, the libraries that it links,
# and the public CAs, for a kubeconfig that names none.
set -eu

[ $# -eq 2 ] || { echo "usage: $0 BINARY ROOT" >&2; exit 2; }
root=$2
umask 022

install -D "$1" "$root/usr/bin/nodevet"
ln -s nodevet "$root/usr/bin/machine-approver"
libraries=$(ldd "$1")
echo "$libraries" | grep -o '/[^ ]*' | xargs cp --parents --dereference -t "$root"
cp --parents /etc/ssl/certs/ca-certificates.crt "$root"
