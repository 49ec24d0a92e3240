# Hooks for zsh. They leave $? alone.
\builtin setopt hist_ignore_space
if [[ ! -o zle ]]; then
	\builtin source "$__tm_hooks/hooks.sh"
	\builtin return
fi

# A global alias can replace any word, so none is expanded while these are defined.
__tm_aliases=${options[aliases]}
\builtin unsetopt aliases
# Under set -x, zsh reports a trace that it cannot write, so stderr is not just closed.
if [[ -z ${__tm_null-} ]]; then
	builtin zmodload -F zsh/system b:sysopen && builtin sysopen -w -o cloexec -u __tm_null /dev/null
fi 2>&-
__tm_family=zsh
builtin source "$__tm_hooks/common.sh"
__tm_options= __tm_histchars= __tm_interrupted=

# Replaces the one in common.sh, since set -r forbids an assignment to IFS.
__tm_read() {
	builtin emulate -L zsh
	local request="$(<"$__tm_base.cmd")"
	local header=${request%%$'\n'*}
	__tm_next=${header% *} __tm_for=${header#* } __tm_line=${${request#*$'\n'}%%$'\0'*}
}

__tm_restore() {
	[[ -z $__tm_options ]] || builtin setopt ${(s: :)__tm_options}
	[[ -z $__tm_histchars ]] || histchars=$__tm_histchars
	__tm_options= __tm_histchars=
}

__tm_done() {
	local code=$?
	[[ -z $__tm_busy ]] || __tm_status=${__tm_interrupted:-$code}
	[[ -t 1 ]] || __tm_mark astray ''
	((++__tm_n))
	# The suffix ends an escape sequence that the command left open.
	__tm_mark prompt "$__tm_id" $'\e\\'
	[[ -z $__tm_busy ]] || __tm_state idle
	__tm_busy=
	__tm_restore
	__tm_hook
	builtin setopt zle
	[[ ${functions[TRAPINT]-} != *__tm_* ]] || builtin unfunction TRAPINT
	# zsh prints this mark after each command, before it runs any hook.
	local theirs=${PROMPT_EOL_MARK-%B%S%#%s%b}
	PROMPT_EOL_MARK=$'%{\e]7770;'"$__tm_key;end;$__tm_shell;$__tm_n;;%?;"$'\a%}'${theirs#*$'\a%}'}
	builtin return $code
} 2>&${__tm_null--}

# zsh ignores a redirection on the definition of a function that it calls itself.
__tm_precmd() { { __tm_done || :; } 2>&${__tm_null--}; }

__tm_preexec() { {
	__tm_restore
	# An interrupted loop of builtins leaves the status of the last of them.
	if [[ -n $__tm_busy && -z ${functions[TRAPINT]-} ]]; then
		TRAPINT() { __tm_interrupted=130 && builtin return 130; }
	fi
	__tm_mark start "$__tm_busy"
} 2>&${__tm_null--}; }

__tm_editing() { {
	case $CONTEXT in
	start) __tm_mark ready '' ;;
	cont) __tm_mark more '' ;;
	esac
} 2>&${__tm_null--}; }

# Keeps our hooks last, whatever was assigned to the lists.
__tm_hook() {
	[[ ${precmd_functions[-1]-}${preexec_functions[-1]-} != __tm_precmd__tm_preexec ]] || builtin return 0
	builtin emulate -L zsh
	precmd_functions=(${precmd_functions:#__tm_precmd} __tm_precmd)
	preexec_functions=(${preexec_functions:#__tm_preexec} __tm_preexec)
}

# Replaces the line being edited with the command in the request file.
__tm_take() { {
	BUFFER= POSTDISPLAY=
	__tm_hook
	if __tm_fetch; then
		BUFFER=$__tm_line __tm_interrupted=
		# Parse it as a script: "!" is text, "#" starts a comment, and spelling is not corrected.
		__tm_histchars=$histchars histchars=$'\1\2#'
		if [[ -o correct ]]; then __tm_options+=' correct'; fi
		if [[ -o correct_all ]]; then __tm_options+=' correct_all'; fi
		if [[ ! -o interactive_comments ]]; then __tm_options+=' no_interactive_comments'; fi
		builtin setopt no_correct no_correct_all interactive_comments
	else
		__tm_mark woke ''
	fi
	builtin zle .accept-line
} 2>&${__tm_null--}; }

__tm_exit() {
	__tm_status=$?
	[[ -z $__tm_busy ]] || __tm_quit zsh
} 2>&${__tm_null--}

builtin trap '{ __tm_exit; } 2>&${__tm_null--}' EXIT
builtin zle -N __tm_take
for __tm_map in emacs viins vicmd main; do builtin bindkey -M $__tm_map '\e[24;8~' __tm_take; done
builtin autoload -Uz add-zle-hook-widget && add-zle-hook-widget line-init __tm_editing
__tm_hook
[[ $__tm_aliases == off ]] || builtin setopt aliases
