#!/usr/bin/env bats
# runs-on: host
#
# The manifests, as a real API server judges them. It runs in a network of its own, with no node.

load ../lib/common
load ../lib/agent

KUBE=${XDG_DATA_HOME:-$HOME/.local/share}/bpfprof/kubernetes/bin

setup() {
	[[ -x $KUBE/kube-apiserver ]] ||
		skip "no kube-apiserver; scripts/setup test installs one if micromamba is there"
	cd "$BATS_TEST_TMPDIR" || return
	background unshare --net sh -c 'ip link set lo up && echo up && exec sleep 600' >network.log
	wait_for_line network.log up $!
	INSIDE=(nsenter --net --target $!)
	openssl genrsa -out accounts.key 2>/dev/null
	echo 'token,admin,1,system:masters' >tokens
	background "${INSIDE[@]}" "$KUBE/etcd" --data-dir etcd 2>etcd.log
	background "${INSIDE[@]}" "$KUBE/kube-apiserver" --etcd-servers http://127.0.0.1:2379 \
		--bind-address 127.0.0.1 --advertise-address 192.0.2.1 --endpoint-reconciler-type none \
		--cert-dir certificates --token-auth-file tokens --service-account-issuer test \
		--service-account-key-file accounts.key --service-account-signing-key-file accounts.key 2>server.log
	wait_until kubectl get --raw /readyz &>/dev/null || fail "$(tail server.log)"
}

kubectl() { HOME=$PWD "${INSIDE[@]}" "$KUBE/kubectl" --server https://127.0.0.1:6443 --token token \
	--insecure-skip-tls-verify "$@"; }

@test "the API server takes the DaemonSet and admits its pod, and refuses a misspelt one" {
	kubectl apply --validate=strict --warnings-as-errors -f "$DEPLOY/daemonset.yml"
	kubectl -n bpfprof create serviceaccount default
	kubectl -n bpfprof get daemonset bpfprof -o json |
		jq '.spec.template + {apiVersion: "v1", kind: "Pod"} | .metadata.name = "agent"' |
		kubectl -n bpfprof create --warnings-as-errors -f -
	run ! kubectl apply --validate=strict -f <(sed 's/name: history$/name: History/' "$DEPLOY/daemonset.yml")
	assert_contains "$output" 'Invalid value: "History"'
}
