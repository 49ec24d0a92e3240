# Hooks for any POSIX shell, to which commands are typed inside a wrapper.
__tm_family=sh
case $__tm_base in */*) \. "$__tm_hooks/common.sh" ;; esac
__tm_more= __tm_esc=$("$__tm_builtin" printf '\033') __tm_bell=$("$__tm_builtin" printf '\007')
# A directory that matches this cannot be part of a prompt.
__tm_unprintable='*[[:cntrl:]\\%]*'

# Starts a command, whose wrapper has saved $? in __tm_code.
# usage: __tm ID TEXT [U]
__tm() {
	__tm_text=$__tm_more$2
	case $__tm_text in *\\*) __tm_text=$(\unset -f printf; \printf %b "$__tm_text") || __tm_text='\echo "not run: the shell could not decode the command"; \false' ;; esac
	case ${3-} in u) __tm_text='\echo "not run: the terminal turns input into lower case; run stty -iuclc"; \false' ;; esac
	case $- in *x*) __tm_text=$__tm_retrace$__tm_text ;; esac
	__tm_id=$1 __tm_status= __tm_more= __tm_n=$((__tm_n + 1))
	__tm_state busy
	__tm_mark start "$1"
	\return "$__tm_code"
}

# Ends a command, whose wrapper has saved $? in __tm_status.
__tm_done() {
	__tm_text= __tm_n=$((__tm_n + 1))
	"$__tm_builtin" test -t 1 || __tm_mark astray ''
	# The suffix ends an escape sequence that the command left open.
	__tm_mark prompt "$__tm_id" "$__tm_esc\\"
	__tm_state idle
	__tm_hook
	\return "$__tm_status"
}

# Ctrl-C and syntax errors skip __tm_done, so the prompt reports too.
__tm_hook() {
	\set -- '${__tm_key+$__tm_esc]7770;$__tm_key;idle;$__tm_shell;$((__tm_n += 1));$__tm_id;${__tm_status:-$?};${PWD+${PWD%%$__tm_unprintable}}$__tm_bell}' \
		'${__tm_key+$__tm_esc]7770;$__tm_key;more;$__tm_shell;$__tm_n;;;$__tm_bell}'
	# A prompt framework assigns PS1 at each prompt, so run again after it.
	case ${ZSH_VERSION:+zsh}${BASH_VERSION:+bash}${BB_ASH_VERSION:+ash} in
	zsh*)
		\builtin setopt prompt_subst
		\set -- "%{$1%}" "%{$2%}"
		\eval 'precmd_functions=(${precmd_functions:#__tm_hook} __tm_hook)'
		;;
	bash*)
		\set -- "\\[$1\\]" "\\[$2\\]"
		case ${PROMPT_COMMAND-} in *__tm_hook*) ;; *) PROMPT_COMMAND="${PROMPT_COMMAND-}
{ __tm_hook; } 2>&-" ;; esac
		;;
	ash) \set -- "\\[$1\\]" "\\[$2\\]" ;;
	esac
	case ${PS1-} in *"$1"*) ;; *) PS1=$1${PS1-} ;; esac
	case ${PS2-} in *"$2"*) ;; *) PS2=$2${PS2-} ;; esac
}

__tm_exit() {
	\set -- $?
	case ${__tm_id:+started}$__tm_status in started) __tm_status=$1 ;; *) \return 0 ;; esac
	__tm_quit "${0#-}"
}

\trap '{ __tm_exit; } 2>&-' EXIT
__tm_hook
