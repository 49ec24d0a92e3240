# Hooks for any POSIX shell, to which commands are typed inside a wrapper.
# With no directory in __tm_base it cannot see our files.
__tm_key=${__tm_base##*/} __tm_n=0 __tm_id= __tm_status= __tm_more=
__tm_esc=$(\printf '\033') __tm_bell=$(\printf '\007') __tm_shell=sh.$$.$__tm_nonce
[ "$__tm_key" != "$__tm_base" ] || __tm_shell=sh-far.$$.$__tm_nonce

__tm_mark() {
	__tm_n=$((__tm_n + 1))
	\printf '\033]7770;%s;%s;%s;%s;%s;%s;%s\007%s' "$__tm_key" "$1" "$__tm_shell" \
		"$__tm_n" "$__tm_id" "$__tm_status" "${PWD-}" "${2-}" >/dev/tty
}

# Tells launch.sh whether an exit now would be a tracked command's doing.
__tm_state() {
	[ "$__tm_key" = "$__tm_base" ] || \printf '%s\n%s\n' "$1" "${PWD-}" 1<>"$__tm_base.state" || :
}

# Starts a command: __tm ID TEXT.
__tm() {
	set -- $? "$1" "$__tm_more$2"
	case $3 in
	*\\*) __tm_text=$(\printf %b "$3") ;;
	*) __tm_text=$3 ;;
	esac
	__tm_id=$2 __tm_status= __tm_more=
	__tm_state busy
	__tm_mark start
	return "$1"
}

__tm_done() {
	__tm_status=$? __tm_text=
	[ -t 1 ] || __tm_mark astray
	__tm_mark prompt "$__tm_esc\\"
	__tm_state idle
	__tm_hook
	return "$__tm_status"
}

# Ctrl-C and syntax errors skip __tm_done, so the prompt reports too.
__tm_hook() {
	set -- '${__tm_key+$__tm_esc]7770;$__tm_key;idle;$__tm_shell;$((__tm_n += 1));$__tm_id;${__tm_status:-$?};${PWD-}$__tm_bell}' \
		'${__tm_key+$__tm_esc]7770;$__tm_key;more;$__tm_shell;$__tm_n;;;$__tm_bell}'
	if [ -n "${ZSH_VERSION-}" ]; then
		setopt prompt_subst
		set -- "%{$1%}" "%{$2%}"
	elif [ -n "${BASH_VERSION-}${BB_ASH_VERSION-}" ]; then
		set -- "\\[$1\\]" "\\[$2\\]"
	fi
	# A prompt framework assigns PS1 each time, so come back after it.
	if [ -n "${BASH_VERSION-}" ]; then
		case ${PROMPT_COMMAND-} in *__tm_hook*) ;; *) PROMPT_COMMAND="${PROMPT_COMMAND-}
{ __tm_hook; } 2>&-" ;; esac
	elif [ -n "${ZSH_VERSION-}" ]; then
		eval 'precmd_functions=(${precmd_functions:#__tm_hook} __tm_hook)'
	fi
	case ${PS1-} in *"$1"*) ;; *) PS1=$1${PS1-} ;; esac
	case ${PS2-} in *"$2"*) ;; *) PS2=$2${PS2-} ;; esac
}

__tm_exit() {
	set -- $? ${BASH_VERSION:+exit} quit
	[ -n "$__tm_id" ] && [ -z "$__tm_status" ] || return 0
	__tm_status=$1
	__tm_state busy
	if __tm_mark "$2" && [ "${__tm_root-}" = $$ ]; then
		exec /bin/sh "$__tm_hooks/launch.sh" again "$__tm_base" "${0#-}" 0<>/dev/tty 1>&0 2>&0
	fi
}

trap '{ __tm_exit; } 2>/dev/null' EXIT
__tm_hook
