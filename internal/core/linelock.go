package core

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

// inputRole names a pane's cross-process input lock. A process owns it while it types into the
// pane, and until the input line is empty again.
func inputRole(pane tmuxsvc.Pane) tmuxsvc.Role { return tmuxsvc.Role(fmt.Sprint("typist-", pane.PID)) }

// thisProcess is this process, as the owner of an [inputRole].
var thisProcess = rand.Text()

// otherProcessWait is how long another process is given to finish its line.
const otherProcessWait = 500 * time.Millisecond

// checkRun checks the pane's line, which a tracked command would continue.
func (t resolvedTarget) checkRun(ctx context.Context, filter *policy.Policy) error {
	if !filter.FiltersCommands() {
		return nil
	}
	lock, err := t.lockLines(ctx, []tmuxsvc.Pane{t.pane})
	if err != nil {
		return err
	}
	defer lock.unlock(ctx)
	return filter.CheckRun(lock.lines[0])
}

// A lineLock is the sole right to type into some panes, with what is on their lines.
//
// That text stays in this process, as it may be a secret. Other processes see only
// that we have the pane's [inputRole], and then treat the line as unknown.
type lineLock struct {
	tmux  *tmuxsvc.Server
	table *paneTable
	panes []tmuxsvc.Pane
	lines []policy.Line
	done  chan struct{}
	once  sync.Once
}

// lockLines waits until none of the panes is being typed into.
func (t resolvedTarget) lockLines(ctx context.Context, panes []tmuxsvc.Pane) (*lineLock, error) {
	l := &lineLock{tmux: t.tmux, table: &t.server.panes, panes: panes, done: make(chan struct{})}
	for {
		var other <-chan struct{}
		l.lines, other = l.table.claimTyping(panes, l.done)
		if other == nil {
			break
		}
		select {
		case <-other:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
	deadline := time.Now().Add(otherProcessWait)
	for i := 0; i < len(panes); {
		owner, err := t.tmux.SwapOwner(ctx, panes[i].ID, inputRole(panes[i]), tmuxsvc.NoOwner, thisProcess)
		switch {
		case err != nil:
			l.unlock(ctx)
			return nil, err
		case owner == tmuxsvc.NoOwner: // another process may have cleared our line
			l.lines[i] = policy.Line{}
		case owner == thisProcess:
		case time.Now().Before(deadline):
			time.Sleep(5 * time.Millisecond)
			continue
		default:
			l.lines[i] = policy.UnknownLine()
		}
		i++
	}
	return l, nil
}

// check returns the lines as the strokes would leave them, if the filter allows that.
func (l *lineLock) check(filter *policy.Policy, strokes []policy.Stroke) (next []policy.Line, err error) {
	next = make([]policy.Line, len(l.lines))
	for i, line := range l.lines {
		next[i], err = filter.Type(line, strokes...)
		if err != nil {
			return nil, err
		}
	}
	return next, nil
}

// typeAndUnlock calls send, and stores next as the panes' input lines. It first takes the
// [inputRole] of each pane whose line is unknown.
func (l *lineLock) typeAndUnlock(ctx context.Context, next []policy.Line, send func() error) error {
	defer l.unlock(ctx)
	for i, pane := range l.panes {
		if l.lines[i] != policy.UnknownLine() {
			continue
		}
		if _, err := l.tmux.SwapOwner(ctx, pane.ID, inputRole(pane), tmuxsvc.AnyOwner, thisProcess); err != nil {
			return err
		}
	}
	err := send()
	l.lines = next
	if err != nil { // any part of the input may have arrived
		l.lines = slices.Repeat([]policy.Line{policy.UnknownLine()}, len(next))
	}
	return err
}

// unlock stores the lines, and frees the empty ones for other processes. Later calls do nothing.
func (l *lineLock) unlock(ctx context.Context) {
	l.once.Do(func() {
		for i, pane := range l.panes {
			if l.lines[i] == (policy.Line{}) {
				// If this fails, other processes treat the line as unknown, which is safe.
				_, _ = l.tmux.SwapOwner(context.WithoutCancel(ctx), pane.ID, inputRole(pane), thisProcess, tmuxsvc.NoOwner)
			}
			l.table.update(pane, func(state *paneState) { state.line, state.typing = l.lines[i], nil })
		}
		close(l.done)
	})
}
