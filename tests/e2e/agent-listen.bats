#!/usr/bin/env bats
# runs-on: host
# shellcheck disable=SC2034 # the variables of the helpers
#
# Listening on every address, in a network namespace that has only loopback.

load ../lib/common
load ../lib/agent

listen_apart() { # ADDRESS [VARIABLE=VALUE...]
	use_run
	background sleep infinity
	TRACE_PREFIX=(unshare --net sh -c 'ip link set lo up && exec "$@"' - env "${@:2}")
	trace_start agent --listen "$1" --no-auth --collect kwork -p "$!"
	find_port
}

health_at() { # HOST
	nsenter --target "$TRACER_PID" --net curl --noproxy '*' -s "http://$1:$PORT/healthz"
}

@test "a port alone is served on IPv4 and on IPv6" {
	[[ -e /proc/net/if_inet6 ]] || skip "the kernel has no IPv6"
	listen_apart :0
	assert_equal "$(health_at 127.0.0.1) $(health_at '[::1]')" 'ok ok'
}

@test "and on IPv4 where the kernel has no IPv6" {
	listen_apart :0 LD_PRELOAD="$WORKLOADS/loader/failing.so" FAILING=ipv6
	assert_contains "$(<"$ERR")" 'Listening on http://0.0.0.0:'
	assert_equal "$(health_at 127.0.0.1)" ok
}
