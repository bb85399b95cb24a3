#!/bin/sh
# Runs three nodes on loopback until it is interrupted: "make cluster".
# Usage: local-cluster.sh BINARY DIR [SERVE FLAG...]
set -eu

millrace=$1 dir=$2
shift 2
nodes='1 2 3'
pids=

configure() {
	cat >"$dir/node-$1.yaml" <<-END
		node-id: $1
		data-dir: $dir/node-$1
		listen: 127.0.0.1:$((9091 + $1))
		peer-listen: 127.0.0.1:$((9191 + $1))
		http: 127.0.0.1:$((9640 + $1))
		voters: 1@127.0.0.1:9192,2@127.0.0.1:9193,3@127.0.0.1:9194
		shards: 1
		memory: 256MiB
	END
}

# The nodes get Ctrl-C from the terminal too. They take the same signal twice as
# one, and another as the order to exit at once.
stop() {
	trap '' INT TERM HUP
	# shellcheck disable=SC2086 # One word for each process.
	kill -s "$1" $pids 2>/dev/null || true
	wait
	exit "$2"
}

pid_of() { echo "$pids" | cut -d ' ' -f "$1"; }

await() {
	until grep -qs 'is ready\.$' "$dir/node-$1.log"; do
		for other in $nodes; do
			if ! kill -0 "$(pid_of "$other")" 2>/dev/null; then
				echo "Node $other did not start. The end of $dir/node-$other.log:" >&2
				tail -n 3 "$dir/node-$other.log" >&2
				stop TERM 1
			fi
		done
		sleep 0.1
	done
}

mkdir -p "$dir"
trap 'stop INT 0' INT
trap 'stop TERM 0' TERM HUP
for node in $nodes; do
	configure "$node"
	: >"$dir/node-$node.log"
	"$millrace" serve --config "$dir/node-$node.yaml" "$@" >>"$dir/node-$node.log" 2>&1 &
	pids="${pids:+$pids }$!"
done
for node in $nodes; do
	await "$node"
done

cat <<END
Three nodes are ready, with their data, settings and logs in $dir. Ctrl-C stops them.
Try, in another terminal:
  export MILLRACE_BROKERS=127.0.0.1:9092,127.0.0.1:9093,127.0.0.1:9094
  $millrace topic create orders --partitions 6
  seq 1000 | $millrace produce orders
  kill -9 $(pid_of 2)    # node 2; node 1 is $(pid_of 1) and node 3 is $(pid_of 3)
  $millrace consume orders --until end | wc -l
  $millrace cluster status
  $millrace serve --config $dir/node-2.yaml    # brings it back
END
wait
