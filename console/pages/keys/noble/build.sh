#!/bin/sh
# Rebuilds noble.js and its licence from npm. Building the console does not need this; upgrading the library does.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

packages="@noble/ciphers@2.5.0 @noble/curves@2.5.2 @noble/hashes@2.5.1"
# shellcheck disable=SC2086 # one word for each package
npm install --prefix . --silent --ignore-scripts $packages esbuild@0.28.2
node_modules/.bin/esbuild --bundle --format=esm --minify --line-limit=160 --outfile="$here/noble.js" \
	--banner:js="/*! $packages | MIT | Copyright Paul Miller and contributors | /assets/noble-license.txt */" <<'END'
export { hsalsa, secretbox } from "@noble/ciphers/salsa.js";
export { x25519 } from "@noble/curves/ed25519.js";
export { blake2b } from "@noble/hashes/blake2.js";
END
for package in $packages; do
	printf '%s\n\n%s\n\n' "$package" "$(cat "node_modules/${package%@*}/LICENSE")"
done >"$here/noble-license.txt"
