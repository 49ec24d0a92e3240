# Copies stdin into a ring of equal segments, named 0, 1, 2 and so on.
# usage: spool.sh DIRECTORY OFFSET SEGMENT_BYTES SEGMENTS SERVER_SEGMENTS
#
# dd is the one portable tool that both writes each read at once and stops at a
# limit. A short read counts as a block, so it is run until a segment is full.
umask 077
# A reader may make the directory at the same moment.
cd "$1" 2>/dev/null || { mkdir "$1" 2>/dev/null; cd "$1"; } || exit
key=${1##*/} full=$3 ring=$4 total=$5
segment=$(($2 / full)) size=$(($2 % full))

keep() {
	while :; do
		block=$((full - size < 8192 ? full - size : 8192))
		dd bs=$block count=$(((full - size) / block)) >>$segment 2>/dev/null
		status=$? before=$size size=$(($(wc -c <$segment)))
		# A status over 128 is a signal, as from pkill. Any other failure is a full disk.
		if [ $status -gt 0 ] && [ $status -le 128 ]; then
			: >failed
			exit 1
		elif [ $size -ge "$full" ]; then
			segment=$((segment + 1)) size=0
			rm -f ./$((segment - ring))
			/bin/sh "${0%/*}/trim.sh" .. "$total" </dev/null
		elif [ $status -eq 0 ] && [ $size -eq "$before" ]; then
			return
		fi
	done
}

# The marker holds its own offset, so that a copy of it is ignored.
mark() {
	keep <<-END
		$(printf '\033]7770;%s;%s;;%s;;;\007' "$key" "$1" $((segment * full + size)))
	END
}

[ "$2" -eq 0 ] || mark opened
keep
mark closed
