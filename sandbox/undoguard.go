package sandbox

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/changes"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/gitrepo"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/guard"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/journal"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/request"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/state"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/undo"
)

// ErrGuardedUndo refuses an undo that would bring in a guarded file that the user never had.
var ErrGuardedUndo = errors.New("this machine would then run or obey a file that the sandbox wrote")

// undoGuard judges an undo as the broker would have judged its changes. A file that was
// guarded when it was saved, and allowed to no sandbox, is the user's, and may come back.
type undoGuard struct {
	applyGuard
	spec Spec
	// actions are by real path.
	actions map[string]*undo.Action
}

func newUndoGuard(r state.Record) *undoGuard {
	workspace, main := r.Spec.Workspace, r.MainRepo
	if main.CommonDir == "" && r.Tier == "" { // no sandbox says where the repository is
		main = gitrepo.Repo{GitDir: workspace + "/.git", CommonDir: workspace + "/.git", WorkTree: workspace}
	}
	return &undoGuard{newApplyGuard(r, main, workspace, main.CommonDir), r.Spec, map[string]*undo.Action{}}
}

func (g *undoGuard) realPath(path string) string {
	return filepath.Clean(paths.From(g.spec.Workspace, path))
}

// IsGuarded implements [undo.Guard].
func (g *undoGuard) IsGuarded(path string) bool {
	path = g.realPath(path)
	return g.before.Rule(path).Kind != guard.None && !request.AnyMayWrite(g.spec, path)
}

func (g *undoGuard) isAllowed(path string) bool {
	return request.StoreOf(g.spec).AllowsFile(path)
}

// Check implements [undo.Guard].
func (g *undoGuard) Check(all []*undo.Action) error {
	for _, a := range all {
		g.actions[g.realPath(a.Path)] = a
	}
	g.after.Exists = func(path string) bool {
		if a := g.actions[path]; a != nil {
			return a.Target.Exists()
		}
		return g.before.Exists(path)
	}
	var refused []string
	// Links come last, since the files may point through them.
	for _, links := range []bool{false, true} {
		for _, a := range all {
			if a.Target.IsLink() == links && !g.permitsAction(a) {
				refused = append(refused, a.Path)
			}
		}
	}
	if len(refused) > 0 {
		return fmt.Errorf("nothing was undone, since %w: %s", ErrGuardedUndo, journal.List(refused, journal.Display))
	}
	return nil
}

func (g *undoGuard) permitsAction(a *undo.Action) bool {
	path := g.realPath(a.Path)
	rule := g.after.Rule(path)
	a.MustCopy = rule.Kind != guard.None
	read := func(limit int64) ([]byte, error) {
		content, err := a.Open()
		if err != nil {
			return nil, err
		}
		defer content.Close()
		return io.ReadAll(io.LimitReader(content, limit))
	}
	switch {
	case !a.Target.Exists():
		return true
	case !a.WasGuarded:
		if g.permits(path, changes.Proposal{Path: a.Path, Info: versionInfo{version: a.Target}, Read: read}) {
			return true
		}
		return a.Target.IsRegular() && guard.MayBeAllowed(rule) && g.isAllowed(path)
	case a.Target.IsLink():
		return g.isUsers(paths.From(filepath.Dir(path), a.Target.Target), rule.Name)
	case rule.Kind != guard.GitConfig:
		return true
	}
	config, err := read(guard.MaxContent)
	settings, _ := gitrepo.ParseConfig(config) // git refuses a file with a mistake
	for _, s := range settings {
		target := gitrepo.ExpandHome(s.Value, g.after.Home)
		switch {
		case s.Includes() && !g.isUsers(paths.From(filepath.Dir(path), target), ""):
			return false
		case s.Key == "core.hookspath" && !g.isUsers(paths.From(filepath.Dir(filepath.Dir(path)), strings.TrimSuffix(target, "/_")), ""):
			return false
		}
	}
	return err == nil
}

// isUsers reports whether all that a restored link or setting leads to is the user's. While
// that link or setting was gone, the sandbox may have been free to write there.
func (g *undoGuard) isUsers(target, name string) bool {
	if target = paths.Real(target); !paths.WithinAny(target, g.after.Roots) {
		return true
	}
	for path, a := range g.actions {
		if paths.Within(path, target) && a.Target.Exists() && !a.Target.IsDir() && !a.WasGuarded {
			return false
		}
	}
	return filepath.WalkDir(target, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || g.actions[path] != nil || g.before.Rule(path).Kind != guard.None {
			return nil //nolint:nilerr // what cannot be read cannot be run
		}
		info, statErr := entry.Info()
		content, readErr := paths.ReadRegular(os.OpenFile, path, guard.MaxContent)
		if err := errors.Join(statErr, readErr); err != nil {
			return err
		}
		isKnown := func(name string) bool { return g.store.HasAny(guard.VersionsOf(name, content, info.Mode()&0o100 != 0)) }
		if !isKnown(name) && !isKnown(strings.ToLower(entry.Name())) {
			return fs.ErrPermission
		}
		return nil
	}) == nil
}

// versionInfo has the parts of an [fs.FileInfo] by which a guard judges.
type versionInfo struct {
	fs.FileInfo
	version journal.Version
}

func (i versionInfo) Mode() fs.FileMode { return i.version.FileMode() }
func (i versionInfo) IsDir() bool       { return i.version.IsDir() }
func (i versionInfo) Size() int64       { return i.version.Size }
