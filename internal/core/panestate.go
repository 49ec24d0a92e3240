package core

import (
	"sync"

	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

// paneState is all that this process keeps about one pane's program.
type paneState struct {
	// line is, for the command filter, what has been typed and not yet entered.
	line policy.Line
	// typing is set while a call holds the pane's [lineLock], and closes after that.
	typing chan struct{}
	// unended measures the input since the last line end.
	unended unendedLine
	// watched is the last [Input.Watched] input.
	watched *watchedInput
	pipe    *pipe
}

// paneKey tells a pane from what it becomes when it is respawned.
type paneKey struct {
	id  tmuxsvc.PaneID
	pid int
}

func keyOf(pane tmuxsvc.Pane) paneKey { return paneKey{pane.ID, pane.PID} }

// paneTable holds the states that are not zero.
type paneTable struct {
	mu     sync.Mutex
	states map[paneKey]paneState
}

// update changes a pane's state, and returns it as it was.
func (t *paneTable) update(pane tmuxsvc.Pane, change func(*paneState)) paneState {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.updateLocked(pane, change)
}

func (t *paneTable) updateLocked(pane tmuxsvc.Pane, change func(*paneState)) paneState {
	key := keyOf(pane)
	before := t.states[key]
	after := before
	change(&after)
	if after == (paneState{}) {
		delete(t.states, key)
	} else {
		t.states[key] = after
	}
	return before
}

func (t *paneTable) get(pane tmuxsvc.Pane) paneState { return t.update(pane, func(*paneState) {}) }

// claimTyping marks all the panes as being typed into until done closes, and returns
// their lines. If another call has one of them, it returns what to wait for instead.
func (t *paneTable) claimTyping(panes []tmuxsvc.Pane, done chan struct{}) (lines []policy.Line, other <-chan struct{}) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, pane := range panes {
		if typing := t.states[keyOf(pane)].typing; typing != nil {
			return nil, typing
		}
	}
	for _, pane := range panes {
		lines = append(lines, t.updateLocked(pane, func(state *paneState) { state.typing = done }).line)
	}
	return lines, nil
}

// linesAreEmpty reports whether this process has left nothing on any pane's line.
func (t *paneTable) linesAreEmpty() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, state := range t.states {
		if state.line != (policy.Line{}) || state.typing != nil {
			return false
		}
	}
	return true
}
