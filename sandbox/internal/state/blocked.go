package state

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/cmdlog"
	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
)

const maxBlockedLog = 1 << 20

// blockedFile has a line of JSON for each refusal since the sandbox started.
func (d Dir) blockedFile() string { return d.Run("blocked") }

// BlockedLog records what a sandbox stops: for commands' results, in the event log, and in denials.log for the operator.
type BlockedLog struct {
	mu       sync.Mutex
	dir      Dir
	operator string
	events   *cmdlog.Throttle
}

// NewBlockedLog returns the log of a running sandbox.
func NewBlockedLog(dir Dir, s spec.Spec) *BlockedLog {
	return &BlockedLog{dir: dir, operator: filepath.Join(s.StateDir, "denials.log"), events: cmdlog.NewThrottle(s.Log())}
}

// Add records a refusal.
func (l *BlockedLog) Add(b spec.Blocked) {
	l.mu.Lock()
	defer l.mu.Unlock()
	b.Command = l.dir.Commands().Running(b.Pane)
	l.events.Record(cmdlog.Entry{Event: cmdlog.Block, Kind: string(b.Kind), Text: b.What, RequestID: string(b.RequestID)})
	line, _ := json.Marshal(b) // strings always encode
	appendLine(l.dir.blockedFile(), string(line))
	appendLine(l.operator, fmt.Sprintf("%s %s: blocked %s %.1000q", time.Now().UTC().Format(time.RFC3339), l.dir.Name(), b.Kind, b.What))
}

// undecidedFile exists while a write that has begun may yet be refused.
func (d Dir) undecidedFile() string { return d.Run("undecided") }

// SetUndecided says whether a write that has begun may yet be refused.
func (l *BlockedLog) SetUndecided(undecided bool) {
	if undecided {
		_ = os.WriteFile(l.dir.undecidedFile(), nil, 0o600) // at worst a result lacks the refusal
		return
	}
	_ = os.Remove(l.dir.undecidedFile())
}

// AwaitDecisions gives the broker a moment to judge a file that a command has just closed.
func (d Dir) AwaitDecisions() {
	const patience = 250 * time.Millisecond
	for deadline := time.Now().Add(patience); paths.Exists(d.undecidedFile()) && time.Now().Before(deadline); {
		time.Sleep(PollInterval)
	}
}

// appendLine appends to a log, which it first rotates if it is full.
func appendLine(path, line string) {
	info, err := os.Stat(path)
	if err == nil && info.Size() > maxBlockedLog {
		_ = os.Rename(path, path+".1")
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return
	}
	defer file.Close()
	_, _ = file.WriteString(line + "\n")
}

// BlockedOffset returns a position for [Dir.BlockedSince].
func (d Dir) BlockedOffset() int64 {
	info, err := os.Stat(d.blockedFile())
	if err != nil {
		return 0
	}
	return info.Size()
}

// BlockedSince returns the first few distinct refusals after a position, except those of other panes and
// other commands: the next in a pane's queue may begin before this one is seen to end.
func (d Dir) BlockedSince(offset int64, pane int, command string) (all []spec.Blocked) {
	const limit = 10
	size := d.BlockedOffset()
	if size == offset {
		return nil
	}
	if size < offset {
		offset = 0 // the log filled up and began again
	}
	log, err := os.Open(d.blockedFile())
	if err != nil {
		return nil
	}
	defer log.Close()
	data, _ := io.ReadAll(io.NewSectionReader(log, offset, size-offset))
	for line := range bytes.Lines(data) {
		var b spec.Blocked
		if json.Unmarshal(line, &b) != nil || !slices.Contains([]int{0, pane}, b.Pane) || !slices.Contains([]string{"", command}, b.Command) {
			continue
		}
		isRepeat := slices.ContainsFunc(all, func(other spec.Blocked) bool { return other.What == b.What && other.RequestID == b.RequestID })
		if !isRepeat && len(all) < limit {
			all = append(all, b)
		}
	}
	return all
}
