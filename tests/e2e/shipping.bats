#!/usr/bin/env bats
# runs-on: host
# shellcheck disable=SC2016,SC2034 # jq's variables, and those of the helpers
#
# What `make install` and `make deb` deliver, and the files of deploy/.

load ../lib/common
load ../lib/agent

make_in() { env -u MAKEFLAGS make --silent -j"$(nproc)" -C "$@" say=; }

# dpkg installs into a root of its own, but judges dependencies by this machine's packages.
setup_file() {
	local version
	export ROOT=$BATS_FILE_TMPDIR/root
	version=$("$BPFPROF" --version)
	make_in "$REPO" deb
	install -D -t "$ROOT/var/lib/dpkg" /var/lib/dpkg/status
	PATH=$PATH:/usr/sbin:/sbin dpkg --root "$ROOT" --log /dev/null --no-triggers \
		-i "$REPO/build/bpfprof_${version#* }_$(dpkg --print-architecture).deb" 2>"$ROOT.log" ||
		fail "$(tail "$ROOT.log")"
}

assert_traces() { # BINARY
	use_run
	(cd / && "$1" offwake --format json -o "$OUT" -- sleep 0.2 2>"$ERR")
	assert_jq "$OUT" '.rows | some(.complete and any(.user_stack[]; . == "clock_nanosleep"))'
	assert_matches "$("$1" --version)" '^bpfprof [0-9]+\.[0-9]+\.[0-9]+$'
}

# Prints each command as its words, such as "spe record".
all_commands() { # [WORD]
	local name
	while read -r name; do
		if "$BPFPROF" "$@" "$name" --help | grep -q -e '--verbose'; then
			echo "${*:+$* }$name"
		else
			all_commands "$name"
		fi
	done < <("$BPFPROF" "$@" --help | awk '/^  [a-z]/ { print $1 }')
}

bash_offers() { # WORD...
	COMP_WORDS=(bpfprof "$@") COMP_CWORD=$#
	_bpfprof || true
	echo " ${COMPREPLY[*]} "
}

zsh_completes() {
	zsh -f "$REPO/tests/workloads/agent/complete.zsh" "$ROOT/usr/share/zsh/vendor-completions" "$1"
}

@test "installed from the .deb, it traces outside the checkout" {
	assert_traces "$ROOT/usr/bin/bpfprof"
	assert_contains "$(dpkg-query --root "$ROOT" -W -f '${Status} ${Depends}' bpfprof)" \
		'install ok installed libbpf1'
}

@test "installed from a clone, it traces outside the checkout, and uninstalls" {
	local clone=$BATS_TEST_TMPDIR/clone stage=$BATS_TEST_TMPDIR/stage
	[[ -e $REPO/.git ]] || skip "not a git checkout"
	git -c safe.directory='*' clone --quiet --depth 1 "file://$(realpath "$REPO")" "$clone"
	# Unoptimised, as that takes a third of the time to compile.
	make_in "$clone" install CFLAGS=-O0 DESTDIR="$stage" PREFIX=/opt/b
	mv "$clone" "$clone.moved"
	assert_traces "$stage/opt/b/bin/bpfprof"
	grep -q '^ExecStart=/opt/b/bin/bpfprof ' "$stage/opt/b/lib/systemd/system/bpfprof.service"
	make_in "$clone.moved" uninstall DESTDIR="$stage" PREFIX=/opt/b
	assert_equal "$(find "$stage" ! -type d)" ''
}

@test "every option of every command is in its man page and both completions" {
	local words page offers option commands
	# shellcheck source=/dev/null
	source "$ROOT/usr/share/bash-completion/completions/bpfprof"
	commands=$(all_commands)
	assert_contains "$commands" 'spe record'
	while read -ra words; do
		page=$(IFS=- && zcat "$ROOT/usr/share/man/man1/bpfprof-${words[*]}.1.gz")
		assert_equal "$(groff -man -ww -z 2>&1 <<<"$page")" ''
		offers=$(bash_offers "${words[@]}" --)
		while read -r option; do
			assert_contains "$page" "\\fB${option//-/\\-}\\fR"
			assert_contains "$offers" " $option "
			grep -q -e "'\*${option}[=[]" "$ROOT/usr/share/zsh/vendor-completions/_bpfprof"
		done < <("$BPFPROF" "${words[@]}" --help | grep -oP '^  (-., |    )\K--[a-z0-9-]+')
	done <<<"$commands"
}

@test "bash and zsh complete commands, options and values" {
	# shellcheck source=/dev/null
	source "$ROOT/usr/share/bash-completion/completions/bpfprof"
	assert_equal "$(bash_offers off)" ' offwake '
	assert_equal "$(bash_offers spe d)" ' dump '
	assert_equal "$(bash_offers kwork lat)" ' latency '
	assert_equal "$(bash_offers offwake --format = fol)" ' folded '
	assert_equal "$(bash_offers agent --token-file /etc/passw | cut -d ' ' -f 2 | cut -c -11)" /etc/passwd
	assert_contains "$(bash_offers offwake -- slee)" ' sleep '

	assert_equal "$(zsh_completes 'bpfprof off')" 'bpfprof offwake'
	assert_equal "$(zsh_completes 'bpfprof spe record --dry')" 'bpfprof spe record --dry-run'
	assert_equal "$(zsh_completes 'bpfprof agent --collect thr')" 'bpfprof agent --collect throttle'
}

@test "systemd accepts the unit, and rates it as hardened" {
	local unit=$BATS_TEST_TMPDIR/bpfprof.service
	sed "s|=/usr/bin/|=$ROOT/usr/bin/|" "$ROOT/lib/systemd/system/bpfprof.service" >"$unit"
	assert_equal "$(systemd-analyze verify --man=no "$unit" 2>&1 | grep bpfprof)" ''
	systemd-analyze security --offline=true --threshold=25 "$unit"
}

@test "the seccomp profile allows the calls that the unit does" {
	calls_of() { # CALL_OR_SET...
		local name
		for name; do
			[[ $name != @* ]] && echo "$name" && continue
			# shellcheck disable=SC2046
			calls_of $(systemd-analyze syscall-filter "$name" | sed '1d; /#/d')
		done
	}
	# shellcheck disable=SC2046
	diff <(calls_of $(sed -n 's/^SystemCallFilter=//p' "$DEPLOY/bpfprof.service") | sort -u) \
		<(jq -r '.syscalls[] | select(.action == "SCMP_ACT_ALLOW").names[]' "$DEPLOY/seccomp.json" | sort)
}

@test "the DaemonSet fits Kubernetes' schema, and grants only two capabilities" {
	local check=(/usr/bin/python3 "$REPO/tests/workloads/agent/manifests.py")
	use_run
	"${check[@]}" "$DEPLOY/daemonset.yml" >"$OUT"
	assert_jq "$OUT" 'select(.kind == "DaemonSet").spec
		| (.selector.matchLabels == .template.metadata.labels),
		  (.template.spec.containers[].securityContext | [.privileged, .capabilities]
			| equals([false, {drop: ["ALL"], add: ["BPF", "PERFMON"]}]))'
	run ! "${check[@]}" <(sed s/hostPID/hostPid/ "$DEPLOY/daemonset.yml")
	assert_contains "$output" 'hostPid is no field'
}
