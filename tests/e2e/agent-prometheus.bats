#!/usr/bin/env bats
# runs-on: host
# shellcheck disable=SC2016,SC2034 # jq's variables, and those of the helpers
#
# The agent with the programs that read it: Prometheus, promtool and pprof.

load ../lib/common
load ../lib/agent

export no_proxy=127.0.0.1

query() { # EXPRESSION
	curl -sS --fail-with-body --data-urlencode "query=$1" "$PROMETHEUS/api/v1/query" >"$OUT"
}

has_result() { query "$1" 2>/dev/null && grep -q '"value"' "$OUT"; }
await_scrape() { wait_until has_result "timestamp(bpfprof_cpus) > $EPOCHREALTIME"; }

prometheus_start() {
	local log=$RUN.prometheus
	cat >"$RUN.yml" <<-END
		rule_files: [$(realpath "$DEPLOY/alerts.yml")]
		scrape_configs:
		  - job_name: bpfprof
		    scrape_interval: 1s
		    static_configs: [{targets: ["127.0.0.1:$PORT"]}]
	END
	background prometheus --config.file "$RUN.yml" --storage.tsdb.path "$RUN.tsdb" \
		--web.listen-address 127.0.0.1:0 2>"$log"
	wait_until grep -q 'msg="Listening on"' "$log"
	PROMETHEUS=http://$(sed -n 's/.*msg="Listening on" address=//p' "$log")
	export PROMETHEUS
}

setup_file() {
	use_run scraped
	workload_start "$STALL" naps
	agent_start -p "$WORKLOAD_PID"
	prometheus_start
	await_scrape
	workload_run
	await_scrape
}

setup() { use_run scraped; }

pprof() { PPROF_TMPDIR=$BATS_TEST_TMPDIR go tool pprof -top -cum -unit ms "$@" 2>&1; }

# The cumulative milliseconds of FUNCTION in pprof's table.
time_in() { awk -v name="$1" '$6 == name { printf "%d", $4 }' <<<"$2"; }

@test "a query returns the workload's blocked time, in all and for its cgroup" {
	local name
	for name in blocked cgroup_blocked; do
		query "sum(bpfprof_${name}_seconds_total{kind='sleep'})"
		assert_jq "$OUT" '.data.result[0].value[1] | tonumber | within($truth[0].blocked_ns / 1e9; 5)'
	done
	query 'sum(resets(bpfprof_blocked_seconds_total[1h])) + sum(resets(bpfprof_losses_total[1h]))'
	assert_jq "$OUT" '.data.result[0].value[1] | equals("0")'
}

@test "promtool passes the metrics, the rules and their tests" {
	fetch /metrics
	promtool check metrics <"$BODY"
	promtool check rules "$DEPLOY/alerts.yml"
	promtool test rules "$DEPLOY/alerts_test.yml"
	diff <(sed -n 's/.*- alert: //p' "$DEPLOY/alerts.yml" | sort) \
		<(sed -n 's/^ *alertname: //p' "$DEPLOY/alerts_test.yml" | sort)
}

@test "Prometheus runs every query of the dashboard, and the manual lists every metric" {
	local expression name count=0
	while read -r expression; do
		expression=${expression//'$__rate_interval'/1m}
		query "${expression//'$instance'/.*}" || fail "$expression" "$(<"$OUT")"
		((++count))
	done < <(jq -r '.panels[].targets[].expr' "$DEPLOY/dashboard.json")
	((count > 10))
	fetch /metrics
	while read -r name; do
		grep -q "\`$name\`" "$REPO/docs/agent.md" || fail "docs/agent.md lacks $name"
	done < <(sed -n 's/^# TYPE bpfprof_\([a-z_]*\) .*/\1/p' "$BODY")
}

@test "the page has the naps, long after them" {
	fetch /
	assert_contains "$(<"$BODY")" '<html'
	fetch '/?format=json'
	assert_jq "$BODY" '.rows | map(select(any(.user_stack[]; . == "stall_nap")))
		| total(.blocked_ns) | within($truth[0].blocked_ns; 5)'
}

@test "go tool pprof fetches both profiles by URL" {
	local table start
	use_run
	background "$STALL" shifts
	agent_start -p "$!" --collect waits
	table=$(pprof "$URL/debug/pprof/offwake?seconds=1")
	(($(time_in stall_nap "$table") > 0)) || fail "$table"
	table=$(pprof -seconds 2 "$URL/debug/pprof/wall")
	(($(time_in stall_nap "$table") > 0 && $(time_in stall_compute "$table") > 0)) || fail "$table"

	# The program's mapping has its build id, and its frames have offsets that addr2line agrees with.
	fetch '/debug/pprof/offwake?seconds=1'
	table=$(go tool pprof -symbolize=none -raw "$BODY")
	assert_matches "$table" "Mappings.1: (0x[0-9a-f]+)/[^ ]* [^ ]*/stall $(readelf -n "$STALL" | sed -n 's/.*Build ID: //p')"
	start=${BASH_REMATCH[1]}
	assert_matches "$table" "(0x[0-9a-f]+) M=1 stall_nap"
	assert_contains "$(addr2line -fie "$STALL" "$(printf %x $((BASH_REMATCH[1] - start)))")" stall_nap

	# One thread's time adds up to the length of the profile.
	fetch '/debug/pprof/wall?seconds=2&format=json'
	assert_jq "$BODY" '(.duration_ns | at_least(2e9)),
		(.duration_ns as $length | .rows | total(.ns) | within($length; 10))'
	assert_contains "$(pprof "$URL/debug/pprof/wall?seconds=never")" "invalid seconds 'never'"
}
