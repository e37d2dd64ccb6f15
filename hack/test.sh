#!/usr/bin/env bash
# Runs every test. Arguments go to go test.
set -euo pipefail
cd "$(dirname "$0")/.."

# Tests read Cluster API's CRDs from its module's folder.
go mod download
if hack/tools.sh test; then
  exec go test -timeout 60m "$@" ./...
fi
if [ "${CI:-}" = true ]; then
  echo "CI runs every test, so it needs those programs." >&2
  exit 1
fi
go test -short "$@" ./...
cat >&2 <<'MESSAGE'

Only the pure tests ran. Left out: every test against a real kube-apiserver,
kube-scheduler, kube-controller-manager, kubelet, kubeadm, talosctl or Helm.
To run those too, put the programs on PATH, or get "make tools" to succeed:
it needs micromamba, mamba or conda.
MESSAGE
