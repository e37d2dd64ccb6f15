#!/usr/bin/env bash
# Runs the main job from outside the checkout, once for each way to install:
# go install from a git URL (the last commit), an archive in dist/, and the packaged charts.
set -euo pipefail
cd "$(dirname "$0")/.."
root=$PWD
module=$(go list -m)
PATH=${KUBEBUILDER_ASSETS:+$KUBEBUILDER_ASSETS:}$root/.tools/bin:$PATH
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp -R examples/fleet dist "$work"
git clone -q . "$work/nodekit"
cd "$work"

# expect TEXT COMMAND... fails unless the command succeeds and prints the text.
expect() {
  local text=$1 output
  shift
  output=$("$@")
  if [[ $output != *"$text"* ]]; then
    printf '%s did not print "%s":\n%s\n' "$*" "$text" "$output" >&2
    exit 1
  fi
}

main_job() {
  expect "$2" "$1" version
  expect daemon-excluded "$1" plan fleet/before fleet/after --workloads fleet/workloads --fail-on never
}

echo "go install"
git -C nodekit tag v0.999.0
# A module cache of its own keeps that made-up version out of the real one.
downloads=$(go env GOMODCACHE)/cache/download
GOPROXY=file://$downloads,$(go env GOPROXY) GOPRIVATE=$module GOMODCACHE=$work/modules GOBIN=$work/bin GOFLAGS=-modcacherw CGO_ENABLED=0 \
  GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=url.file://$work/nodekit.insteadOf GIT_CONFIG_VALUE_0=https://$module GIT_ALLOW_PROTOCOL=file \
  go install -trimpath "$module/cmd/nodekit@v0.999.0" 2> >(grep -v '^go: downloading' >&2)
main_job bin/nodekit v0.999.0

echo "archive"
sum=(sha256sum)
command -v sha256sum >/dev/null || sum=(shasum -a 256)
(cd dist && "${sum[@]}" -c --quiet checksums.txt)
archive=$(basename dist/nodekit_*_"$(go env GOOS)_$(go env GOARCH)".tar.gz .tar.gz)
version=$(cut -d_ -f2 <<<"$archive")
tar -xzf "dist/$archive.tar.gz"
main_job "$archive/nodekit" "$version"
expect CGO_ENABLED=0 go version -m "$archive/nodekit"

echo "charts"
mkdir -p pool/charts
cp -R "$root"/charts/example-pool/{Chart.yaml,values.yaml,templates} pool
cp "dist/nodekit-${version#v}.tgz" pool/charts
helm template gpu pool >before.yaml
helm template gpu pool --set-string labels.tier=a >after.yaml
expect "1 to replace" "$archive/nodekit" plan before.yaml after.yaml
expect ValidatingAdmissionPolicyBinding helm template "dist/nodekit-policy-${version#v}.tgz"
expect "kind: Deployment" helm template "dist/csinode-syncer-${version#v}.tgz" \
  --set image=nodekit,clusterID=c1,binding=b1,physicalKubeconfig.secretName=physical
echo "All three work."
