// Package cmdlog writes and reads the command log: one line when a command is
// sent to its pane, and one when it ends.
//
// Version 1 of the format has eight fields, separated by tabs: the local time
// with its offset; RUN, OK, FAIL or CANCEL; the command's id; the pane's id; the
// exit code; the time taken, as in 0.23s; the directory; and the command. A
// field that is not known is "-".
//
// There is no header, so that the file suits grep and cut, and different
// releases can share it. Instead a line states its own version: one that
// starts with the time is version 1, and a later format must start each line
// with the field "v2", "v3" and so on.
package cmdlog

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/tmux-mcp/tmux-mcp/internal/term/termtext"
)

const (
	timeLayout = "2006-01-02T15:04:05-0700"
	absent     = "-"
	// maxField bounds a field before it is made printable. A longer one loses
	// its middle.
	maxField = 8 << 10
)

// ErrNewerFormat reports a line that a later version of this program wrote.
var ErrNewerFormat = errors.New("the command log has lines in a newer format; upgrade tmux-mcp to read them")

// Event is what happened to a command.
type Event string

// The events. A command that was lost is Fail, with no exit code.
const (
	Run    Event = "RUN"
	OK     Event = "OK"
	Fail   Event = "FAIL"
	Cancel Event = "CANCEL"
)

// Entry is one line of the log.
type Entry struct {
	Time      time.Time
	Event     Event
	CommandID string
	Pane      string
	// ExitCode is nil when it is not known.
	ExitCode *int
	// Elapsed is left out of a Run line.
	Elapsed time.Duration
	Dir     string
	Command string
}

// String returns the entry's line, without the newline.
func (e Entry) String() string {
	code, elapsed := absent, absent
	if e.ExitCode != nil {
		code = strconv.Itoa(*e.ExitCode)
	}
	if e.Event != Run {
		elapsed = strconv.FormatFloat(e.Elapsed.Seconds(), 'f', 2, 64) + "s"
	}
	return strings.Join([]string{
		e.Time.Format(timeLayout), string(e.Event), field(e.CommandID), field(e.Pane),
		code, elapsed, field(e.Dir), printable(e.Command),
	}, "\t")
}

// MarshalJSON gives the fields the names that they have in a command's result.
func (e Entry) MarshalJSON() ([]byte, error) {
	var elapsed *int64
	if e.Event != Run {
		elapsed = new(e.Elapsed.Milliseconds())
	}
	return json.Marshal(struct {
		Time      time.Time `json:"time"`
		Event     Event     `json:"event"`
		CommandID string    `json:"command_id"`
		Pane      string    `json:"pane"`
		ExitCode  *int      `json:"exit_code,omitempty"`
		Elapsed   *int64    `json:"duration_ms,omitempty"`
		Dir       string    `json:"cwd,omitempty"`
		Command   string    `json:"command"`
	}{e.Time, e.Event, e.CommandID, e.Pane, e.ExitCode, elapsed, e.Dir, e.Command})
}

func field(text string) string { return cmp.Or(printable(text), absent) }

// printable keeps text from forging a field or a line, and from controlling the
// terminal of the person who reads the log.
func printable(text string) string {
	if len(text) > maxField {
		// The note fits within the limit, so that cutting twice changes nothing.
		head, tail := termtext.Head(text, maxField/2), termtext.Tail(text, maxField/4)
		text = fmt.Sprintf("%s [%d bytes left out] %s", head, len(text)-len(head)-len(tail), tail)
	}
	return strings.Map(func(r rune) rune {
		switch {
		case r >= ' ' && r <= '~':
			return r
		case r == '\t' || r == '\r' || r == '\n' || r == '\u2028' || r == '\u2029':
			return ' '
		case unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) || r == unicode.ReplacementChar:
			return '?'
		}
		return r
	}, text)
}

// Parse reads one line.
func Parse(line string) (Entry, error) {
	f := strings.SplitN(strings.TrimRight(line, "\r\n"), "\t", 8)
	if version, ok := strings.CutPrefix(f[0], "v"); ok {
		n, err := strconv.Atoi(version)
		if err == nil && n > 1 {
			return Entry{}, ErrNewerFormat
		}
	}
	if len(f) < 8 {
		return Entry{}, fmt.Errorf("the line has %d fields, not 8", len(f))
	}
	for i := range f[:7] {
		if f[i] == absent {
			f[i] = ""
		}
	}
	e := Entry{Event: Event(f[1]), CommandID: f[2], Pane: f[3], Dir: f[6], Command: f[7]}
	var timeErr, eventErr, codeErr, elapsedErr error
	e.Time, timeErr = time.Parse(timeLayout, f[0])
	if e.Event != Run && e.Event != OK && e.Event != Fail && e.Event != Cancel {
		eventErr = fmt.Errorf("there is no event %q", f[1])
	}
	if f[4] != "" {
		e.ExitCode = new(int)
		*e.ExitCode, codeErr = strconv.Atoi(f[4])
	}
	if f[5] != "" {
		e.Elapsed, elapsedErr = time.ParseDuration(f[5])
	}
	return e, errors.Join(timeErr, eventErr, codeErr, elapsedErr)
}
