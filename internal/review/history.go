// Package review tells a person what happened in a workspace's sandboxes. It joins
// the log, the commands' records and the journal of changes, and writes the HTML report.
//
// It reads the state directory alone, so it works with no sandbox or server running.
package review

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/cmdlog"
	"github.com/tmux-mcp/tmux-mcp/internal/config"
	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/internal/term/termtext"
	"github.com/tmux-mcp/tmux-mcp/sandbox"
	"github.com/tmux-mcp/tmux-mcp/tracking"
)

// History is what a state directory has recorded. It is not safe for concurrent use.
type History struct {
	settings *config.Settings
	tracker  *tracking.Tracker
	reviews  map[sandboxKey]*sandbox.Review
}

// sandboxKey is a sandbox of a workspace.
type sandboxKey struct{ workspace, sandbox string }

// Open returns the history. It reads nothing yet. The caller closes it.
func Open(settings *config.Settings) *History {
	return &History{settings: settings, reviews: map[sandboxKey]*sandbox.Review{}}
}

// Close releases the history.
func (h *History) Close() {
	if h.tracker != nil {
		h.tracker.Close()
	}
}

// ErrLogOff means that there is no log to read.
var ErrLogOff = errors.New("the command log is off; unset TMUX_MCP_COMMAND_LOG, or set it to a path")

// Scope chooses entries. The zero value has them all.
type Scope struct {
	// Workspace is a path with no symbolic link in it.
	Workspace, Sandbox string
	Since              time.Time
}

// Has reports whether an entry is in the scope.
func (s Scope) Has(e cmdlog.Entry) bool {
	switch {
	case e.Time.Before(s.Since), s.Sandbox != "" && e.Sandbox != s.Sandbox:
		return false
	case e.Workspace == "": // the first release logged only the command's directory
		return s.Workspace == "" || paths.Within(e.Dir, s.Workspace)
	}
	return s.Workspace == "" || e.Workspace == s.Workspace
}

// Entries returns the log's entries in a scope, oldest first, and the number of the others.
func (h *History) Entries(scope Scope) (entries []cmdlog.Entry, others int, err error) {
	if h.settings.CommandLog == "" {
		return nil, 0, ErrLogOff
	}
	entries, err = h.settings.LogFiles().Read(func(e cmdlog.Entry) bool {
		has := scope.Has(e)
		if !has {
			others++
		}
		return has
	})
	return entries, others, err
}

// Command returns a command as last recorded.
func (h *History) Command(id tracking.ID) (tracking.Command, error) {
	if h.tracker == nil {
		tracker, err := tracking.New(tracking.Options{StateDir: h.settings.StateDir})
		if err != nil {
			return tracking.Command{}, err
		}
		h.tracker = tracker
	}
	return h.tracker.Get(id)
}

// WriteOutput writes all that is kept of the output of a command that [History.Command] has returned.
func (h *History) WriteOutput(w io.Writer, cmd tracking.Command) error {
	out, err := h.tracker.Output(cmd.ID)
	if err != nil {
		return err
	}
	defer out.Close()
	last := "\n"
	for offset := int64(0); offset < out.Size(); {
		text, next, err := out.Page(offset, 256<<10)
		if err != nil || next == offset {
			return err
		}
		if _, err := io.WriteString(w, termtext.Visible(text)); err != nil {
			return err
		}
		offset, last = next, text[len(text)-1:]
	}
	if last != "\n" {
		_, err = fmt.Fprintln(w)
	}
	return err
}

// Changes returns the review of an entry's sandbox, or nil if it names none.
func (h *History) Changes(e cmdlog.Entry) *sandbox.Review {
	at := sandboxKey{cmp.Or(e.Workspace, h.settings.Workspace), e.Sandbox}
	changes, known := h.reviews[at]
	if !known {
		if opened, err := sandbox.OpenReview(h.settings.StateDir, at.sandbox, at.workspace); err == nil {
			changes = opened
		}
		h.reviews[at] = changes
	}
	return changes
}
