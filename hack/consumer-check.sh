#!/usr/bin/env bash
# Usage: consumer-check.sh cozystack|newest...
# Builds a module outside the checkout that imports every public package.
set -euo pipefail
cd "$(dirname "$0")/.."
root=$PWD
module=$(go list -m)
public=$(go list -f '{{if ne .Name "main"}}{{.ImportPath}}{{end}}' ./... | grep -v /internal/)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
kubernetes=(k8s.io/api k8s.io/apimachinery k8s.io/client-go k8s.io/component-helpers k8s.io/kubelet)
export GOTOOLCHAIN=local GOFLAGS=-mod=mod

start() {
  rm -rf "$work/consumer"
  mkdir "$work/consumer"
  cd "$work/consumer"
  go mod init example.com/consumer 2>/dev/null
  go mod edit -require "$module@v0.0.0" -replace "$module=$root"
  {
    echo 'package main'
    for package in $public "$@"; do echo "import _ \"$package\""; done
    echo 'func main() {}'
  } >main.go
}

versions() { go list -m -f '{{.Path}} {{.Version}}' "$@"; }

# newer_than_ours prints a module's releases of later minor versions than go.mod's, newest first.
newer_than_ours() {
  local ours
  ours=$(go -C "$root" list -mod=readonly -m -f '{{.Version}}' "$1" | cut -d. -f2)
  go list -m -versions "$1" | tr ' ' '\n' | grep -E '^v[0-9.]+$' | sort -rV | awk -F. -v ours="$ours" '$2 > ours'
}

check_cozystack() {
  start sigs.k8s.io/controller-runtime/pkg/manager
  for dependency in k8s.io/api k8s.io/apimachinery k8s.io/client-go; do go mod edit -require "$dependency@v0.35.0"; done
  go mod edit -require sigs.k8s.io/controller-runtime@v0.23.1
  go mod tidy
  go build -o /dev/null .
  versions "${kubernetes[@]}" sigs.k8s.io/controller-runtime
  if versions "${kubernetes[@]}" | grep -v ' v0\.35\.'; then
    echo "Importing nodekit moved k8s.io off v0.35." >&2
    exit 1
  fi
  # Cozystack's fork of apimachinery is a replacement, so it gets none of the later patches.
  for dependency in "${kubernetes[@]}"; do go mod edit -replace "$dependency=$dependency@v0.35.0"; done
  go mod edit -replace sigs.k8s.io/controller-runtime=sigs.k8s.io/controller-runtime@v0.23.1
  go build -o /dev/null .
}

# get_first VERSIONS MODULE... gets the modules at the first of the versions that exists and that this Go accepts.
get_first() {
  local versions=$1 version
  shift
  for version in $versions; do
    if go get "${@/%/@$version}" 2>"$work/log"; then return; fi
    echo "Skipping $1 $version: $(tail -n 1 "$work/log")"
  done
  echo "No newer $1 could be fetched." >&2
  return 1
}

check_newest() {
  # Importing these keeps their modules at the newest through go mod tidy.
  # plan/clusterapi is the one public package that needs go.mod's release of Cluster API.
  public=$(grep -v /plan/clusterapi <<<"$public") start sigs.k8s.io/cluster-api/util/labels k8s.io/component-helpers/resource
  # Since v1.14 Cluster API's types are a separate module, which it requires at a placeholder version.
  get_first "${CLUSTER_API_VERSION:-$(newer_than_ours sigs.k8s.io/cluster-api)}" sigs.k8s.io/cluster-api sigs.k8s.io/cluster-api/api
  get_first "${KUBERNETES_VERSION:-$(newer_than_ours k8s.io/api)}" "${kubernetes[@]}"
  go mod tidy # which also resolves what the public packages' tests import
  go build -o /dev/null .
  versions "${kubernetes[@]}" sigs.k8s.io/cluster-api sigs.k8s.io/cluster-api/api
}

for check in "$@"; do
  echo "Consumer: $check"
  "check_$check"
done
