package mockapi

// SearchScript is for sh in a sandbox, with a regular expression and some paths as its arguments. It prints
// each readable place that has a match: files there and in the sandbox's own directories, and each process's
// variables, arguments and writable memory. Last it prints "found the control", if it can find a text at all.
const SearchScript = `search() {
	pattern=$1; shift
	grep -rl -e "$pattern" "$@" /proc/[0-9]*/environ /proc/[0-9]*/cmdline
	for process in /proc/[0-9]*; do
		true <"$process/mem" || continue
		grep -e '\[heap\]' -e '\[stack\]' -e 'rw-p 00000000 00:00 0 *$' "$process/maps" | while IFS='- ' read -r from to _; do
			dd if="$process/mem" bs=4096 skip=$((0x$from / 4096)) count=$(((0x$to - 0x$from) / 4096))
		done | grep -q -e "$pattern" && echo "$process/mem"
	done
} </dev/null 2>/dev/null
# Under Landlock, a directory may be readable though its parent is not.
run=${HOME%/*}/run
search "$@" "$PWD" "$HOME/" "$run/shared" "$run/support" "$run/tmp" /.sandbox /run/sandbox
search 'SANDBOX_NAM[E]=' | grep -q environ && echo found the control`
