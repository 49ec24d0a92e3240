package tracking

import (
	"bytes"
	"strconv"
	"strings"
)

// A marker is an OSC sequence, which terminals ignore:
//
//	ESC ] 7770 ; key ; kind ; shell ; n ; command ; status ; directory BEL
//
// n counts the shell's prompts, so that a marker printed again is seen to be old.
type marker struct {
	kind    markerKind
	shell   string
	n       int64
	command ID
	status  *int
	cwd     string
	// start and end are its offsets in the spool.
	start, end int64
}

type markerKind string

const (
	// From a shell's hooks.
	markPrompt markerKind = "prompt" // the last command is over
	markReady  markerKind = "ready"  // the line editor has the terminal
	markIdle   markerKind = "idle"   // prompt and ready at once
	markAccept markerKind = "accept" // the line editor took our command
	markMore   markerKind = "more"   // the line is unfinished, and it wants more
	markStart  markerKind = "start"  // what follows is a command's output
	markEnd    markerKind = "end"    // what follows is not
	markAstray markerKind = "astray" // the shell's stdout is not the terminal
	markWoke   markerKind = "woke"   // the key was pressed with no command to take
	markQuit   markerKind = "quit"   // a command is ending the shell
	markExit   markerKind = "exit"   // quit, and bash may have printed "exit"

	// From a shell that has no hooks yet, when asked what kind it is.
	markHello markerKind = "hello"
	// From launch.sh, whose shell has ended.
	markDied markerKind = "died"
	// From spool.sh. Their n is their own offset.
	markOpened markerKind = "opened"
	markClosed markerKind = "closed"
	// From us, through the terminal: all that was printed before it has arrived.
	markSync markerKind = "sync"
)

// maxMarker allows for the longest path.
const maxMarker = 5000

func markerPrefix(key spoolKey) string { return "\x1b]7770;" + string(key) + ";" }

// scanMarkers calls found for each marker in data, which starts at offset. It
// returns how much of data is settled; the rest may be the start of a marker.
func scanMarkers(data, prefix []byte, offset int64, found func(marker)) int {
	for at := 0; ; {
		i := bytes.Index(data[at:], prefix)
		if i < 0 {
			tail := max(at, len(data)-len(prefix))
			if i := bytes.LastIndexByte(data[tail:], prefix[0]); i >= 0 && bytes.HasPrefix(prefix, data[tail+i:]) {
				return tail + i
			}
			return len(data)
		}
		start := at + i
		at = start + len(prefix)
		body := data[at:min(len(data), at+maxMarker)]
		switch n := bytes.IndexAny(body, "\a\x1b"); {
		case n < 0 && len(body) < maxMarker:
			return start
		case n >= 0:
			// An ESC in the name of the directory cuts only that short.
			if at += n; body[n] == '\a' {
				at++
			}
			if m, ok := parseMarker(string(body[:n])); ok {
				m.start, m.end = offset+int64(start), offset+int64(at)
				found(m)
			}
		}
	}
}

func parseMarker(body string) (marker, bool) {
	fields := strings.SplitN(body, ";", 6)
	if len(fields) < 6 {
		return marker{}, false
	}
	m := marker{kind: markerKind(fields[0]), shell: fields[1], command: ID(fields[3]), cwd: fields[5]}
	if status, err := strconv.Atoi(fields[4]); err == nil {
		m.status = &status
	}
	var err error
	m.n, err = strconv.ParseInt(fields[2], 10, 64)
	return m, err == nil
}
