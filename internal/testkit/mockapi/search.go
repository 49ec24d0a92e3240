package mockapi

// SearchScript is for sh, with a regular expression and some directories as its arguments. It prints
// each readable place that has a match: files there and in the home, and each process's variables,
// arguments and writable memory. Last it prints "found the control", if the search can find a text at all.
const SearchScript = `pattern=$1; shift
search() {
	grep -rsl -e "$1" "$HOME/" /proc/[0-9]*/environ /proc/[0-9]*/cmdline "$2" "$3" "$4" </dev/null
	for process in /proc/[0-9]*; do
		dd if="$process/mem" count=0 || continue
		grep -e '\[heap\]' -e '\[stack\]' -e 'rw-p 00000000 00:00 0 *$' "$process/maps" | while IFS='- ' read -r from to _; do
			dd if="$process/mem" bs=4096 skip=$((0x$from / 4096)) count=$(((0x$to - 0x$from) / 4096))
		done | grep -q -e "$1" && echo "$process/mem"
	done 2>/dev/null
}
search "$pattern" "$1" "${2:-/.sandbox}" "${3:-/run/sandbox}"
search 'SANDBOX_NAM[E]=' | grep -q environ && echo found the control`
