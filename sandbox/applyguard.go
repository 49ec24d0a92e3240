package sandbox

import (
	"io/fs"
	"os"
	"path/filepath"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/changes"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/gitrepo"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/guard"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/plan"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/state"
)

// applyGuard judges an overlay's changes as the broker would have judged them in the workspace itself.
type applyGuard struct {
	// before sees the workspace as it is, and after with all that the overlay adds.
	before, after *guard.Guard
	store         *guard.Store
	settings      gitrepo.UserSettings
}

func newApplyGuard(r state.Record, main gitrepo.Repo, roots ...string) applyGuard {
	store := guard.OpenStore(state.History(r.Spec.StateDir), main, r.Spec.Workspace)
	config := plan.GuardConfig(r.Spec)
	config.Roots, config.Repos, config.Main, config.Targets = roots, r.Repos, main, store.Targets()
	return applyGuard{guard.New(config), guard.New(config), store, userSettings(r, roots...)}
}

func userSettings(r state.Record, roots ...string) gitrepo.UserSettings {
	return gitrepo.UserSettings{History: state.History(r.Spec.StateDir), Roots: roots, Repos: r.Repos}
}

// guardedAmong returns the changed paths that are guarded, and so are applied only if the user names them.
func guardedAmong(dir state.Dir, r state.Record, all []changes.Proposal) (held []string) {
	if r.Spec.WritableHooks {
		return nil
	}
	workspace, upper := r.Spec.Workspace, dir.Overlay(r.Spec.Workspace).Upper
	g := newApplyGuard(r, r.MainRepo, workspace)
	g.after.Exists = func(path string) bool {
		name, inWorkspace := paths.Below(path, workspace)
		inOverlay := inWorkspace && g.before.Exists(filepath.Join(upper, name))
		return inOverlay || g.before.Exists(path)
	}
	// Links come last, since the files may point through them.
	for _, links := range []bool{false, true} {
		for _, p := range all {
			isLink := p.Info != nil && p.Info.Mode().Type() == fs.ModeSymlink
			if isLink == links && !g.permits(filepath.Join(workspace, p.Path), p) {
				held = append(held, p.Path)
			}
		}
	}
	return held
}

func (g applyGuard) permits(path string, p changes.Proposal) bool {
	rule := g.after.Rule(path)
	switch {
	case p.Info == nil:
		return g.after.PermitsRemoval(path)
	case !g.permitsGitDir(filepath.Dir(path)):
		return false
	case p.Info.IsDir():
		return g.after.PermitsDirectory(path)
	case p.Info.Mode().IsRegular() && rule.Kind == guard.None:
		return true
	}
	next, err := p.Read(guard.MaxContent)
	if err != nil || p.Info.Size() > guard.MaxContent {
		return false
	}
	if !p.Info.Mode().IsRegular() {
		return g.after.PermitsLink(path, string(next))
	}
	old, _ := paths.ReadRegular(os.OpenFile, path, guard.MaxContent)
	if rule.Kind == guard.GitConfig && !g.recordConfig(path, old, next) {
		return false
	}
	if g.addTarget(g.after.IsHarmless(path, old, next)) {
		return true
	}
	return rule.Name != "" && g.store.HasAny(guard.VersionsOf(rule.Name, next, p.Info.Mode()&0o100 != 0))
}

// permitsGitDir checks what an earlier apply left in a directory that is about to become one of git's.
func (g applyGuard) permitsGitDir(dir string) bool {
	if !g.after.IsGitDir(dir) || g.before.IsGitDir(dir) {
		return true
	}
	config, err := paths.ReadRegular(os.OpenFile, dir+"/config", guard.MaxContent)
	isPlain := err == nil && paths.Real(dir+"/config") == dir+"/config"
	if g.before.Exists(dir+"/config") && !isPlain {
		return false
	}
	return g.recordConfig(dir+"/config", nil, config) && g.addTarget(g.after.IsHarmlessGitDir(dir, config))
}

// recordConfig keeps the sandbox's git settings from passing for the user's once they are applied.
func (g applyGuard) recordConfig(path string, old, next []byte) (recorded bool) {
	change, matters := gitrepo.ChangeOf(path, old, next)
	return !matters || g.settings.Record(change) == nil
}

func (g applyGuard) addTarget(target string, harmless bool) (permitted bool) {
	if !harmless || target == "" {
		return harmless
	}
	g.after.AddTarget(target)
	return g.store.AddTarget(target) == nil
}
