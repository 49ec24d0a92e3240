# Hooks for bash. They leave $? alone.
case :${HISTCONTROL-}: in
*:ignorespace:* | *:ignoreboth:*) ;;
*)
	HISTCONTROL=${HISTCONTROL:+$HISTCONTROL:}ignorespace
	# The line that loaded this file is in the history.
	[[ $__tm_nonce == 0 || $(\builtin history 1) != *__tm_base=* ]] || \builtin history -d -1 2>&- || \:
	;;
esac
\builtin enable printf read test return

# Before 5.1 PROMPT_COMMAND is one string that any assignment would replace.
if ((BASH_VERSINFO[0] * 100 + BASH_VERSINFO[1] < 501)) || ! [[ -o emacs || -o vi ]]; then
	\builtin . "$__tm_hooks/hooks.sh"
	\builtin return
fi

__tm_family=bash
\builtin . "$__tm_hooks/common.sh"
__tm_reported= __tm_bang= __tm_prompts= __tm_live=$__tm_key
# Standard output is closed, because a DEBUG trap runs before the hook does.
__tm_first='{ __tm_end && \:; } 9>&1 >&- 2>&-'

# usage: __tm_report STATUS STDOUT
__tm_report() {
	[[ -z $__tm_busy ]] || __tm_status=$1
	[[ -t $2 ]] || __tm_mark astray ''
	[[ $- != *v* ]] || __tm_mark verbose ''
	((++__tm_n))
	# The suffix ends an escape sequence that the command left open.
	__tm_mark prompt "$__tm_id" $'\e\\'
	[[ -z $__tm_busy ]] || __tm_state idle
	[[ -z $__tm_bang ]] || \builtin set -H
	__tm_busy= __tm_bang=
}

# Runs before the user's PROMPT_COMMAND, whose output is not the command's. If
# something was put in front of it, $? is no longer the command's.
__tm_end() {
	__tm_code=$?
	if [[ -z $__tm_reported && ${PROMPT_COMMAND-} == "$__tm_first"* ]]; then
		__tm_report "$__tm_code" 9
		__tm_reported=1
	fi
	\builtin return "$__tm_code"
}

# Runs after it, in an element of its own, where bash restores $?.
__tm_done() {
	__tm_code=$?
	[[ -n $__tm_reported ]] || __tm_report "$__tm_code" 1
	__tm_reported=
	if [[ -o emacs || -o vi ]]; then __tm_hook; else __tm_switch_to_typed; fi
	\builtin return "$__tm_code"
} 2>&-

# With no line editor there are no key bindings, so commands have to be typed.
__tm_switch_to_typed() {
	\builtin unset __tm_live 'PROMPT_COMMAND[7770]'
	__tm_end() { \builtin return; }
	\builtin . "$__tm_hooks/hooks.sh"
}

# Restores whatever an assignment to a prompt variable removed.
__tm_hook() {
	[[ ${PROMPT_COMMAND[*]-}${PS0-}${PS1-}${PS2-}${BASHOPTS-} == "$__tm_prompts" ]] || __tm_rehook
}

__tm_rehook() {
	__tm_open='\e]7770;${__tm_live-};' __tm_close=';${__tm_shell-};${__tm_n-};${__tm_busy-};$?;\a' __tm_theirs=${PROMPT_COMMAND-}
	\builtin shopt -s promptvars
	[[ $__tm_theirs == "$__tm_first"* ]] || PROMPT_COMMAND[0]=$__tm_first$'\n'${__tm_theirs//"$__tm_first"/:}
	[[ ${PROMPT_COMMAND[7770]-} == *__tm_done* ]] || PROMPT_COMMAND[7770]='{ __tm_done && \:; } 2>&-'
	[[ ${PS0-} == *"${__tm_open}start$__tm_close"* ]] || PS0=${PS0-}${__tm_open}start$__tm_close
	[[ ${PS1-} == *"${__tm_open}ready$__tm_close"* ]] || PS1=\\[${__tm_open}ready$__tm_close\\]${PS1-}
	[[ ${PS2-} == *"${__tm_open}more$__tm_close"* ]] || PS2=\\[${__tm_open}more$__tm_close\\]${PS2-}
	__tm_prompts=${PROMPT_COMMAND[*]}$PS0$PS1$PS2${BASHOPTS-}
}

# Replaces the line being edited with the command in the request file.
__tm_take() {
	READLINE_LINE= __tm_reported=
	__tm_hook
	if ! __tm_fetch; then
		__tm_mark woke ''
		\builtin return 0
	fi
	READLINE_LINE=$__tm_line READLINE_POINT=${#__tm_line}
	if [[ $- == *H* && $__tm_line == *[\!^]* ]]; then
		\builtin set +H
		__tm_bang=1
	fi
}

__tm_exit() {
	__tm_status=$?
	[[ -n $__tm_busy ]] || \builtin return 0
	[[ ${__tm_root-} != "$$" ]] || \builtin history -a || \:
	__tm_quit "$BASH"
}

case $(\builtin trap -p EXIT) in '' | *__tm_exit*) \builtin trap '{ __tm_exit; } 2>&-' EXIT ;; esac
for __tm_map in emacs vi-insert vi-command; do
	\builtin bind -m "$__tm_map" -x '"\e[7771~": { __tm_take; } >&- 2>&-'
	\builtin bind -m "$__tm_map" '"\e[7772~": accept-line'
	\builtin bind -m "$__tm_map" '"\e[24;8~": "\e[7771~\e[7772~"'
done
__tm_hook
