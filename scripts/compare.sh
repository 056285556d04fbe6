#!/usr/bin/env bash
# Runs the same `sealmq bench` workloads against sealmq, NATS and Mosquitto, and prints one table.
set -euo pipefail
export LC_ALL=C

readonly NATS_VERSION=v2.15.3
readonly MAIN_SYSTEMS=sealmq,nats,mosquitto
readonly ALL_SYSTEMS=$MAIN_SYSTEMS,bare,acl
readonly MAIN_WORKLOADS=quiet,64x64,64x512,10000x1,fanout
readonly ALL_WORKLOADS=$MAIN_WORKLOADS,qos2
readonly READY_SECONDS=60
ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
readonly ROOT

usage() {
	cat <<END
Usage: scripts/compare.sh [--systems LIST] [--workloads LIST] [--duration 10s] [--port 21000]
                          [--contract FILE] [--sealmq PROGRAM] [--keep]

Each system starts afresh for each workload, alone and on loopback. Lists take commas.

Systems (default the first three):
  sealmq     four validators as separate processes, each running the contract on every message
  nats       three NATS $NATS_VERSION servers: JetStream over MQTT, three replicas, sync always
  mosquitto  one Mosquitto that stores nothing
  bare       sealmq with no contract
  acl        sealmq with a password file, and an ACL file of 1,000 users

Workloads (default all but qos2; MQTT 3.1.1, QoS 1, 100 bytes, clients spread over the nodes):
  quiet      10 messages a second
  64x64      64 publishers with 64 messages in flight each
  64x512     64 publishers with 512 in flight each
  10000x1    10,000 publishers with one in flight each
  fanout     4 publishers to 200 subscribers; the others have one subscriber
  qos2       64x64 at QoS 2

  --duration  how long each workload publishes
  --port      the first of 30 free ports
  --contract  sealmq's contract, by default scripts/compare-contract.yaml
  --sealmq    a sealmq program to use, in place of building one
  --keep      keep the logs and JSON reports, as is done after a failure

The exit status is 0 only if every run delivered every message once and in order.
Data goes under \$TMPDIR, which must be on a real disk for syncs to cost what they should.
END
}

die() {
	echo "compare.sh: $*" >&2
	exit 2
}

workload_flags() {
	case $1 in
	quiet) echo --publishers 4 --inflight 1 --rate 10 ;;
	64x64) echo --publishers 64 --inflight 64 ;;
	64x512) echo --publishers 64 --inflight 512 ;;
	10000x1) echo --publishers 10000 --inflight 1 ;;
	qos2) echo --publishers 64 --inflight 64 --qos 2 ;;
	fanout) echo --publishers 4 --inflight 64 --subscribers 200 ;;
	esac
}

# spawn NAME COMMAND... starts a server in the background, with its log in the run's folder.
spawn() {
	"${@:2}" >"$run/$1.log" 2>&1 &
	servers+=($!)
}

