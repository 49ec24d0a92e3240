// Package dialect holds what the dialects, in its subdirectories, share.
//
// A dialect translates a set of tools to and from the operations of package
// core. It has no tmux syntax, tracking or policy of its own.
package dialect

import (
	"context"
	"encoding/json"
	"strings"
	"sync"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/core"
	"github.com/tmux-mcp/tmux-mcp/internal/mcp/mcpserver"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

// A Definition is all that the program needs to offer a dialect.
type Definition struct {
	Conventions core.Conventions
	// Declare returns the tools. The core has not been started yet, so only its settings may be used.
	Declare func(*core.Core) mcpserver.Dialect
	// Close, if set, runs at the end, while the core still works.
	Close func()
}

// Seconds converts a timeout, which a client may give as any number.
func Seconds(seconds float64) time.Duration {
	const year = 365 * 24 * 60 * 60
	return time.Duration(min(max(seconds, 0), year) * float64(time.Second))
}

// Heartbeat reports the seconds that a wait has taken, if the client asked for
// progress, until stop is called.
func Heartbeat(ctx context.Context, timeout time.Duration, message string) (stop func()) {
	if !mcpserver.WantsProgress(ctx) {
		return func() {}
	}
	start, done := time.Now(), make(chan struct{})
	var beating sync.WaitGroup
	beating.Go(func() {
		ticker := time.NewTicker(time.Second)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				mcpserver.Progress(ctx, time.Since(start).Round(time.Second).Seconds(), timeout.Seconds(), message)
			case <-done:
				return
			}
		}
	})
	return func() {
		close(done)
		beating.Wait() // no notification may follow the result
	}
}

// AwaitProgram gives a new pane a moment to replace the sh that launches its
// program, so that a description of it names that program.
func AwaitProgram(ctx context.Context, c *core.Core, ref core.Ref) {
	const longest = 100 * time.Millisecond
	for start := time.Now(); time.Since(start) < longest; time.Sleep(2 * time.Millisecond) {
		pane, err := c.Layout.Find(ctx, ref, tmuxsvc.PaneLevel)
		if err != nil || pane.Command != "sh" {
			return
		}
	}
}

// IndentedJSON encodes a value with an indent of two spaces, and no newline at the end.
func IndentedJSON(value any) (string, error) {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err := encoder.Encode(value)
	return strings.TrimSuffix(text.String(), "\n"), err
}
