# The part of the hooks that bash, zsh and POSIX shells share. The caller sets
# __tm_family. If __tm_base has no directory, the shell cannot see our files.
#
# No hook may depend on PATH, an alias, a function or an option, since commands
# change those. Under set -r no file can be opened for writing.
__tm_key=${__tm_base##*/} __tm_n=0 __tm_id= __tm_status= __tm_busy= __tm_pwd= __tm_dir= __tm_cwd= __tm_path=${PATH-}
case $__tm_base in */*) ;; *) __tm_family=$__tm_family-far ;; esac
__tm_shell=$__tm_family.$$.$__tm_nonce.2
case ${BASH_VERSION-}${ZSH_VERSION-} in '') __tm_builtin=command ;; *) __tm_builtin=builtin ;; esac

# Under set -x this starts an eval's text, so that the eval's trace is not output.
__tm_retrace='{ __tm_restart && \:; } 2>&-
'

# usage: __tm_mark KIND COMMAND [SUFFIX]
__tm_mark() {
	case ${PWD-} in "$__tm_pwd") "$__tm_builtin" test "$__tm_dir" -ef . || __tm_locate ;; *) __tm_locate ;; esac
	__tm_fields="$__tm_key;$1;$__tm_shell;$__tm_n;$2;$__tm_status;$__tm_cwd"
	"$__tm_builtin" printf '\033]7770;%s\007%s' "$__tm_fields" "${3-}" >/dev/tty ||
		__tm_print "${3-}" >&0 || { __tm_repair; __tm_print "${3-}" >&0; } || \:
}

__tm_print() { "$__tm_builtin" printf '\033]7770;%s\007%s' "$__tm_fields" "$1"; }

# Brings back the builtins that a command has disabled, or hidden behind a function.
__tm_repair() {
	\unset -f "$__tm_builtin" || \:
	case $__tm_builtin in builtin) \builtin enable printf read test ;; esac
}

# Sets __tm_cwd. A name with a control character is escaped as for printf's %b,
# first slash included.
__tm_locate() {
	__tm_pwd=${PWD-} __tm_dir=${PWD-}
	# Once the directory has been renamed, $PWD and even pwd -P have its old name.
	"$__tm_builtin" test "$__tm_pwd" -ef . ||
		__tm_dir=$("$__tm_builtin" cd -P "/proc/$$/cwd" >&- || \:; "$__tm_builtin" pwd -P) || __tm_dir=$__tm_pwd
	__tm_cwd=$__tm_dir
	case $__tm_cwd in *[[:cntrl:]]*) __tm_cwd=\\0057$(LC_ALL=C && __tm_escape "${__tm_cwd#/}") ;; esac
}

__tm_escape() {
	case $1 in
	[[:cntrl:]]* | \\*) "$__tm_builtin" printf '\\0%03o' "'$1" && __tm_escape "${1#?}" ;;
	?*) __tm_plain=${1%%[[:cntrl:]\\]*} && "$__tm_builtin" printf %s "$__tm_plain" && __tm_escape "${1#"$__tm_plain"}" ;;
	esac
}

# Tells launch.sh whether a tracked command is running, and in which directory.
__tm_state() {
	case $__tm_base in */*) "$__tm_builtin" printf '%s\n%s\n' "$1" "$__tm_cwd" 1<>"$__tm_base.state" || \: ;; esac
}

__tm_restart() {
	__tm_code=$? __tm_n=$((__tm_n + 1))
	__tm_mark start "$__tm_id"
	\return "$__tm_code"
}

# Reports that a command is ending the shell. If that would close the pane,
# launch.sh takes over. usage: __tm_quit SHELL
__tm_quit() {
	__tm_kind=quit
	case ${BASH_VERSION-} in ?*) __tm_bash_quit ;; esac
	__tm_n=$((__tm_n + 1))
	__tm_mark "$__tm_kind" "$__tm_id"
	__tm_state busy
	case ${__tm_root-} in "$$") ;; *) \return 0 ;; esac
	PATH=$__tm_path
	\exec /bin/sh "$__tm_hooks/launch.sh" again "$__tm_base" "$1" 0<>/dev/tty 1>&0 2>&0
}

# Sets __tm_kind. bash's exit builtin prints its name, and set -e prints nothing.
# Which of them ended an eval, bash does not say.
__tm_bash_quit() {
	case $- in *v*) __tm_mark verbose '' ;; esac
	case ${BASH_COMMAND#builtin } in
	exit | exit\ * | logout*) __tm_kind=exit ;;
	source\ * | .\ *) ;;
	*eval\ *) case $- in *e*) __tm_kind=unsure ;; *) __tm_kind=exit ;; esac ;;
	*) case $- in *e*) ;; *) __tm_kind=exit ;; esac ;;
	esac
	\builtin eval '[[ ${FUNCNAME[*]} != *source* ]]' || __tm_kind=quit
}

__tm_read() {
	{ IFS=' ' "$__tm_builtin" read -r __tm_next __tm_for && IFS= "$__tm_builtin" read -r -d '' __tm_line; } <"$__tm_base.cmd"
}

# Sets __tm_line to the command in the pane's request file. It fails if that has
# been run already, or was written for earlier hooks.
__tm_fetch() {
	__tm_read || \:
	case ${__tm_next-} in '' | "$__tm_id") \return 1 ;; esac
	case $__tm_for in "$__tm_shell") ;; *) \return 1 ;; esac
	case $-:${__tm_line# } in *x*:'\builtin eval '*) __tm_line=${__tm_line%%eval *}'eval "$__tm_retrace"'${__tm_line#*eval } ;; esac
	__tm_id=$__tm_next __tm_busy=$__tm_next __tm_status=
	__tm_state busy
	__tm_mark accept "$__tm_id"
}

__tm_state idle
