#!/bin/sh
# Runs every test of the simulator on COUNT seeds, each in a process of its own, and reports each
# as it ends. SIM_TESTS is a regular expression that picks some, and SIM_JOBS the number of processes.
set -eu
count=${1:?usage: each.sh COUNT}

cd "$(dirname "$0")"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 130' INT TERM
go test -c -o "$work/sim.test" .

"$work/sim.test" -test.list "${SIM_TESTS:-.}" >"$work/listed"
if [ "$count" -lt 1 ] || ! grep '^Test' "$work/listed" >"$work/tests"; then
	echo "Nothing would run: it takes a seed or more, and a test that SIM_TESTS matches." >&2
	exit 1
fi

unset SIM_SEED
export work SIM_SEEDS="$count"
# shellcheck disable=SC2016 # The inner shell expands them.
xargs -n 1 -P "${SIM_JOBS:-$(nproc)}" sh -c '
	began=$(date +%s)
	if GOMAXPROCS=1 "$work/sim.test" -test.run "^$1\$" >"$work/$1.out" 2>&1; then
		echo "ok   $1 $(($(date +%s) - began))s"
	else
		echo "$1" >>"$work/failed"
		echo "FAIL $1"
		head -n 60 "$work/$1.out" | cut -c 1-300
	fi
' test <"$work/tests"

if [ -e "$work/failed" ]; then
	echo "Replay one with: SIM_SEED=N SIM_LOG=1 go test ./tools/sim -run NAME. These failed:"
	cat "$work/failed"
	exit 1
fi
echo "ok: $(wc -l <"$work/tests") tests, on $count seeds"
