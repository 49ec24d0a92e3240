package shell

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
)

// A Marker is an OSC sequence, which terminals ignore:
//
//	ESC ] 7770 ; key ; kind ; shell ; n ; command ; status ; text BEL
type Marker struct {
	Kind  Kind
	Shell string
	// N counts the shell's prompts, so that a marker printed again is seen to be old.
	N       int64
	Command string
	Status  *int
	// Text is the shell's directory, unless the kind says otherwise. Empty is unknown.
	Text string
	// UpperCase says that the terminal turned the marker into upper case (stty olcuc).
	UpperCase bool
	// Start and End are its offsets in the spool.
	Start, End int64
}

// Kind says what a marker reports. Running panes keep their hooks, so the values are fixed.
type Kind string

// The kinds that a shell's hooks print.
const (
	MarkPrompt     Kind = "prompt"  // the last command has ended
	MarkReady      Kind = "ready"   // the line editor is reading
	MarkIdle       Kind = "idle"    // prompt and ready at once
	MarkAccept     Kind = "accept"  // the line editor took our command
	MarkMore       Kind = "more"    // the line is incomplete, and the shell wants more
	MarkStart      Kind = "start"   // what follows is a command's output
	MarkEnd        Kind = "end"     // what follows is not
	MarkRead       Kind = "read"    // fish's read builtin is reading
	MarkRedirected Kind = "astray"  // the shell's stdout is not the terminal
	MarkVerbose    Kind = "verbose" // set -v has printed the call of a hook
	MarkNoRequest  Kind = "woke"    // the key was pressed with no command to fetch
	MarkQuit       Kind = "quit"    // a command is ending the shell
	MarkExit       Kind = "exit"    // quit, and bash has printed "exit"
	MarkMaybeExit  Kind = "unsure"  // quit, and bash has printed "exit" unless set -e ended it
)

// The kinds that others print.
const (
	MarkHello  Kind = "hello"  // a shell with no hooks answers [FamilyQuery], in Text
	MarkDied   Kind = "died"   // launch.sh: its shell has ended
	MarkFailed Kind = "failed" // launch.sh: the shell named in Text ended before it loaded the hooks
	MarkOpened Kind = "opened" // spool.sh: recording resumes; N is the marker's own offset
	MarkClosed Kind = "closed" // spool.sh: recording has stopped; N likewise
	MarkSync   Kind = "sync"   // tracking: all that was printed before it has arrived
)

// MaxMarker is the length of a marker that holds the longest path.
const MaxMarker = 5000

const markerPrefix = "\x1b]7770;"

// SyncMarker returns the text of a [MarkSync].
func SyncMarker(key string, n int64) string {
	return fmt.Sprintf("%s%s;%s;;%d;;;\a", markerPrefix, key, MarkSync, n)
}

// Scan calls found for each marker with the key in data, which starts at offset.
// It returns how many bytes it consumed; the rest may be the start of a marker.
func Scan(data []byte, key string, offset int64, found func(Marker)) int {
	prefix := []byte(markerPrefix)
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
		body := data[at:min(len(data), at+MaxMarker)]
		if n := min(len(body), len(key)); !strings.EqualFold(string(body[:n]), key[:n]) {
			continue
		}
		switch n := bytes.IndexAny(body, "\a\x1b"); {
		case n < 0 && len(body) < MaxMarker:
			return start
		case n >= 0:
			at += n
			if body[n] == '\a' {
				at++
			}
			if m, ok := parseMarker(string(body[:n]), key); ok {
				m.Start, m.End = offset+int64(start), offset+int64(at)
				found(m)
			}
		}
	}
}

func parseMarker(body, key string) (Marker, bool) {
	fields := strings.SplitN(body, ";", 7)
	if len(fields) < 7 {
		return Marker{}, false
	}
	m := Marker{
		Kind: Kind(strings.ToLower(fields[1])), Shell: strings.ToLower(fields[2]), Command: strings.ToLower(fields[4]),
		UpperCase: fields[0] != key,
	}
	if !m.UpperCase {
		m.Text = unescapePath(fields[6])
	}
	if status, err := strconv.Atoi(fields[5]); err == nil {
		m.Status = &status
	}
	var err error
	m.N, err = strconv.ParseInt(fields[3], 10, 64)
	return m, err == nil
}

// unescapePath decodes a directory that the hooks have escaped, in which each
// special byte is `\0` and three octal digits. Its first slash is always one.
func unescapePath(text string) string {
	if !strings.HasPrefix(text, `\0057`) {
		return text
	}
	var path []byte
	for _, part := range strings.Split(text, `\0`)[1:] {
		digits := part[:min(3, len(part))]
		b, _ := strconv.ParseUint(digits, 8, 8) // only a forged marker can fail
		path = append(append(path, byte(b)), part[len(digits):]...)
	}
	return string(path)
}
