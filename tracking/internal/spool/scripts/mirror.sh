# Streams one segment of a spool, until stdin closes.
# usage: mirror.sh DIRECTORY OFFSET SEGMENT_BYTES
#
# A first line has the offset that the stream starts at, which is later than
# the one asked for if the ring has dropped that, and the spool's present end.
at=$2 full=$3 tries=0
while :; do
	first= last=-1
	for path in "$1"/[0-9]*; do
		segment=${path##*/}
		[ -f "$path" ] && [ "$segment" -ge $((at / full)) ] || continue
		[ "$segment" -gt "${first:-$segment}" ] || first=$segment
		[ "$segment" -lt "$last" ] || last=$segment
	done
	[ -z "$first" ] || break
	tries=$((tries + 1))
	[ $tries -lt 100 ] || exit 3
	sleep 0.02 2>/dev/null || sleep 1
done
[ "$first" -eq $((at / full)) ] || at=$((first * full))
echo spool "$at" $((last * full + $(wc -c <"$1/$last")))
tail -c +$((at % full + 1)) -f "$1/$first" &
cat >/dev/null
kill $!
