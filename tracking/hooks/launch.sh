# The first process of a pane that we start. It runs a shell with hooks, and
# another in the same directory whenever a tracked command ends the shell.
# usage: launch.sh gate|again BASE SHELL [COMMAND]
hooks=${0%/*} base=$2 shell=$3

count=0
died() {
	count=$((count + 1))
	printf '\033]7770;%s;died;launch.%s.0;%s;;%s;%s\007' "${base##*/}" $$ $count "$1" "$2"
}

if [ "$1" = gate ] && [ -e "$base.state" ]; then
	died '' "$PWD" # somebody respawned the pane
elif [ "$1" = gate ]; then
	# Print nothing until the pane's pipe is open, which we are told with Ctrl-D.
	read -r _
	: >"$base.state"
fi

if [ -z "$shell" ]; then
	case ${SHELL##*/} in
	bash | zsh | fish) shell=$SHELL ;;
	*) shell=$(command -v bash) || shell=/bin/sh ;;
	esac
fi
[ $# -lt 4 ] || exec "$shell" -c "$4"

# When the pane closes only this script is hung up on, and a busy bash or zsh
# would go on to its next command. Only bash can pass that on while it waits.
if [ -z "${BASH_VERSION-}" ] && command -v bash >/dev/null; then
	# A bash that runs a script drops an inherited PS1.
	case ${PS1-} in '$ ' | '# ') ;; *) export __tm_ps1="${PS1-}" ;; esac
	exec bash -p "$0" again "$base" "$shell"
fi

start() {
	[ -z "${__tm_ps1-}" ] || export PS1="$__tm_ps1"
	unset __tm_ps1
	# The doubled -i tells our shell from one that replaced it.
	case ${shell##*/} in
	bash) exec "$shell" --rcfile "$hooks/rc.bash" -i -i ;;
	zsh) __tm_zdotdir=${ZDOTDIR-} ZDOTDIR=$hooks exec "$shell" -i -i ;;
	fish) exec "$shell" -i -i -C 'source $__tm_hooks/hooks.fish' ;;
	*) __tm_env=${ENV-} ENV=$hooks/rc.sh exec "$shell" -i -i ;;
	esac
}

# Job control takes the terminal back even from a shell that was killed.
set -m
trap : INT KILL # or bash would name this script when it reports a killed shell
trap 'kill -HUP $(jobs -p) 2>/dev/null' EXIT
export __tm_base="$base" __tm_hooks="$hooks" __tm_nonce=0
while :; do
	echo idle 1<>"$base.state"
	(start)
	status=$?
	{ read -r state && IFS= read -r directory; } <"$base.state"
	[ "$state" = busy ] || exit $status
	died $status "$directory"
	stty sane
	cd "$directory" 2>/dev/null
done
