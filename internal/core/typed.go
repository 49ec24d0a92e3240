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

// typedLines holds, for the command filter, what has been typed into each pane and not yet entered.
//
// The text stays in this process, as it may be a secret. Other processes see only
// that we own the pane's [typistRole], and then treat the line as unknown.
type typedLines struct {
	mu    sync.Mutex
	lines map[paneProcess]policy.Line
	// busy holds the panes that are being typed into, each with a channel that
	// closes when that ends. Paced typing is slow, and must hold up no other pane.
	busy map[paneProcess]chan struct{}
}

// paneProcess tells a pane from what it becomes when it is respawned.
type paneProcess struct {
	pane tmuxsvc.PaneID
	pid  int
}

func processOf(pane tmuxsvc.Pane) paneProcess { return paneProcess{pane.ID, pane.PID} }

// typistRole is owned while a process types into a pane, and until its line is empty again.
func typistRole(pane tmuxsvc.Pane) tmuxsvc.Role { return tmuxsvc.Role(fmt.Sprint("typist-", pane.PID)) }

// thisTypist is this process, as the owner of a [typistRole].
var thisTypist = rand.Text()

// typistWait is how long another process is given to finish its line.
const typistWait = 500 * time.Millisecond

// allEmpty reports whether this process has left nothing on any pane's line.
func (t *typedLines) allEmpty() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.lines) == 0 && len(t.busy) == 0
}

// checkRun screens the pane's line, which a tracked command would continue.
func (p place) checkRun(ctx context.Context, filter *policy.Policy) error {
	if !filter.FiltersCommands() {
		return nil
	}
	lock, err := p.lockLines(ctx, []tmuxsvc.Pane{p.pane})
	if err != nil {
		return err
	}
	defer lock.unlock(ctx)
	return filter.CheckRun(lock.lines[0])
}

// A lineLock is the sole right to type into some panes, with what is on their lines.
type lineLock struct {
	place
	panes []tmuxsvc.Pane
	lines []policy.Line
	done  chan struct{}
	once  sync.Once
}

// lockLines waits until none of the panes is being typed into.
func (p place) lockLines(ctx context.Context, panes []tmuxsvc.Pane) (*lineLock, error) {
	l := &lineLock{place: p, panes: panes, lines: make([]policy.Line, len(panes)), done: make(chan struct{})}
	for other := l.tryLock(); other != nil; other = l.tryLock() {
		select {
		case <-other:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
	deadline := time.Now().Add(typistWait)
	for i := 0; i < len(panes); {
		owner, err := p.tmux.SwapOwner(ctx, panes[i].ID, typistRole(panes[i]), tmuxsvc.NoOwner, thisTypist)
		switch {
		case err != nil:
			l.unlock(ctx)
			return nil, err
		case owner == tmuxsvc.NoOwner: // another process may have cleared our line
			l.lines[i] = policy.Line{}
		case owner == thisTypist:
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

// tryLock marks the panes as busy within this process, or returns what to wait for.
func (l *lineLock) tryLock() <-chan struct{} {
	t := &l.server.lines
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.lines == nil {
		t.lines, t.busy = map[paneProcess]policy.Line{}, map[paneProcess]chan struct{}{}
	}
	for _, pane := range l.panes {
		if other := t.busy[processOf(pane)]; other != nil {
			return other
		}
	}
	for i, pane := range l.panes {
		t.busy[processOf(pane)], l.lines[i] = l.done, t.lines[processOf(pane)]
	}
	return nil
}

// screen returns the lines as the strokes would leave them, if the filter allows that.
func (l *lineLock) screen(filter *policy.Policy, strokes []policy.Stroke) (next []policy.Line, err error) {
	next = make([]policy.Line, len(l.lines))
	for i, line := range l.lines {
		if next[i], err = filter.Type(line, strokes...); err != nil {
			return nil, err
		}
	}
	return next, nil
}

// typeAndUnlock calls send, which turns the lines into next. It takes over those of other processes.
func (l *lineLock) typeAndUnlock(ctx context.Context, next []policy.Line, send func() error) error {
	defer l.unlock(ctx)
	for i, pane := range l.panes {
		if l.lines[i] != policy.UnknownLine() {
			continue
		}
		if _, err := l.tmux.SwapOwner(ctx, pane.ID, typistRole(pane), tmuxsvc.AnyOwner, thisTypist); err != nil {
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
				// After a failure others take the line for unknown, which is safe.
				_, _ = l.tmux.SwapOwner(context.WithoutCancel(ctx), pane.ID, typistRole(pane), thisTypist, tmuxsvc.NoOwner)
			}
		}
		t := &l.server.lines
		t.mu.Lock()
		defer t.mu.Unlock()
		for i, pane := range l.panes {
			key := processOf(pane)
			delete(t.busy, key)
			t.lines[key] = l.lines[i]
			if l.lines[i] == (policy.Line{}) {
				delete(t.lines, key)
			}
		}
		close(l.done)
	})
}
