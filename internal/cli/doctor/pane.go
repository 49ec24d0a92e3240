package doctor

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/core"
	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
	"github.com/tmux-mcp/tmux-mcp/tracking"
)

const (
	// trial counts the characters in two bytes of UTF-8, and fails in a known way.
	trial         = `sh -c 'printf "\303\251" | wc -m; exit 7'`
	trialExitCode = 7
	trialTimeout  = 30 * time.Second
)

// checkPane does what an agent would, but past the operator's filters and off the record.
func (e *examination) checkPane(ctx context.Context) {
	s := *e.settings
	s.CommandLog, s.Record, s.MaxSandboxes = "", "", 0
	c := core.New(&s, core.Conventions{DefaultSession: "doctor"})
	defer c.Close()
	p, err := policy.New(policy.Rules{Sandboxed: s.Rules.Sandboxed, Own: s.Rules.Own, HostSockets: s.Rules.HostSockets}, nil)
	if err == nil {
		err = c.Start(ctx, p, io.Discard)
	}
	if err != nil {
		e.fail("pane", err, "")
		return
	}
	if own := c.Servers.Resolve(ctx, core.Address{}); own.Sandbox() == "" {
		e.checkOwnServer(ctx, c, own)
		return
	}
	err = withSandbox(ctx, c, core.Confinement{}, func(a core.Address) error {
		e.checkShell(ctx, c, a)
		return nil
	})
	if err != nil {
		e.fail("sandbox", err, "")
	} else if s.Sandboxed() {
		e.checkLimits(ctx, c)
	}
}

// checkOwnServer only looks, since the sessions there are somebody's.
func (e *examination) checkOwnServer(ctx context.Context, c *core.Core, own core.Address) {
	if sessions, err := core.OrNone(c.Layout.Sessions(ctx, own)); err != nil {
		e.fail("server", err, "")
	} else {
		e.warn("server", fmt.Sprintf("%s has %d sessions, and is not sandboxed", own, len(sessions)), "")
	}
}

func withSandbox(ctx context.Context, c *core.Core, asked core.Confinement, try func(core.Address) error) error {
	a, _, err := c.Sandboxes.Create(ctx, "doctor-"+strings.ToLower(rand.Text()[:8]), asked, tmuxsvc.SessionSpec{}, core.Start{NoHistory: true})
	if err != nil {
		return err
	}
	return errors.Join(try(a), c.Sandboxes.Stop(context.WithoutCancel(ctx), a))
}

func (e *examination) checkShell(ctx context.Context, c *core.Core, a core.Address) {
	shell := e.settings.Shell
	output, err := runTrial(ctx, c, a)
	if err != nil {
		e.fail("shell", fmt.Errorf("%s: %w", shell, err),
			"set TMUX_MCP_SHELL to bash, zsh or fish, and see that its rc files neither exit nor wait for input")
		return
	}
	e.ok("shell", "%s ran a command in a pane, and gave its exit code", shell)
	if strings.TrimSpace(output) == "1" {
		e.ok("locale", "UTF-8")
	} else {
		e.warn("locale", "programs in a pane do not read UTF-8",
			"start tmux-mcp with LANG=C.UTF-8, and with LC_ALL and LC_CTYPE unset; `locale -a` lists the locales that there are")
	}
}

func runTrial(ctx context.Context, c *core.Core, a core.Address) (output string, err error) {
	cmd, err := c.Commands.Submit(ctx, core.Ref{Server: a}, core.Request{Request: tracking.Request{Text: trial, SuppressHistory: true}})
	if err == nil {
		cmd, err = c.Commands.Wait(ctx, cmd.ID, tracking.WaitOptions{Timeout: trialTimeout})
	}
	switch {
	case err != nil:
		return "", err
	case cmd.ExitCode == nil:
		return "", fmt.Errorf("a command in a pane did not finish: %s %s", cmd.Status, cmd.Reason)
	case *cmd.ExitCode != trialExitCode:
		return "", fmt.Errorf("a command that exits with %d was seen to exit with %d", trialExitCode, *cmd.ExitCode)
	}
	_, page, err := c.Commands.ReadOutput(ctx, cmd.ID, core.Slice{MaxBytes: 256})
	return page.Text, err
}

func (e *examination) checkLimits(ctx context.Context, c *core.Core) {
	var asked core.Confinement
	if e.settings.Memory == 0 && e.settings.CPUs == 0 {
		asked = core.Confinement{Memory: 1 << 30, CPUs: 1}
	}
	err := withSandbox(ctx, c, asked, func(a core.Address) error {
		info, err := c.Servers.Describe(ctx, a)
		if err == nil {
			e.ok("cgroups", "limits are enforced by %s", info.LimitsBy)
		}
		return err
	})
	if err != nil {
		e.warn("cgroups", err.Error(), "")
	}
}
