// Package doctor finds out what this machine gives by trying it, and says how
// to get what is missing. It leaves existing sandboxes alone.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/tmux-mcp/tmux-mcp/internal/config"
	"github.com/tmux-mcp/tmux-mcp/internal/person/cast"
	"github.com/tmux-mcp/tmux-mcp/sandbox"
)

// Verdict is how a check came out.
type Verdict string

// The verdicts.
const (
	OK Verdict = "ok"
	// Warning means that tmux-mcp works, with less than it could have.
	Warning Verdict = "warn"
	// Failure means that it does not work under these settings.
	Failure Verdict = "fail"
)

// Finding is the outcome of one check.
type Finding struct {
	Check   string  `json:"check"`
	Verdict Verdict `json:"verdict"`
	Detail  string  `json:"detail"`
	Fix     string  `json:"fix,omitempty"`
	// Gaps is what the tier in force does not stop.
	Gaps []string `json:"gaps,omitempty"`
}

// examination is one run of the checks.
type examination struct {
	settings *config.Settings
	report   func(Finding)
	failed   bool
}

// Examine reports each finding as it is made, and says whether none was a failure.
func Examine(ctx context.Context, load func() (*config.Settings, error), report func(Finding)) (healthy bool) {
	e := &examination{report: report}
	var err error
	if e.settings, err = load(); err != nil {
		e.fail("settings", err, "correct it; `tmux-mcp --help` lists every setting")
		return false
	}
	e.checkSettings()
	e.checkTmux(ctx)
	e.checkWorkspace()
	if e.checkState() {
		e.checkTiers(ctx)
	}
	if !e.failed {
		e.checkPane(ctx)
	}
	if !e.failed && e.settings.Sandboxed() {
		e.checkInside(ctx)
	}
	return !e.failed
}

func (e *examination) ok(check, format string, args ...any) {
	e.report(Finding{Check: check, Verdict: OK, Detail: fmt.Sprintf(format, args...)})
}

func (e *examination) warn(check, detail, fix string) {
	e.report(Finding{Check: check, Verdict: Warning, Detail: detail, Fix: fix})
}

func (e *examination) fail(check string, err error, fix string) {
	e.failed = true
	e.report(Finding{Check: check, Verdict: Failure, Detail: err.Error(), Fix: fix})
}

func (e *examination) checkSettings() {
	for _, warning := range e.settings.Warnings {
		e.warn("settings", warning, "")
	}
	if len(e.settings.Warnings) == 0 {
		e.ok("settings", "valid, for the %s dialect", e.settings.Dialect)
	}
}

func (e *examination) checkWorkspace() {
	s := e.settings
	if _, err := os.ReadDir(s.Workspace); err != nil {
		e.fail("workspace", err, "set TMUX_MCP_WORKSPACE to a directory that you can read")
	} else if s.WorkspaceMode != sandbox.ReadWrite {
		e.ok("workspace", "%s (%s)", s.Workspace, s.WorkspaceMode)
	} else if err := tryWriting(s.Workspace); err != nil {
		e.warn("workspace", err.Error(), fmt.Sprintf("run `sudo chown %d %q`, or set TMUX_MCP_WORKSPACE to another directory", os.Getuid(), s.Workspace))
	} else {
		e.ok("workspace", "%s is writable", s.Workspace)
	}
}

func (e *examination) checkState() bool {
	s := e.settings
	if err := tryMaking(s.StateDir); err != nil {
		e.fail("state", err, "set TMUX_MCP_STATE_DIR to a writable directory on a local file system")
		return false
	}
	e.ok("state", "%s is writable", s.StateDir)
	if s.CommandLog != "" {
		if err := tryMaking(filepath.Dir(s.CommandLog)); err != nil {
			e.warn("log", err.Error(), "set TMUX_MCP_COMMAND_LOG to a path that you can write, or to off")
		}
	}
	if s.Record != "" {
		if err := cast.Prepare(cast.Options{Dir: s.Record, StateDir: s.StateDir}); err != nil {
			e.fail("recordings", err, "set TMUX_MCP_RECORD to a directory that you can write")
		}
	}
	return true
}

func tryMaking(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return tryWriting(dir)
}

func tryWriting(dir string) error {
	trial, err := os.MkdirTemp(dir, ".doctor")
	if err != nil {
		return fmt.Errorf("cannot write in %s: %w", dir, err)
	}
	return os.Remove(trial)
}

func (e *examination) checkTiers(ctx context.Context) {
	s := e.settings
	if !s.Sandboxed() {
		e.warn("tier", "off: commands run unconfined, with all your rights", "set TMUX_MCP_SANDBOX=auto")
		return
	}
	spec := s.SandboxSpec("")
	spec.Limits, spec.MaxSandboxes = sandbox.Limits{}, 0 // the limits have a check of their own
	tiers := sandbox.Probe(ctx, spec)
	inForce := slices.IndexFunc(tiers, func(a sandbox.Availability) bool {
		if s.Tier == sandbox.Auto {
			return a.Problem == ""
		}
		return a.Tier == s.Tier
	})
	for i, a := range tiers {
		switch {
		case a.Problem == "":
			e.ok(string(a.Tier), "available")
		case a.Tier != sandbox.Container || inForce < 0 || inForce == i:
			e.warn(string(a.Tier), a.Problem, a.Fix)
		}
	}
	switch {
	case inForce < 0:
		e.fail("tier", errors.New("no tier is available with these settings"), "apply one of the fixes above")
	case tiers[inForce].Problem != "":
		e.fail("tier", fmt.Errorf("TMUX_MCP_SANDBOX asks for %s, which is not available", s.Tier), "apply its fix above, or set TMUX_MCP_SANDBOX=auto")
	default:
		e.report(Finding{Check: "tier", Verdict: OK, Detail: string(tiers[inForce].Tier), Gaps: tiers[inForce].Gaps})
	}
}
