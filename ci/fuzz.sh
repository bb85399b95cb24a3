#!/usr/bin/env bash
# Usage: fuzz.sh TIME
# Runs every fuzz target of the module for TIME, and goes on past a failure.
set -euo pipefail
cd "$(dirname "$0")/.."

# "go test -list" prints a package's targets, then a line with its name.
targets=$(go test -list '^Fuzz' ./... |
	awk '/^Fuzz/ { names[n++] = $1 } /^ok/ { for (i = 0; i < n; i++) print $2, names[i]; n = 0 }')
[ -n "$targets" ] || { echo "found no fuzz target" >&2; exit 1; }

passed=0 failed=0
while read -r package target; do
	echo "== $package $target"
	if go test -run '^$' -fuzz "^$target\$" -fuzztime "$1" "$package" </dev/null; then
		passed=$((passed + 1))
	else
		failed=$((failed + 1))
	fi
done <<<"$targets"
echo "fuzz: $passed passed, $failed failed"
[ $failed = 0 ]
