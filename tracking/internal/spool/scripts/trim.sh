# Bounds all the spools of a server together: of their full segments, it keeps
# only the newest. usage: trim.sh DIRECTORY SEGMENTS
cd "$1" || exit
kept=0
ls -t 1*/[0-9]* 2>/dev/null | while read -r path; do
	[ -e "${path%/*}/$((${path##*/} + 1))" ] || continue
	kept=$((kept + 1))
	[ $kept -le "$2" ] || rm -f "$path"
done
