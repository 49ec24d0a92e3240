# shellcheck shell=sh
# Sourced by the scripts beside it. A tool is PROGRAM, or PROGRAM:DEBIAN-PACKAGE
# where the names differ.

# missing TOOL... prints the packages of the tools that are not installed.
missing() {
	for tool; do
		PATH=$PATH:/usr/sbin command -v "${tool%%:*}" >/dev/null || printf ' %s' "${tool#*:}"
	done
}

# need TOOL... installs what is missing if it runs as root on Debian or Ubuntu,
# and otherwise names it and exits.
need() {
	packages=$(missing "$@")
	[ -n "$packages" ] || return 0
	if [ "$(id -u)" != 0 ] || ! command -v apt-get >/dev/null; then
		echo "$0: missing:$packages. On Debian or Ubuntu: sudo apt-get install$packages" >&2
		exit 1
	fi
	echo "$0: installing$packages" >&2
	apt-get update -qq </dev/null >&2
	# shellcheck disable=SC2086 # it is a list
	DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends $packages </dev/null >/dev/null
}

need_toolchain() {
	if ! command -v go >/dev/null; then
		echo "$0: missing: Go $(sed -n 's/^go //p' "$(dirname "$0")/../go.mod") or later" >&2
		exit 1
	fi
	need tmux cc:build-essential
}
