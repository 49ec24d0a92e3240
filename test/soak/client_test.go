//go:build linux

package soak_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

type args = e2e.Args

// reply holds the fields of any tool's result.
type reply struct {
	ID                   string `json:"command_id"`
	Status, Output, Text string
	Reason               string
	ExitCode             *int `json:"exit_code"`
	Matched              bool
	Matches              []struct{ Text string }
	Panes                []struct{ Session string }
	Changes              struct{ Files []string }
	Blocked              []struct {
		What    string
		Request string `json:"request_id"`
	}
}

// errDisturbed marks an outcome that only a fault can excuse: a failed call or
// a lost command. Any other error is a wrong result or a hang, which nothing does.
var errDisturbed = errors.New("disturbed")

// A client is one agent with a process of its own. It shares one session
// with the others at its site, and has a session by its own name for what cannot be shared.
type client struct {
	t       *testing.T
	env     *e2e.Env
	site    *site
	name    string
	random  *rand.Rand
	lasting bool

	server *e2e.Server
	calls  int
	done   map[string]int
}

func (c *client) start() { c.server = c.env.Start(c.site.options...) }

const sharedSession = "workspace"

// runShared runs a command in the shared session, which a fault may have ended.
func (c *client) runShared(arguments args) (reply, error) {
	arguments["target"] = sharedSession
	r, err := c.call("run", arguments)
	if why := fmt.Sprint(err); strings.Contains(why, "not found") || strings.Contains(why, "create a session") {
		_, _ = c.call("create", args{"kind": "session", "name": sharedSession}) // another client may be first
		return c.call("run", arguments)
	}
	return r, err
}

func (c *client) restart() {
	c.stop()
	c.start()
}

func (c *client) stop() {
	c.server.Kill()
	if stderr := c.server.Stderr(); strings.Contains(stderr, "DATA RACE") || strings.Contains(stderr, "panic") {
		c.t.Errorf("%s: %s", c.name, stderr)
	}
	c.server.Stdout.Close()
}

func (c *client) call(tool string, arguments args) (reply, error) {
	c.calls++
	return ask(c.t.Context(), c.server, tool, arguments)
}

func ask(ctx context.Context, server *e2e.Server, tool string, arguments args) (r reply, err error) {
	ctx, cancel := context.WithTimeout(ctx, 3*testenv.Patience)
	defer cancel()
	result, err := server.Do(ctx, &mcp.CallToolParams{Name: tool, Arguments: arguments})
	switch {
	case err != nil:
		return r, fmt.Errorf("%s %v: %w", tool, arguments, err)
	case result.IsError:
		return r, fmt.Errorf("%w: %s %v: %s", errDisturbed, tool, arguments, result.Text)
	}
	return r, result.Decode(&r)
}

// finish waits for a command that needs no input.
func (c *client) finish(r reply, err error) (reply, error) {
	deadline := time.Now().Add(2 * testenv.Patience)
	for err == nil && (r.Status == "queued" || r.Status == "running" || r.Status == "waiting_for_input") {
		if time.Now().After(deadline) {
			return r, fmt.Errorf("a command hangs: %+v", r)
		}
		r, err = c.call("wait", args{"command_id": r.ID, "timeout": 10})
	}
	return r, err
}

func expect(r reply, err error, status string, code int, output string) error {
	switch {
	case err != nil:
		return err
	case r.Status == "lost" && r.Reason != "":
		return fmt.Errorf("%w: %s was lost: %s", errDisturbed, r.ID, r.Reason)
	case r.Status != status || r.ExitCode == nil || *r.ExitCode != code || !strings.HasPrefix(r.Output, output) || status == "completed" && r.Output != output:
		return fmt.Errorf("got %+v, want %s with exit code %d and output %q", r, status, code, output)
	}
	return nil
}

func (c *client) work(calls int) {
	total := 0
	for _, a := range actions {
		total += a.weight
	}
	for end := c.calls + calls; c.calls < end && !c.t.Failed(); {
		chosen := 0
		for roll := c.random.IntN(total); roll >= actions[chosen].weight; chosen++ {
			roll -= actions[chosen].weight
		}
		a, calm := actions[chosen], c.site.ended.Load()
		switch err := a.do(c); {
		case errors.Is(err, errNotHere):
		case err == nil:
			c.done[a.name]++
		case errors.Is(err, errDisturbed) && c.site.begun.Load() > calm:
			c.done["excused"]++
		default:
			c.t.Errorf("%s, call %d, %s: %v", c.name, c.calls, a.name, err)
		}
	}
}
