#!/bin/sh
# Makes a CA and a serving certificate for development. See README.md beside this file.
set -eu

case ${1:-} in
-*)
    echo "usage: [OUT=DIR] $0 [DNS-NAME | IP]..." >&2
    exit 2
    ;;
esac

names=DNS:localhost,IP:127.0.0.1,IP:::1
for name; do
    case $name in
    *:*) names=$names,IP:$name ;;
    *[!0-9.]*) names=$names,DNS:$name ;;
    *) names=$names,IP:$name ;;
    esac
done

out=${OUT:-$(dirname "$0")}
mkdir -p "$out"
umask 077
# The CA's key is thrown away, so that nothing else can be signed with it.
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

new_key() {
    openssl ecparam -name prime256v1 -genkey -noout -out "$1"
}

cat >"$work/openssl.cnf" <<CONFIG
[req]
distinguished_name = subject
[subject]
[ca]
basicConstraints = critical, CA:TRUE, pathlen:0
keyUsage = critical, keyCertSign
[server]
basicConstraints = critical, CA:FALSE
keyUsage = critical, digitalSignature
extendedKeyUsage = serverAuth
subjectAltName = $names
CONFIG

new_key "$work/ca.key"
openssl req -config "$work/openssl.cnf" -x509 -extensions ca -sha256 -days 90 \
    -key "$work/ca.key" -subj "/CN=nodevet development CA" -out "$work/ca.crt"
new_key "$work/tls.key"
openssl req -config "$work/openssl.cnf" -new -key "$work/tls.key" -subj /CN=nodevet -out "$work/tls.csr"
openssl x509 -req -in "$work/tls.csr" -extfile "$work/openssl.cnf" -extensions server -sha256 -days 90 \
    -CA "$work/ca.crt" -CAkey "$work/ca.key" -CAcreateserial -out "$work/tls.crt"

mv "$work/ca.crt" "$work/tls.crt" "$work/tls.key" "$out"
echo "Wrote ca.crt, tls.crt and tls.key in $out, for $names"
