#!/usr/bin/env bash
# Builds dist/: an archive for each platform, the charts, and their checksums.
set -euo pipefail
cd "$(dirname "$0")/.."
version=${VERSION:-$(git describe --tags --match 'v*' --dirty 2>/dev/null || echo "v0.0.0-g$(git rev-parse --short HEAD)")}
if ! [[ $version =~ ^v[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.-]+)?$ ]]; then
  echo "VERSION is $version; give one such as v0.1.0" >&2
  exit 2
fi
PATH=${KUBEBUILDER_ASSETS:+$KUBEBUILDER_ASSETS:}$PWD/.tools/bin:$PATH
command -v helm >/dev/null || hack/tools.sh test

# Build in a temporary folder, so that a failure leaves no partial release.
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
mkdir "$stage/dist"
for platform in ${PLATFORMS:-linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64}; do
  os=${platform%/*} arch=${platform#*/}
  name=nodekit_${version}_${os}_$arch
  echo "Building $name"
  mkdir "$stage/$name"
  # The tag is explained in the Makefile.
  CGO_ENABLED=0 GOOS=$os GOARCH=$arch go build -trimpath -tags kustomize_disable_go_plugin_support -o "$stage/$name/" \
    -ldflags "-s -w -X $(go list -m)/internal/cli.version=$version" ./cmd/nodekit
  cp -R LICENSE README.md docs "$stage/$name"
  format=tar.gz
  if [ "$os" = windows ]; then format=zip; fi
  # git writes both formats on any system, and records no user's name.
  (cd "$stage/$name" && git init -q && git add -f . && git archive --prefix "$name/" -o "../dist/$name.$format" "$(git write-tree)")
done
for chart in nodekit nodekit-policy csinode-syncer; do
  helm package "charts/$chart" --version "${version#v}" --app-version "$version" --destination "$stage/dist" >/dev/null
done
sum=(sha256sum)
command -v sha256sum >/dev/null || sum=(shasum -a 256)
(cd "$stage/dist" && "${sum[@]}" -- * >../checksums.txt && mv ../checksums.txt .)
rm -rf dist
mv "$stage/dist" dist
ls dist
