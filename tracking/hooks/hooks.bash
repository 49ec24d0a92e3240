# Hooks for bash. They must survive set -e, -u and -x, and leave $? alone.
case :${HISTCONTROL-}: in
*:ignorespace:* | *:ignoreboth:*) ;;
*)
	HISTCONTROL=${HISTCONTROL:+$HISTCONTROL:}ignorespace
	# The line that loaded this file was remembered.
	[[ $__tm_nonce == 0 || $(builtin history 1) != *__tm_base=* ]] || builtin history -d -1 2>/dev/null || :
	;;
esac

# Before 5.1 PROMPT_COMMAND is one string that any assignment would replace.
if ((BASH_VERSINFO[0] * 100 + BASH_VERSINFO[1] < 501)) || ! [[ -o emacs || -o vi ]]; then
	. "$__tm_hooks/hooks.sh"
	return
fi

__tm_key=${__tm_base##*/} __tm_n=0 __tm_id= __tm_status= __tm_busy= __tm_told= __tm_bang= __tm_hooked= __tm_pwd= __tm_place=
__tm_live=$__tm_key __tm_first='{ __tm_end && :; } 2>/dev/null'

# What follows a prompt's marker ends any escape sequence that the command left
# open, in which tmux would draw nothing.
__tm_mark() {
	[[ $__tm_pwd == "${PWD-}" ]] || __tm_moved
	builtin printf '\033]7770;%s\007%s' "$__tm_key;$1;bash.$$.$__tm_nonce;$__tm_n;$__tm_id;$__tm_status;$__tm_place" "${2-}" >/dev/tty
}

# Substitution is slow, so it is done once for each directory.
__tm_moved() { __tm_pwd=${PWD-} && __tm_place=${__tm_pwd//[[:cntrl:]]/?}; }

# Tells launch.sh whether an exit now would be a tracked command's doing.
__tm_state() { builtin printf '%s\n%s\n' "$1" "${PWD-}" 1<>"$__tm_base.state" || :; }

__tm_report() {
	[[ -z $__tm_busy ]] || __tm_status=$1
	[[ -t 1 ]] || __tm_mark astray || :
	((++__tm_n))
	__tm_mark prompt $'\e\\' || :
	[[ -z $__tm_busy ]] || __tm_state idle
	[[ -z $__tm_bang ]] || set -H
	__tm_busy= __tm_bang=
}

# Runs before the user's PROMPT_COMMAND, whose output is not the command's. If
# something has got in front, $? is no longer the command's either.
__tm_end() {
	local status=$?
	if [[ -z $__tm_told && ${PROMPT_COMMAND-} == "$__tm_first"* ]]; then
		__tm_report $status
		__tm_told=1
	fi
	return $status
}

# Runs after it, in an element of its own, where bash restores $?.
__tm_done() {
	local status=$?
	[[ -n $__tm_told ]] || __tm_report $status
	__tm_told=
	if [[ -o emacs || -o vi ]]; then __tm_hook; else __tm_retire; fi
	return $status
} 2>/dev/null

# With no line editor to press a key in, commands have to be typed.
__tm_retire() {
	unset __tm_live 'PROMPT_COMMAND[7770]'
	__tm_end() { return; }
	. "$__tm_hooks/hooks.sh"
}

# Puts back whatever an assignment to a prompt variable took away.
__tm_hook() {
	[[ ${PROMPT_COMMAND[*]-}${PS0-}${PS1-}${PS2-}${BASHOPTS-} == "$__tm_hooked" ]] || __tm_rehook
}

__tm_rehook() {
	local theirs=${PROMPT_COMMAND-}
	local open='\e]7770;${__tm_live-};' close=';bash.$$.${__tm_nonce-};${__tm_n-};${__tm_busy-};;\a'
	builtin shopt -s promptvars
	[[ $theirs == "$__tm_first"* ]] || PROMPT_COMMAND[0]=$__tm_first$'\n'${theirs//"$__tm_first"/:}
	PROMPT_COMMAND[7770]='{ __tm_done && :; } 2>/dev/null'
	[[ ${PS0-} == *"${open}start$close"* ]] || PS0=${PS0-}${open}start$close
	[[ ${PS1-} == *"${open}ready$close"* ]] || PS1=\\[${open}ready$close\\]${PS1-}
	[[ ${PS2-} == *"${open}more$close"* ]] || PS2=\\[${open}more$close\\]${PS2-}
	__tm_hooked=${PROMPT_COMMAND[*]}$PS0$PS1$PS2${BASHOPTS-}
}

# Replaces the line being edited with the command that waits in the file.
__tm_take() {
	local id= line=
	{ IFS= builtin read -r id && IFS= builtin read -r -d '' line; } <"$__tm_base.cmd" || :
	READLINE_LINE= __tm_told=
	__tm_hook
	if [[ -z $id || $id == "$__tm_id" ]]; then
		__tm_mark woke || :
		return 0
	fi
	READLINE_LINE=$line READLINE_POINT=${#line} __tm_id=$id __tm_busy=$id __tm_status=
	if [[ $- == *H* && $line == *[\!^]* ]]; then
		set +H
		__tm_bang=1
	fi
	__tm_state busy
	__tm_mark accept || :
}

__tm_exit() {
	__tm_status=$?
	[[ -n $__tm_busy ]] || return 0
	__tm_state busy
	((++__tm_n))
	if __tm_mark exit && [[ ${__tm_root-} == "$$" ]]; then
		builtin history -a || :
		exec /bin/sh "$__tm_hooks/launch.sh" again "$__tm_base" "$BASH" 0<>/dev/tty 1>&0 2>&0
	fi
} 2>/dev/null

[[ -n $(trap -p EXIT) ]] || trap '{ __tm_exit; } 2>/dev/null' EXIT
for __tm_map in emacs vi-insert vi-command; do
	builtin bind -m $__tm_map -x '"\e[7771~": { __tm_take; } 2>/dev/null'
	builtin bind -m $__tm_map '"\e[7772~": accept-line'
	builtin bind -m $__tm_map '"\e[24;8~": "\e[7771~\e[7772~"'
done
unset __tm_map
__tm_hook
