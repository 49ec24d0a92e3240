# Hooks for zsh. They must survive any options, and leave $? alone.
setopt hist_ignore_space
if [[ ! -o zle ]]; then
	source "$__tm_hooks/hooks.sh"
	return
fi

typeset -g __tm_key=${__tm_base##*/} __tm_n=0 __tm_id= __tm_status= __tm_busy= __tm_options= __tm_histchars= __tm_interrupted=

__tm_marker() {
	REPLY=$'\e]7770;'"$__tm_key;$1;zsh.$$.$__tm_nonce;$__tm_n;$2;$__tm_status;${PWD//[[:cntrl:]]/?}"$'\a'
}

__tm_mark() {
	local REPLY
	__tm_marker "$1" "$2"
	builtin print -rn -- "$REPLY${3-}" >/dev/tty
}

# Tells launch.sh whether an exit now would be a tracked command's doing.
__tm_state() { builtin printf '%s\n%s\n' "$1" "$PWD" 1<>"$__tm_base.state" || :; }

__tm_restore() {
	[[ -z $__tm_options ]] || setopt ${=__tm_options}
	[[ -z $__tm_histchars ]] || histchars=$__tm_histchars
	__tm_options= __tm_histchars=
}

__tm_done() {
	local code=$? REPLY
	[[ -z $__tm_busy ]] || __tm_status=${__tm_interrupted:-$code}
	[[ -t 1 ]] || __tm_mark astray '' || :
	((++__tm_n))
	__tm_mark prompt "$__tm_id" $'\e\\' || :
	[[ -z $__tm_busy ]] || __tm_state idle
	__tm_busy=
	__tm_restore
	__tm_hook
	setopt zle
	[[ ${functions[TRAPINT]-} != *__tm_* ]] || unfunction TRAPINT
	# zsh marks a missing final newline before it runs any hook.
	__tm_marker end ''
	local theirs=${PROMPT_EOL_MARK-%B%S%#%s%b}
	PROMPT_EOL_MARK="%{${REPLY%;*};"$'\a%}'${theirs#*$'\a%}'}
	return code
} 2>/dev/null

__tm_precmd() { __tm_done || :; } 2>/dev/null

__tm_preexec() {
	__tm_restore
	# An interrupted loop of builtins leaves the status of the last of them.
	if [[ -n $__tm_busy && -z ${functions[TRAPINT]-} ]]; then
		TRAPINT() { __tm_interrupted=130 && return 130; }
	fi
	__tm_mark start "$__tm_busy" || :
} 2>/dev/null

__tm_editing() {
	case $CONTEXT in
	start) __tm_mark ready '' ;;
	cont) __tm_mark more '' ;;
	esac || :
} 2>/dev/null

# Keeps our hooks last, whatever was assigned to the lists.
__tm_hook() {
	[[ ${precmd_functions[-1]-}${preexec_functions[-1]-} != __tm_precmd__tm_preexec ]] || return 0
	emulate -L zsh
	precmd_functions=(${precmd_functions:#__tm_precmd} __tm_precmd)
	preexec_functions=(${preexec_functions:#__tm_preexec} __tm_preexec)
}

# Replaces the line being edited with the command that waits in the file.
__tm_take() {
	local id= line=
	{ IFS= builtin read -r id && IFS= builtin read -r -d '' line; } <"$__tm_base.cmd" || :
	BUFFER=
	__tm_hook
	if [[ -n $id && $id != "$__tm_id" ]]; then
		BUFFER=$line __tm_id=$id __tm_busy=$id __tm_status= __tm_interrupted=
		# Read it as a script would: "!" is text, "#" a comment, and no guessing.
		__tm_histchars=$histchars histchars=$'\1\2#'
		if [[ -o correct ]]; then __tm_options+=' correct'; fi
		if [[ -o correct_all ]]; then __tm_options+=' correct_all'; fi
		if [[ ! -o interactive_comments ]]; then __tm_options+=' no_interactive_comments'; fi
		setopt no_correct no_correct_all interactive_comments
		__tm_state busy
		__tm_mark accept "$id" || :
	else
		__tm_mark woke '' || :
	fi
	POSTDISPLAY=
	zle .accept-line
} 2>/dev/null

__tm_exit() {
	__tm_status=$?
	[[ -n $__tm_busy ]] || return 0
	__tm_state busy
	((++__tm_n))
	if __tm_mark quit "$__tm_id" && [[ ${__tm_root-} == "$$" ]]; then
		exec /bin/sh "$__tm_hooks/launch.sh" again "$__tm_base" zsh 0<>/dev/tty 1>&0 2>&0
	fi
} 2>/dev/null

trap __tm_exit EXIT
zle -N __tm_take
for __tm_map in emacs viins vicmd main; do bindkey -M $__tm_map '\e[24;8~' __tm_take; done
unset __tm_map
autoload -Uz add-zle-hook-widget && add-zle-hook-widget line-init __tm_editing
__tm_hook
