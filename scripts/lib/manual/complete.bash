# shellcheck shell=bash
# bash completion for bpfprof. The tables at the end are made from its --help.

_bpfprof_reply() { # COMPGEN_ARGUMENT...
	[[ $1 == -W ]] || compopt -o filenames 2>/dev/null
	mapfile -t COMPREPLY < <(compgen "$@")
}

_bpfprof() {
	local now=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]}
	local command=bpfprof takes i pids

	for ((i = 1; i < COMP_CWORD; i++)); do
		if [[ ${COMP_WORDS[i]} == -- ]]; then
			if ((i + 1 == COMP_CWORD)); then takes=-c; else takes=-f; fi
			_bpfprof_reply "$takes" -- "$now"
			return
		fi
		_bpfprof_offers "$command ${COMP_WORDS[i]}" >/dev/null && command+=" ${COMP_WORDS[i]}"
	done
	# bash makes three words of --option=value.
	[[ $now != = ]] || now=
	[[ $before != = ]] || before=${COMP_WORDS[COMP_CWORD - 2]}
	takes=$(_bpfprof_takes "$command $before")
	case $takes in
	file) _bpfprof_reply -f -- "$now" ;;
	directory) _bpfprof_reply -d -- "$now" ;;
	pid) pids=(/proc/[0-9]*) && _bpfprof_reply -W "${pids[*]#/proc/}" -- "$now" ;;
	words*) _bpfprof_reply -W "${takes#words }" -- "$now" ;;
	other) COMPREPLY=() ;;
	*) _bpfprof_reply -W "$(_bpfprof_offers "$command")" -- "$now" ;;
	esac
}
