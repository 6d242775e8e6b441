# shellcheck shell=bash
# shellcheck disable=SC2034 # the variables set here are for the tests
#
# For the tests of the agent. Load it after common, and after pmu or container.

JQ_LIBRARY=agent
STALL=$WORKLOADS/agent/stall
STATIC=$WORKLOADS/../../bpfprof-static
DEPLOY=$REPO/deploy

# Sets PORT and URL from the agent's stderr.
find_port() {
	[[ $(<"$ERR") =~ Listening\ on\ http://[^[:space:]]*:([0-9]+) ]] || return
	export PORT=${BASH_REMATCH[1]} URL=http://127.0.0.1:${BASH_REMATCH[1]}
}

# Without a ceiling, so that a busy machine cannot cost a test its stacks.
agent_start() { # ARGUMENT...
	trace_start agent --listen 127.0.0.1:0 --max-overhead 100 "$@" && find_port
}

# Sends TEXT to the agent. Sets STATUS, and leaves the answer's body in the file $BODY.
# Not every guest has curl.
send_raw() { # TEXT
	local socket line
	BODY=${BATS_TEST_TMPDIR:-$BATS_FILE_TMPDIR}/body
	exec {socket}<>"/dev/tcp/127.0.0.1/$PORT"
	(printf '%s' "$1" >&"$socket") 2>/dev/null || true # it may be refused half way
	read -r -t "$PATIENCE" -u "$socket" _ STATUS _ || STATUS=none
	while read -r -u "$socket" line && [[ $line != $'\r' ]]; do :; done
	cat <&"$socket" >"$BODY" 2>/dev/null || true
	exec {socket}>&-
}

# Sends the token in TOKEN, if that is set. It waits for fresh metrics, however slow the machine.
request() { # PATH
	local timeout=$'X-Prometheus-Scrape-Timeout-Seconds: 3600\r\n'
	send_raw "GET $1 HTTP/1.0"$'\r\n'"$timeout${TOKEN:+Authorization: Bearer $TOKEN$'\r\n'}"$'\r\n'
}

assert_answer() { # STATUS [PART]
	[[ $STATUS == "$1" && $(head -c 2000 "$BODY" | tr -d '\0') == *"${2-}"* ]] ||
		fail "expected $1 with '${2-}'" "got $STATUS: $(head -c 500 "$BODY")"
}

fetch() { request "$1" && assert_answer 200; }

# FILTER sees the lines of /metrics, as a list; see agent.jq.
assert_scraped() { # FILTER [JQ_OPTION...]
	assert_jq "$BODY" "split(\"\\n\") | ($1)" --raw-input --slurp "${@:2}"
}

assert_metrics() { fetch /metrics && assert_scraped "$@"; }
metrics_say() { assert_metrics "$@" 2>/dev/null; }

# A list in the DaemonSet that is written as JSON.
daemonset_list() { # KEY
	sed -n "s/^ *$1: \(\[.*\]\)$/\1/p" "$DEPLOY/daemonset.yml"
}

# Starts a receiver of pushes, and sets RECEIVER to its URL. It writes to ./requests and ./bodies/.
receive() { # ANSWER...
	mkdir -p bodies
	background python3 "$REPO/tests/workloads/agent/receiver.py" bodies "$@" >requests 2>receiver.log
	wait_for_line receiver.log port "$!"
	RECEIVER=http://127.0.0.1:$(sed -n 's/^port //p' receiver.log)
	[[ $1 != --tls ]] || RECEIVER=${RECEIVER/http/https}
}

# Writes a simulated host's history into ./history, up to a round time a few minutes ago. Sets FROM
# and TO to its ends, and puts the sums of its steps in TRUTH.
simulate() { # ROWS SECONDS
	TO=$((EPOCHSECONDS / 300 * 300 - 300))
	FROM=$((TO - $2))
	"$WORKLOADS/agent/replay" history "$1" "$FROM" "$2" 10 >"$TRUTH"
}
