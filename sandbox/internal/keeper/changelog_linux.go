package keeper

import (
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/cmdlog"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/changes"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/journal"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
)

// changeLogger returns a function that logs a summary of a journal's entry that has ended, or nil if the log is off.
func changeLogger(s spec.Spec, j journal.Journal) func(journal.Record, time.Time) {
	log := s.Log()
	if log == nil {
		return nil
	}
	jobs := cmdlog.NewThrottle(log) // a sandbox can start any number of them
	return func(r journal.Record, ended time.Time) {
		diff := changes.Recorded([]journal.Record{r}, j.Contents(), journal.NewGrouper(s.Workspace, j.Tree), changes.Selection{})
		entry := cmdlog.Entry{Time: ended, Event: cmdlog.Change, CommandID: r.ID, Text: diff.Brief()}
		switch {
		case diff.IsEmpty():
		case r.Origin == journal.Command:
			log.Record(entry)
		default:
			entry.Kind = string(r.Origin)
			jobs.Record(entry)
		}
	}
}
