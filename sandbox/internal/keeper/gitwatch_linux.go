package keeper

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/fsnotify/fsnotify"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/plan"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spawner"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/tier"
)

// unknownPaths stands for changes whose paths are not known.
const unknownPaths = ""

// gitWatcher keeps a sandbox's mounts up to date while the user works in the repository
// outside. Each of their worktrees gets a placeholder, so that git does not prune it. Each
// untracked file in the work tree around the workspace gets a mask.
//
// A tier with no mounts needs neither, and its watcher does nothing.
type gitWatcher struct {
	plan     *plan.Plan
	skeleton tier.Skeleton
	lifeline *spawner.Lifeline

	// changes has the paths that were created or removed. It is nil without a watcher.
	changes chan string
	watcher *fsnotify.Watcher
	// polling says that inotify's limits were reached, so that everything is checked once a second.
	polling bool

	placeholders []string
	// listedIn holds the directories that list worktrees, and open those of the work tree that are watched.
	listedIn     []string
	open, masked map[string]bool
}

func watchGit(p *plan.Plan, skeleton tier.Skeleton, lifeline *spawner.Lifeline) (*gitWatcher, error) {
	w := &gitWatcher{plan: p, skeleton: skeleton, lifeline: lifeline, open: map[string]bool{}, masked: map[string]bool{}}
	if !p.Can.Mount || len(p.Git.Repos) == 0 {
		return w, nil
	}
	var err error
	w.watcher, err = fsnotify.NewWatcher()
	if w.polling = err != nil; !w.polling {
		w.changes = make(chan string, 1024)
		go w.forward()
	}
	return w, w.update(unknownPaths)
}

func (w *gitWatcher) forward() {
	for {
		select {
		case event := <-w.watcher.Events:
			if event.Has(fsnotify.Create|fsnotify.Remove|fsnotify.Rename) || filepath.Base(event.Name) == "gitdir" {
				w.changes <- event.Name
			}
		case <-w.watcher.Errors: // events were dropped
			w.changes <- unknownPaths
		}
	}
}

func (w *gitWatcher) watch(dir string) {
	if w.polling {
		return
	}
	err := w.watcher.Add(dir)
	w.polling = errors.Is(err, syscall.ENOSPC)
}

func (w *gitWatcher) poll() error {
	if w.polling {
		return w.update(unknownPaths)
	}
	// Removing a worktree by hand changes nothing that is watched.
	if slices.ContainsFunc(w.placeholders, func(path string) bool { return !paths.Exists(path) }) {
		w.updatePlaceholders()
	}
	return nil
}

// update deals with one change, and with those that wait behind it. After an
// error something may be readable that must not be, so the sandbox has to end.
func (w *gitWatcher) update(first string) error {
	changed := []string{first}
	for range len(w.changes) {
		changed = append(changed, <-w.changes)
	}
	all := slices.Contains(changed, unknownPaths)
	// Any file of a worktree's counts, since git lists a new worktree before it writes that one's .git.
	isListing := func(path string) bool {
		return slices.ContainsFunc(w.listedIn, func(dir string) bool { return filepath.Base(dir) == "worktrees" && paths.Within(path, dir) })
	}
	listed := all || slices.ContainsFunc(changed, isListing)
	if listed {
		w.updatePlaceholders()
	}
	tree := w.plan.Tree
	if tree == nil {
		return nil
	}
	reload := listed || slices.Contains(changed, tree.IndexFile())
	changed = slices.DeleteFunc(changed, func(path string) bool { return !w.open[filepath.Dir(path)] })
	if reload {
		logError(tree.Reload())
		// What has been shown stays so: git may drop a file from the index for a moment.
		changed = slices.AppendSeq(changed, maps.Keys(w.masked))
	}
	if all {
		w.watch(filepath.Dir(tree.IndexFile()))
		changed = []string{tree.Root()}
	}
	return w.updateMasks(paths.Sorted(changed))
}

func (w *gitWatcher) updatePlaceholders() {
	// Listed twice, so that no change falls between the listing and the watch.
	_, w.listedIn = w.plan.HiddenWorktrees()
	for _, dir := range w.listedIn {
		w.watch(dir)
	}
	wanted, _ := w.plan.HiddenWorktrees()
	w.placeholders = slices.DeleteFunc(w.placeholders, func(path string) bool {
		return !slices.Contains(wanted, path) && w.skeleton.RemovePlaceholder(path) == nil
	})
	for _, path := range wanted {
		if slices.Contains(w.placeholders, path) {
			continue
		}
		switch err := w.skeleton.AddPlaceholder(path); {
		case err == nil:
			w.placeholders = append(w.placeholders, path)
		case !errors.Is(err, fs.ErrExist):
			logError(err)
		}
	}
}

func (w *gitWatcher) updateMasks(changed []string) error {
	scan, err := w.plan.Tree.Scan(w.watch, changed...)
	var show []string
	for _, path := range changed {
		if !paths.Exists(path) {
			delete(w.masked, path)
		}
	}
	for _, path := range slices.Concat(scan.Shown, scan.Dirs) {
		if w.masked[path] {
			show = append(show, path)
			delete(w.masked, path)
		}
	}
	for _, dir := range scan.Dirs {
		w.open[dir] = true
	}
	for _, path := range scan.Hidden {
		w.masked[path] = true
	}
	if err := errors.Join(err, w.lifeline.Mask(scan.Hidden, show)); err != nil {
		return fmt.Errorf("hide the untracked files of %s: %w", w.plan.Tree.Root(), err)
	}
	return nil
}