stop_servers() {
	local pid deadline=$((SECONDS + 10))
	((${#servers[@]})) || return 0
	kill "${servers[@]}" 2>/dev/null || true
	for pid in "${servers[@]}"; do
		while kill -0 "$pid" 2>/dev/null; do
			((SECONDS < deadline)) || kill -9 "$pid" 2>/dev/null || true
			sleep 0.1
		done
	done
	servers=()
}

# await COMMAND... repeats a check until it passes, a server has died or time is up.
await() {
	local deadline=$((SECONDS + READY_SECONDS)) pid
	until "$@" >"$run/ready.log" 2>&1; do
		for pid in "${servers[@]}"; do
			kill -0 "$pid" 2>/dev/null || return 1
		done
		((SECONDS < deadline)) || return 1
		sleep 0.2
	done
}

# addresses N lists the MQTT ports of N nodes.
addresses() { seq -s , -f 127.0.0.1:%g "$port" $((port + $1 - 1)); }

# Each start_ function is given the workload, and sets brokers and, if it needs one, login.
start_sealmq() { start_testnet --contract "$contract"; }

start_bare() { start_testnet; }

start_acl() {
	local i
	echo compare | "$sealmq" user add bench --file "$run/passwords" >"$run/user.log" 2>&1 || return 1
	{
		echo 'pattern write status/%c'
		for i in $(seq 1000); do printf 'user user%d\ntopic readwrite site%d/#\n' "$i" "$i"; done
		printf 'user bench\ntopic deny bench/+/+/secret\ntopic readwrite bench/#\n'
	} >"$run/acl"
	login=(--user bench --password compare)
	start_testnet --contract "$contract" --password-file "$run/passwords" --acl-file "$run/acl"
}

start_testnet() {
	local i
	"$sealmq" testnet --nodes 4 --dir "$run/data" --mqtt-port "$port" --http-port $((port + 10)) --p2p-port $((port + 20)) "$@" \
		>"$run/testnet.log" 2>&1 || return 1
	for i in 0 1 2 3; do
		spawn "node$i" "$sealmq" start --home "$run/data/node$i"
	done
	for i in 0 1 2 3; do
		await curl -fsS --noproxy '*' --max-time 20 "http://127.0.0.1:$((port + 10 + i))/healthz" || return 1
	done
	brokers=$(addresses 4)
}

start_nats() {
	local i
	for i in 0 1 2; do
		cat >"$run/nats$i.conf" <<END
server_name: nats$i
listen: 127.0.0.1:$((port + 10 + i))
jetstream { store_dir: "$run/data/nats$i", sync_interval: always }
cluster {
  name: compare
  listen: 127.0.0.1:$((port + 20 + i))
  routes: [$(seq -s , -f '"nats://127.0.0.1:%g"' $((port + 20)) $((port + 22)))]
}
# Without the long ack_wait, a deep backlog would be sent again and count as doubled.
mqtt { listen: 127.0.0.1:$((port + i)), stream_replicas: 3, max_ack_pending: 30000, ack_wait: 10m }
END
		spawn "nats$i" "$work/nats-server" -c "$run/nats$i.conf"
	done
	brokers=$(addresses 3)
}

start_mosquitto() {
	# Nagle's algorithm raises Mosquitto's rate under load, and only delays it when quiet.
	local nodelay=false
	[[ $1 != quiet ]] || nodelay=true
	cat >"$run/mosquitto.conf" <<END
listener $port 127.0.0.1
allow_anonymous true
persistence false
connection_messages false
set_tcp_nodelay $nodelay
max_queued_messages 0
max_inflight_messages 0
END
	spawn mosquitto "$mosquitto" -c "$run/mosquitto.conf"
	brokers=$(addresses 1)
}

# field NAME reads a top-level number from the run's report.
field() { sed -n "s/^  \"$1\": \([-+.e0-9]*\),\{0,1\}$/\1/p" "$run/report.json"; }

# measure WORKLOAD SYSTEM appends one line to the results.
measure() {
	local result=ok flags login=()
	run=$work/$1-$2
	mkdir "$run"
	read -ra flags <<<"$(workload_flags "$1")"
	echo "$1 on $2" >&2
	# A system is ready when a few messages have gone through each of its nodes.
	if ! "start_$2" "$1" || ! await "$sealmq" bench --broker "$brokers" "${login[@]}" --publishers 4 --count 8 --timeout 5s; then
		result="did not start"
		tail -n 3 "$run"/*.log >&2
	else
		# In the background, so that a signal to this script is handled at once.
		"$sealmq" bench --broker "$brokers" "${login[@]}" --duration "$duration" --timeout 30s --json "${flags[@]}" >"$run/report.json" &
		servers+=($!)
		wait $! || result=failed
		unset "servers[$((${#servers[@]} - 1))]"
	fi
	stop_servers
	rm -rf "$run/data"
	[[ $result == ok ]] || { status=1 keep=true; }
	touch "$run/report.json"
	echo "$1|$2|$(field delivered_rate)|$(field p50_ms)|$(field p99_ms)|$(field missing)|$(field doubled)|$(field out_of_order)|$result" >>"$work/results"
}

print_table() {
	awk -F '|' '
		function show(format, value) { return value == "" ? "-" : sprintf(format, value) }
		# Only runs that passed are compared.
		function ratio(of, other) { return $9 == "ok" && of[$1, other] > 0 ? sprintf("%.2f", of[$1, $2] / of[$1, other]) : "-" }
		NR == FNR { if ($9 == "ok") { rate[$1, $2] = $3; p50[$1, $2] = $4 }; next }
		FNR == 1 {
			row = "%-8s  %-9s  %11s  %6s  %11s  %8s  %6s  %8s  %7s  %7s  %12s  %s\n"
			printf row, "workload", "system", "delivered/s", "x nats", "x mosquitto", "p50 ms", "x nats", "p99 ms", "missing", "doubled", "out of order", "result"
		}
		{
			printf row, $1, $2, show("%.0f", $3), ratio(rate, "nats"), ratio(rate, "mosquitto"), show("%.2f", $4), ratio(p50, "nats"),
				show("%.2f", $5), show("%d", $6), show("%d", $7), show("%d", $8), $9
		}' "$work/results" "$work/results"
}

clean_up() {
	stop_servers
	if $keep; then
		rm -rf "$work"/*/data "$work/sealmq" "$work/nats-server"
		echo "Logs and reports are in $work" >&2
	else
		rm -rf "$work"
	fi
}

# check_list KIND GIVEN KNOWN refuses a name that is unknown or repeated.
check_list() {
	local name seen=,
	[[ -n ${2//,/} ]] || die "no $1 is given: choose from $3"
	for name in ${2//,/ }; do
		[[ ,$3, == *,"$name",* ]] || die "there is no $1 \"$name\": choose from $3"
		[[ $seen != *,"$name",* ]] || die "$1 $name is given twice"
		seen+=$name,
	done
}

uses() { [[ ,$systems, == *,"$1",* ]]; }

systems=$MAIN_SYSTEMS workloads=$MAIN_WORKLOADS duration=10s port=21000
contract=$ROOT/scripts/compare-contract.yaml sealmq='' keep=false status=0 servers=()
while (($#)); do
	case $1 in
	--systems | --workloads | --duration | --port | --contract | --sealmq)
		(($# > 1)) || die "$1 needs a value; see --help"
		printf -v "${1#--}" %s "$2"
		shift
		;;
	--keep) keep=true ;;
	-h | --help) usage && exit ;;
	*) die "unknown argument \"$1\"; see --help" ;;
	esac
	shift
done
check_list system "$systems" $ALL_SYSTEMS
check_list workload "$workloads" $ALL_WORKLOADS
[[ $duration =~ ^[1-9][0-9]*[sm]$ ]] || die "--duration takes seconds or minutes, such as 10s or 2m"
[[ $port =~ ^[1-9][0-9]{3,4}$ && $port -le 65500 ]] || die "--port takes a number from 1000 to 65500"
[[ -r $contract ]] || die "cannot read the contract $contract"
if uses sealmq || uses bare || uses acl; then
	command -v curl >/dev/null || die "curl is not installed: run apt-get install curl"
fi
if uses mosquitto; then
	mosquitto=$(PATH=$PATH:/usr/sbin command -v mosquitto) ||
		die "Mosquitto is not installed: run apt-get install mosquitto, or leave it out of --systems"
fi
# Otherwise the load could go to someone else's broker.
for used in $(seq "$port" $((port + 3))); do
	! (: <>"/dev/tcp/127.0.0.1/$used") 2>/dev/null || die "port $used is in use: choose others with --port"
done
ulimit -n "$(ulimit -Hn)" 2>/dev/null || true # 10000x1 needs a file for each connection

work=$(mktemp -d "${TMPDIR:-/tmp}/sealmq-compare.XXXXXX")
trap clean_up EXIT
trap 'exit 130' INT TERM
if [[ -z $sealmq ]]; then
	echo "building sealmq" >&2
	sealmq=$work/sealmq
	go build -C "$ROOT" -o "$sealmq" ./cmd/sealmq
fi
if uses nats; then
	echo "installing NATS $NATS_VERSION" >&2
	GOBIN=$work go install github.com/nats-io/nats-server/v2@$NATS_VERSION
fi

for workload in ${workloads//,/ }; do
	for system in ${systems//,/ }; do
		measure "$workload" "$system"
	done
done
echo
echo "$duration each, on $(getconf _NPROCESSORS_ONLN) cores shared by the servers and the load"
print_table
exit $status
