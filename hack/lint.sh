#!/usr/bin/env bash
# Usage: lint.sh MODULE...
set -euo pipefail
cd "$(dirname "$0")/.."
root=$PWD
hack/tools.sh lint
PATH=${KUBEBUILDER_ASSETS:+$KUBEBUILDER_ASSETS:}$root/.tools/bin:$PATH
# The cache is keyed by content but holds absolute paths. Shared between checkouts, it reports
# the other's files, and misses their nolint comments once that checkout is gone.
export GOLANGCI_LINT_CACHE=$root/.cache/golangci-lint

unformatted=$(find . -name .tools -prune -o -name '*.go' -print0 | xargs -0 gofmt -l)
if [ -n "$unformatted" ]; then
  printf 'Run gofmt on:\n%s\n' "$unformatted" >&2
  exit 1
fi
# This checks action.yml's inputs too, since a workflow here uses the local action.
actionlint .github/workflows/*.yaml examples/shop/workflow.yaml
for module in "$@"; do
  echo "Linting $module"
  cd "$root/$module"
  go mod tidy -diff
  go vet ./...
  golangci-lint run --config "$root/.golangci.yml" ./...
done
