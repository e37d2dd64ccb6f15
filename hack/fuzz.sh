#!/usr/bin/env bash
# Usage: fuzz.sh DURATION
# go test fuzzes one target at a time, so this finds them all and takes them in turn.
set -euo pipefail
cd "$(dirname "$0")/.."

git grep -oE '^func Fuzz[A-Za-z0-9_]*' -- '*_test.go' | while IFS=: read -r file declaration; do
  echo "Fuzzing ${declaration#func } in $(dirname "$file")"
  go test "./$(dirname "$file")" -run '^$' -fuzz "^${declaration#func }\$" -fuzztime "$1" </dev/null
done
