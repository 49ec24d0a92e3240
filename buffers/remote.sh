# Usage: OPERATION PATH LIMIT TOKEN CREATE DIR [ROOT-OR-ALLOWED-DIR...]
#
# Prints where each directory and then PATH really are, and waits for a line
# that says to go ahead. By then its working directory is the file's, so a
# link swapped in above that has no effect. Fields end in NUL; remote.go names the statuses.
op=$1 file=$2 limit=$3 token=$4 create=$5
shift 5
CDPATH= LC_ALL=C
export LC_ALL

enter() {
	case $1 in
	/*) cd -P "$1" ;;
	*) cd -P "./$1" ;;
	esac 2>/dev/null
}

# Checks that descriptor 3 is the file that was checked.
verify() {
	if [ -L "/proc/$$/fd/3" ]; then
		[ -f "/proc/$$/fd/3" ] && [ "$(readlink "/proc/$$/fd/3" && echo .)" = "$(printf '%s\n.' "$real")" ]
	else
		[ -f "$name" ] && [ ! -L "$name" ]
	fi || exit 67
}

[ "$create" = false ] || (umask 077 && mkdir -p -- "$1") || exit
printf '\0'
for dir; do
	(enter "$dir" && printf %s "$PWD")
	printf '\0'
done

case $file in /*) ;; *) enter "$1" || exit 65 ;; esac
links=0
while :; do
	case $file in */*) enter "${file%/*}/" || exit 65 ;; esac
	name=./${file##*/}
	[ -L "$name" ] || break
	[ $((links += 1)) -le 40 ] || exit 69
	file=$(readlink "$name" && echo .) || exit 67
	file=${file%??}
done
real=${PWD%/}/${name#./}
printf '%s\0' "$real"
read -r _ || exit

if [ -e "$name" ]; then
	[ -f "$name" ] || exit 66
	if [ "$op" = load ]; then [ -r "$name" ]; else [ -w "$name" ]; fi || exit 70
elif [ "$op" = load ] || [ "$links" -gt 0 ]; then
	exit 65
fi

case $op in
load)
	exec 3<"$name"
	verify
	[ $(($(wc -c <"$name"))) -le "$limit" ] || exit 68
	printf '\0'
	exec cat <&3
	;;
append)
	exec 3>>"$name"
	verify
	printf '\0'
	exec cat >&3
	;;
save)
	temp=./$token
	trap 'rm -f "$temp"' EXIT
	trap 'exit 1' HUP INT PIPE TERM
	set -C
	mode=
	if [ -e "$name" ]; then
		mode=$(ls -ld "$name" | sed 's/^.\(...\)\(...\)\(...\).*/u=\1,g=\2,o=\3/; s/[-ST]//g; s/[st]/x/g; q')
		umask 077
	fi
	exec 3>"$temp"
	printf '\0'
	cat >&3 || exit
	# A lost connection also reads as the end of input. Only the token, which
	# follows the last byte, shows that all of it came.
	[ "$(tail -c ${#token} "$temp")" = "$token" ] || exit
	dd if=/dev/null of="$temp" bs=1 seek=$(($(wc -c <"$temp") - ${#token})) 2>/dev/null || exit
	[ -z "$mode" ] || chmod "$mode" "$temp" || exit
	[ ! -d "$name" ] || exit 67
	mv -f "$temp" "$name"
	;;
esac
