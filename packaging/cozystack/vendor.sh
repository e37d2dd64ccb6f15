#!/bin/sh
# Copies nodekit's packages into a Cozystack checkout. Run it again to update: it
# replaces the vendored charts, and keeps every other file that is already there.
set -eu

if [ $# -ne 1 ]; then
	echo "usage: $0 COZYSTACK_CHECKOUT" >&2
	exit 2
fi
if [ ! -d "$1/packages/core/platform/sources" ]; then
	echo "$1 is not a Cozystack checkout: it has no packages/core/platform/sources" >&2
	exit 2
fi
to=$(CDPATH='' cd -- "$1/packages" && pwd)
cd -- "$(dirname -- "$0")/packages"
charts=../../../charts

find . -type f | while IFS= read -r file; do
	if [ ! -e "$to/$file" ]; then
		mkdir -p "$to/${file%/*}"
		cat "$file" >"$to/$file"
	fi
done

# replace SOURCE TARGET. A source in the Go module cache is read-only.
replace() {
	rm -rf "$2"
	mkdir -p "${2%/*}"
	cp -R "$1" "$2"
	chmod -R u+w "$2"
}
replace "$charts/nodekit/templates" "$to/library/cozy-nodekit/templates"
for name in nodekit-policy csinode-syncer; do
	replace "$charts/$name" "$to/system/$name/charts/$name"
done
