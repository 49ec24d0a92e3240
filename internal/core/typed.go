package core

import (
	"context"
	"slices"
	"sync"

	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

// typedLines holds, for the command filter, what has been typed into each pane and not yet entered.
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

// lockIdle takes the lock once none of the panes is being typed into.
func (t *typedLines) lockIdle(ctx context.Context, panes ...tmuxsvc.Pane) error {
	for {
		t.mu.Lock()
		i := slices.IndexFunc(panes, func(pane tmuxsvc.Pane) bool { return t.busy[processOf(pane)] != nil })
		if i < 0 {
			return nil
		}
		done := t.busy[processOf(panes[i])]
		t.mu.Unlock()
		select {
		case <-done:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// checkRun screens the pane's line, which a tracked command would continue.
func (t *typedLines) checkRun(ctx context.Context, filter *policy.Policy, pane tmuxsvc.Pane) error {
	if err := t.lockIdle(ctx, pane); err != nil {
		return err
	}
	line := t.lines[processOf(pane)]
	t.mu.Unlock()
	return filter.CheckRun(line)
}

// allEmpty reports whether nothing waits on any pane's line.
func (t *typedLines) allEmpty() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.lines) == 0 && len(t.busy) == 0
}

// check screens the strokes as typeInto would now, and changes nothing.
func (t *typedLines) check(ctx context.Context, filter *policy.Policy, panes []tmuxsvc.Pane, strokes []policy.Stroke) error {
	if err := t.lockIdle(ctx, panes...); err != nil {
		return err
	}
	defer t.mu.Unlock()
	_, err := t.after(filter, panes, strokes)
	return err
}

// after screens the strokes, and returns the panes' lines to be. The caller holds the lock.
func (t *typedLines) after(filter *policy.Policy, panes []tmuxsvc.Pane, strokes []policy.Stroke) (next []policy.Line, err error) {
	next = make([]policy.Line, len(panes))
	for i, pane := range panes {
		if next[i], err = filter.Type(t.lines[processOf(pane)], strokes...); err != nil {
			return nil, err
		}
	}
	return next, nil
}

// typeInto calls send if the strokes pass the filter in every pane.
func (t *typedLines) typeInto(ctx context.Context, filter *policy.Policy, panes []tmuxsvc.Pane, strokes []policy.Stroke, send func() error) error {
	next, done, err := t.claim(ctx, filter, panes, strokes)
	if err != nil {
		return err
	}
	err = send()
	t.mu.Lock()
	defer t.mu.Unlock()
	close(done)
	for i, pane := range panes {
		if err != nil {
			next[i] = policy.UnknownLine() // any part of the input may have arrived
		}
		key := processOf(pane)
		delete(t.busy, key)
		if t.lines[key] = next[i]; next[i] == (policy.Line{}) {
			delete(t.lines, key)
		}
	}
	return err
}

// claim screens the strokes, marks the panes as busy, and returns their lines to be.
func (t *typedLines) claim(ctx context.Context, filter *policy.Policy, panes []tmuxsvc.Pane, strokes []policy.Stroke) (next []policy.Line, done chan struct{}, err error) {
	if err := t.lockIdle(ctx, panes...); err != nil {
		return nil, nil, err
	}
	defer t.mu.Unlock()
	if next, err = t.after(filter, panes, strokes); err != nil {
		return nil, nil, err
	}
	done = make(chan struct{})
	if t.lines == nil {
		t.lines, t.busy = map[paneProcess]policy.Line{}, map[paneProcess]chan struct{}{}
	}
	for _, pane := range panes {
		t.busy[processOf(pane)] = done
	}
	return next, done, nil
}
