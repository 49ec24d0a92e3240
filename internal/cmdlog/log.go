package cmdlog

import (
	"cmp"
	"fmt"
	"log/slog"
	"sync"
	"time"
)

// File is where one of the log's files is. Unless Limit is zero, it is rotated at half
// that many bytes, and one previous file is kept.
type File struct {
	// Path is empty for a file that is not written.
	Path  string `json:"path,omitempty"`
	Limit int64  `json:"limit,omitempty"`
}

// Files are the log's two files. The zero value is a log that is off.
type Files struct{ Events, Commands File }

// Log appends to a log, which other processes may be appending to as well. It is safe
// for concurrent use. A nil Log records nothing.
type Log struct {
	events, commands appender
	origin           Origin
	warn             func(error)
	warned           sync.Once
}

// Origin gives the fields that an entry leaves empty.
type Origin struct{ Workspace, Sandbox, Client string }

// New returns a log. It touches no file yet.
func New(files Files, origin Origin) *Log {
	if files == (Files{}) {
		return nil
	}
	warn := func(err error) { slog.Warn("cannot write the command log", "error", err) }
	return &Log{events: appender{File: files.Events}, commands: appender{File: files.Commands}, origin: origin, warn: warn}
}

// Record appends an entry, dated now if it has no time. It cannot fail, since the log
// must never break what it records; the first failure is a warning on stderr.
func (l *Log) Record(e Entry) {
	if l == nil {
		return
	}
	if e.Time.IsZero() {
		e.Time = time.Now()
	}
	e.Workspace = cmp.Or(e.Workspace, l.origin.Workspace)
	e.Sandbox = cmp.Or(e.Sandbox, l.origin.Sandbox)
	e.Client = cmp.Or(e.Client, l.origin.Client)

	line, err := e.MarshalJSON()
	if err == nil {
		err = l.events.append(string(line) + "\n")
	}
	if e.Event.OfCommand() {
		err = cmp.Or(l.commands.append(e.plainLine()+"\n"), err)
	}
	if err != nil {
		l.warned.Do(func() { l.warn(fmt.Errorf("commands are not being logged: %w", err)) })
	}
}

// Workspace returns the one that entries have by default.
func (l *Log) Workspace() string {
	if l == nil {
		return ""
	}
	return l.origin.Workspace
}
