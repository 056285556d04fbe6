#!/usr/bin/env bash
# Fills a one-node ledger to each given size, and times what an auditor does with it.
# Usage: scripts/ledger-scale.sh [RECORDS...]    (default: 1000000 10000000)
set -euo pipefail
export LC_ALL=C
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
readonly PORT=21100 TOPICS=10000 SAMPLES=41
readonly URL=http://127.0.0.1:$((PORT + 1))
(($#)) || set -- 1000000 10000000

work=$(mktemp -d "${TMPDIR:-/tmp}/sealmq-scale.XXXXXX")
node=''
stop() {
	[[ -z $node ]] || { kill "$node" && wait "$node"; } || true
	node=''
}
trap 'stop; rm -rf "$work"' EXIT
sealmq=$work/sealmq genesis=$work/net/genesis.json

start() {
	"$sealmq" start --home "$work/net/node0" 2>>"$work/node.log" &
	node=$!
	until curl -fs --noproxy '*' "$URL/healthz" >/dev/null; do
		kill -0 "$node" 2>/dev/null || { cat "$work/node.log" >&2 && exit 1; }
		sleep 0.05
	done
}

seconds_since() { awk -v from="$1" -v to="$EPOCHREALTIME" 'BEGIN { print to - from }'; }
median_ms() { sort -g | awk '{ v[NR] = $1 } END { printf "%.1f ms\n", 1000 * v[int((NR + 1) / 2)] }'; }

# get CALL FILE saves an answer, and prints the seconds that it took.
get() {
	curl -fsS --noproxy '*' -o "$2" -w '%{time_total}\n' "$URL/rpc/$1"
	grep -q '"result"' "$2" || { cat "$2" >&2 && exit 1; }
}

# watch_memory COMMAND... runs a command, and sets peak to its greatest resident size in MB.
watch_memory() {
	"$@" &
	local pid=$! now
	peak=0
	while now=$(awk '/VmHWM/ { print int($2 / 1024) }' "/proc/$pid/status" 2>/dev/null) && [[ -n $now ]]; do
		peak=$now
		sleep 0.05
	done
	wait "$pid"
}

go build -C "$root" -o "$sealmq" ./cmd/sealmq
"$sealmq" testnet --nodes 1 --dir "$work/net" --mqtt-port $PORT --http-port $((PORT + 1)) --p2p-port $((PORT + 2)) \
	--contract "${CONTRACT:-$root/scripts/compare-contract.yaml}" >/dev/null
start
filled=0
for size in "$@"; do
	"$sealmq" bench --broker 127.0.0.1:$PORT --inflight 512 --topics $TOPICS --count $((size - filled)) --json >/dev/null
	filled=$size
	stop
	began=$EPOCHREALTIME
	start
	echo "== $size messages on $TOPICS topics"
	printf 'restart            %.2f s\n' "$(seconds_since "$began")"
	echo "ledger on disk     $(($(du -sb "$work/net/node0/data/ledger" | cut -f1) / size)) bytes a message"

	echo -n "proof served       "
	for i in $(seq $SAMPLES); do get "GetProof?index=$((size * i / (SAMPLES + 1)))" "$work/proof$i.json"; done | median_ms
	echo -n "sealmq verify      "
	for i in $(seq $SAMPLES); do
		began=$EPOCHREALTIME
		"$sealmq" verify --genesis "$genesis" "$work/proof$i.json" >/dev/null
		seconds_since "$began"
	done | median_ms
	echo -n "all of one topic   "
	for i in $(seq $SAMPLES); do
		get "QueryRecords?limit=10000&topic=$(sed 's/.*"topic":"\([^"]*\)".*/\1/' "$work/proof$i.json")" "$work/page.json"
	done | median_ms
	echo "                   (the last had $(grep -o '"seq"' "$work/page.json" | wc -l) records and $(grep -c '"next"' "$work/page.json" || true) further pages)"

	began=$EPOCHREALTIME
	watch_memory "$sealmq" audit --genesis "$genesis" --rpc "$URL" >/dev/null 2>&1
	awk -v n="$size" -v s="$(seconds_since "$began")" -v peak=$peak 'BEGIN { printf "sealmq audit       %.0f records a second, in %d MB\n", n / s, peak }'
done
