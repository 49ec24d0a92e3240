# The first process of a pane that we start. It runs a shell with hooks, and
# another in the same directory whenever a tracked command ends the shell.
# usage: launch.sh first-OWNER-KEY|again BASE SHELL [COMMAND]
hooks=${0%/*} base=$2 shell=$3

# usage: mark KIND STATUS TEXT
count=0
mark() {
	count=$((count + 1))
	printf '\033]7770;%s;%s;launch.%s.0;%s;;%s;%s\007' "${base##*/}" "$1" $$ $count "$2" "$3"
}

if [ "$1" != again ] && [ -e "$base.state" ]; then
	mark died '' '' # somebody respawned the pane
elif [ "$1" != again ]; then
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
# /bin/sh is a last resort or only starts a program, so it leaves a user's choice alone.
case $shell in
/bin/sh) ;;
/*) export SHELL="$shell" ;;
*) SHELL=$(command -v "$shell") && export SHELL ;;
esac
[ $# -lt 4 ] || exec "$shell" -c "$4"

# When the pane closes only this script gets SIGHUP, and a busy bash or zsh would
# go on to its next command. Only bash can forward the signal while it waits.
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
	echo starting 1<>"$base.state"
	(start)
	status=$?
	{ read -r state && IFS= read -r directory; } <"$base.state"
	if [ "$state" = starting ]; then
		# Keep the pane for a moment, so that a command for it learns the cause.
		mark failed $status "$shell"
		command -p sleep 5
	fi
	[ "$state" = busy ] || exit $status
	mark died $status "$directory"
	command -p stty sane
	case $directory in \\*) directory=$(printf %b/ "$directory") ;; esac
	cd "${directory:-.}" 2>/dev/null
done
