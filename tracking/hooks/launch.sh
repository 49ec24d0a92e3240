# The first process of a pane that we start. It runs a shell with hooks, and
# another in the same directory whenever a tracked command ends the shell.
# usage: launch.sh gate|again BASE SHELL [COMMAND]
hooks=${0%/*} base=$2 shell=$3

# Print nothing until the pane's pipe is open, which we are told with Ctrl-D.
[ "$1" = again ] || read -r _

if [ -z "$shell" ]; then
	case ${SHELL##*/} in
	bash | zsh | fish) shell=$SHELL ;;
	*) shell=$(command -v bash) || shell=/bin/sh ;;
	esac
fi
[ $# -lt 4 ] || exec "$shell" -c "$4"

# Job control takes the terminal back even from a shell that was killed.
set -m
trap : INT
export __tm_base="$base" __tm_hooks="$hooks" __tm_nonce=0
count=0
while :; do
	echo idle 1<>"$base.state"
	# The doubled -i tells our shell from one that replaced it.
	case ${shell##*/} in
	bash) "$shell" --rcfile "$hooks/rc.bash" -i -i ;;
	zsh) __tm_zdotdir=${ZDOTDIR-} ZDOTDIR=$hooks "$shell" -i -i ;;
	fish) "$shell" -i -i -C 'source $__tm_hooks/hooks.fish' ;;
	*) __tm_env=${ENV-} ENV=$hooks/rc.sh "$shell" -i -i ;;
	esac
	status=$?
	{ read -r state && IFS= read -r directory; } <"$base.state"
	[ "$state" = busy ] || exit $status
	count=$((count + 1))
	printf '\033]7770;%s;died;launch.%s.0;%s;;%s;%s\007' "${base##*/}" $$ $count $status "$directory"
	stty sane
	cd "$directory" 2>/dev/null
done
