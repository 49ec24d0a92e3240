package keeper

import (
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/cmdlog"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/changes"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/journal"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
)

// changeLogger returns a function that logs a summary of a journal's entry that has ended.
// That returns at once, since the command's result waits for it.
func changeLogger(s spec.Spec, j journal.Journal) func(journal.Entry) {
	log := s.Log()
	jobs := cmdlog.NewThrottle(log) // a sandbox can start any number of them
	return func(e journal.Entry) {
		if log == nil {
			return
		}
		entry := cmdlog.Entry{Time: time.Now(), Event: cmdlog.Change, CommandID: e.ID}
		go func() {
			r, _ := j.Entry(e.ID, e.Time).Read() // what cannot be read has no changes
			diff := changes.Recorded([]journal.Record{r}, j.Contents(), journal.NewGrouper(s.Workspace, j.Tree), changes.Selection{})
			entry.Text = diff.Brief()
			switch {
			case diff.IsEmpty():
			case r.Origin == journal.Command:
				log.Record(entry)
			default:
				entry.Kind = string(r.Origin)
				jobs.Record(entry)
			}
		}()
	}
}
