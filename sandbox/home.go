package sandbox

import (
	"context"
	"slices"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/explain"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/home"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/plan"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/state"
)

// syncHome brings the user's settings into a running sandbox.
func syncHome(ctx context.Context, dir state.Dir, r state.Record) error {
	// Go on without the lock if its holder is suspended: at worst, one of that holder's changes is
	// mistaken for the agent's.
	held, err := state.Lock(ctx, dir.Run("home.lock"), 2*time.Second)
	if err == nil {
		defer held.Close()
	}
	result, err := home.Sync(home.Input{
		Spec: r.Spec, View: r.View, Dir: dir.Home(), Manifest: dir.HomeManifest(), Cache: r.Cache, Etc: plan.ThisSystem.Etc,
		HandOver: handOver(ctx, dir, r), Last: home.ReadResult(dir.SettingsFile()),
	})
	if err != nil {
		return err
	}
	warnOfMissingSecrets(result.Omissions)
	return state.WriteJSON(dir.SettingsFile(), result)
}

// settings returns the result of the latest sync, by any process.
func (s *Sandbox) settings() home.Result { return home.ReadResult(s.dir.SettingsFile()) }

// Variables returns, as NAME=value, the user's variables that are tools' settings.
// [Open] updates them, and each process gets them as it starts.
func (s *Sandbox) Variables() []string { return s.settings().Variables.List() }

// Omissions lists the user's repositories, programs and settings that were left out.
func (s *Sandbox) Omissions() []Omission {
	return slices.Concat(s.record.Omissions, s.settings().Omissions)
}

// Shows reports whether a path of this machine leads to the same file inside.
func (s *Sandbox) Shows(path string) bool { return s.current().View.Reaches(paths.Resolve(path)) }

// Outcome is a command that has ended.
type Outcome = explain.Command

// Explain says how the sandbox made a command fail, and what to do. It returns nothing if it did not.
func (s *Sandbox) Explain(o Outcome) []string {
	if s.record.View.Entries == nil || !explain.MayApply(o) {
		return nil
	}
	return explain.Sandbox{Record: s.current(), Dir: s.dir, User: s.record.Spec.UserEnv(), Settings: s.settings().Omissions}.Notes(o)
}
