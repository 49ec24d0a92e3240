package native

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/core"
	"github.com/tmux-mcp/tmux-mcp/internal/mcp/mcpserver"
	"github.com/tmux-mcp/tmux-mcp/tracking"
)

const (
	// clientTimeout is when a call counts as given up although it was not cancelled:
	// a client may stop waiting after a minute and not say so.
	clientTimeout = 55 * time.Second
	// maxCancelledRuns bounds what is remembered for clients that never call again.
	maxCancelledRuns = 256
)

// unansweredRuns holds the calls of run that have started a command and not told their
// client its id. A client that gives up on one must learn the id, and not run it twice.
type unansweredRuns struct {
	mu   sync.Mutex
	runs []*unansweredRun
}

// runKey is what a retry has in common with the first call.
type runKey struct {
	client mcpserver.ClientID
	ref    core.Ref
	text   string
}

type unansweredRun struct {
	runKey
	id               tracking.ID
	since            time.Time
	cancelled, named bool
}

func (r *unansweredRun) givenUp() bool { return r.cancelled || time.Since(r.since) > clientTimeout }

// add notes a call that waits for a command. The call must call end as it returns.
func (u *unansweredRuns) add(key runKey, id tracking.ID) (end func(cancelled bool)) {
	run := &unansweredRun{runKey: key, id: id, since: time.Now()}
	u.mu.Lock()
	defer u.mu.Unlock()
	u.runs = slices.DeleteFunc(u.runs, func(r *unansweredRun) bool { return r.id == id })
	u.runs = append(u.runs, run)
	return func(cancelled bool) {
		u.mu.Lock()
		defer u.mu.Unlock()
		run.cancelled = cancelled
		excess := len(u.runs) - maxCancelledRuns
		u.runs = slices.DeleteFunc(u.runs, func(r *unansweredRun) bool {
			if r.cancelled {
				excess--
				return excess >= 0
			}
			return r == run
		})
	}
}

// givenUp returns the command of the latest such call that the client gave up on, or "".
func (u *unansweredRuns) givenUp(key runKey) tracking.ID {
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, r := range slices.Backward(u.runs) {
		if r.runKey == key && r.givenUp() {
			return r.id
		}
	}
	return ""
}

// notices names, once, each command whose call the client has given up on.
func (u *unansweredRuns) notices(ctx context.Context) (lines []string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, r := range u.runs {
		if r.client == mcpserver.ClientOf(ctx) && r.givenUp() && !r.named {
			r.named = true
			lines = append(lines, fmt.Sprintf("An earlier run of %.80q gave you no result, but was not stopped: wait for command_id %s, or cancel it.", r.text, r.id))
		}
	}
	return lines
}
