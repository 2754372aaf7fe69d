#!/usr/bin/env bash
# Builds the archives and npm packages of a release, and their checksums, in
# dist/VERSION, or in $DIST/VERSION.
#
#   tools/release.sh v0.1.0                 Linux, macOS and Windows, on amd64 and arm64
#   tools/release.sh v0.1.0 linux/arm64     only the targets named
#
# It needs Go, Node with npm, tar and zip, and no C compiler.
set -euo pipefail
[[ ${DIST:-/} == /* ]] || DIST=$PWD/$DIST
cd "$(dirname "$0")/.."

fail() {
  echo "release.sh: $*" >&2
  exit 2
}

supported=({linux,darwin,windows}/{amd64,arm64})
version=${1-}
[[ $version =~ ^v[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.-]+)?$ ]] ||
  fail "the first argument must be a version such as v0.1.0, not \"$version\""
shift
(($#)) || set -- "${supported[@]}"
for target; do
  [[ $target != *' '* && " ${supported[*]} " == *" $target "* ]] || fail "\"$target\" is not one of ${supported[*]}"
  [[ $target != windows/* ]] || type zip >/dev/null 2>&1 || fail "$target needs zip, which is not on the PATH"
done
type node npm >/dev/null 2>&1 || fail "the npm packages need node and npm, which are not both on the PATH"
[[ -d node_modules/esbuild ]] || npm ci # for the browser peer

# Prints the licence of everything that is linked into the binary.
licences() {
  printf '===== Go\n\n'
  cat "$(go env GOROOT)/LICENSE" 2>/dev/null || echo "https://go.dev/LICENSE" # some distributions move it
  go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/presence-node |
    sort -u | while read -r module dir; do
    printf '\n===== %s\n\n' "$module"
    find "$dir" -maxdepth 1 -type f \( -iname 'licen[cs]e*' -o -iname 'copying*' -o -iname 'notice*' \) -exec cat {} +
  done
}

out=${DIST:-$PWD/dist}/$version
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
mkdir -p "$out"

node tools/npm-package.js client "$version" "$out" "${supported[@]}"
PRESENCE_NODE_VERSION=$version node browser/build.js "$stage/browser"
node tools/npm-package.js browser "$version" "$out" "$stage/browser"

for target; do
  export CGO_ENABLED=0 GOOS=${target%/*} GOARCH=${target#*/}
  name=presence-node_${version}_${GOOS}_$GOARCH
  echo "building $name"
  mkdir "$stage/$name"
  go build -trimpath -ldflags "-s -w -X main.version=$version" -o "$stage/$name/" ./cmd/presence-node
  cp -R LICENSE README.md docs deploy "$stage/browser/page" "$stage/$name/"
  licences >"$stage/$name/THIRD_PARTY_LICENSES"
  node tools/npm-package.js binary "$version" "$out" "$target" "$stage/$name"
  if [[ $GOOS == windows ]]; then
    rm -f "$out/$name.zip" # zip would add to it
    (cd "$stage" && zip -qrX "$out/$name.zip" "$name")
  else
    tar -C "$stage" --owner=0 --group=0 --numeric-owner -czf "$out/$name.tar.gz" "$name"
  fi
done

cd "$out"
if type sha256sum >/dev/null 2>&1; then
  sha256sum presence-node[_-]* >SHA256SUMS
else
  shasum -a 256 presence-node[_-]* >SHA256SUMS
fi
echo "wrote $out"
