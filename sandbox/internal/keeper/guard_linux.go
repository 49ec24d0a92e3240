package keeper

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/gitrepo"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/guard"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/plan"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/request"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/state"
)

// historyLimit bounds the reading of a repository's history, which happens once, at the first start.
const historyLimit = 2 * time.Second

// openVersions returns the store that the sandboxes on a repository share.
func openVersions(p *plan.Plan) *guard.Store {
	return guard.OpenStore(p.Dirs.History, p.Git.Main, p.Spec.Workspace)
}

// prepareGuard records the user's versions of the guarded files, before the sandbox can write any.
func (k *keeper) prepareGuard(ctx context.Context) error {
	p, store := k.plan, openVersions(k.plan)
	// Record these even if the guard is off: once a sandbox has run, the history cannot be trusted.
	everywhere := p.Guard
	everywhere.Roots = []string{p.Spec.Workspace}
	if err := store.Add(committedVersions(ctx, p, guard.New(everywhere))...); err != nil {
		return err
	}
	k.versions = nil
	if p.Writes != nil {
		p.Writes.Guard.Targets = store.Targets()
		k.versions = &versionWatcher{guard.New(p.Guard), store, p.Spec, map[string]time.Time{}}
		k.versions.poll()
		k.versions.addTemplates()
	}
	lock, err := os.OpenFile(state.WorkspaceLock(p.Spec), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil || !p.Can.Intercept {
		return err
	}
	conn, err := k.startJournal()
	k.lifeline.Files = append(k.lifeline.Files, lock, conn)
	return err
}

func committedVersions(ctx context.Context, p *plan.Plan, g *guard.Guard) (versions []guard.Version) {
	ctx, cancel := context.WithTimeout(ctx, historyLimit)
	defer cancel()
	for _, r := range p.Git.Untouched {
		for _, blob := range r.Blobs(ctx, p.Spec, g.Paths()) {
			versions = append(versions, guard.Version{Name: g.Rule(blob.Path).Name, Hash: blob.Hash, Executable: blob.Executable})
		}
	}
	return versions
}

// versionWatcher records the versions that appear on disk. A sandbox can put one there only
// while the user allows it to change that file, and such a version is not the user's.
type versionWatcher struct {
	guard *guard.Guard
	store *guard.Store
	spec  spec.Spec
	// modified has the time of each file when it was last read.
	modified map[string]time.Time
}

func (w *versionWatcher) poll() {
	if w == nil {
		return
	}
	for _, path := range w.guard.Paths() {
		if name := w.guard.Rule(path).Name; name != "" {
			w.add(path, name)
		}
	}
}

// addTemplates records the hooks that the user's git copies into each new repository.
func (w *versionWatcher) addTemplates() {
	for _, file := range w.guard.GitConfigs {
		for _, s := range gitrepo.ReadConfig(file) {
			hooks := gitrepo.ExpandHome(s.Value, w.guard.Home) + "/hooks"
			if s.Key != "init.templatedir" || paths.WithinAny(paths.Real(hooks), w.guard.Roots) {
				continue
			}
			entries, _ := os.ReadDir(hooks)
			for _, entry := range entries {
				w.add(paths.Real(filepath.Join(hooks, entry.Name())), entry.Name())
			}
		}
	}
}

func (w *versionWatcher) add(path, name string) {
	info, err := os.Lstat(path)
	if err != nil || !info.Mode().IsRegular() || info.ModTime().Equal(w.modified[path]) {
		return
	}
	w.modified[path] = info.ModTime()
	if request.AnyMayWrite(w.spec, path) {
		return
	}
	if content, err := paths.ReadRegular(os.OpenFile, path, guard.MaxContent); err == nil {
		logError(w.store.Add(guard.VersionsOf(name, content, info.Mode()&0o100 != 0)[0]))
	}
}
