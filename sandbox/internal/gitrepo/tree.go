package gitrepo

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/secret"
)

// Dependencies are the untracked files and directories that builds and hooks in a
// subfolder read from the rest of its work tree.
var Dependencies = []string{"node_modules", ".venv", "vendor", "dist", ".husky", ".yarn", ".pnp.cjs", ".pnp.loader.mjs"}

// Tree decides what a sandbox may read of a work tree around its workspace: the
// files that git tracks, and [Dependencies]. It is not safe for concurrent use.
//
// The sandbox can write the index, and so could list a secret as tracked. A file
// that has been hidden, or that is named like a secret, is therefore shown only
// when the index proves that git has read it.
type Tree struct {
	repo Repo
	// skip holds the paths that something else decides, such as the workspace.
	skip map[string]bool
	// statIsSecret says that the sandbox cannot stat a hidden file.
	statIsSecret bool
	historyFile  string
	wasHidden    map[string]bool

	// The keys of these are absolute paths.
	tracked map[string]indexEntry
	// workTrees holds the root and its submodules, and parents the directories that must stay visible.
	workTrees, parents map[string]bool
}

// NewTree reads the repository's index.
func NewTree(r Repo, h History, statIsSecret bool, skip []string) (*Tree, error) {
	t := &Tree{repo: r, skip: map[string]bool{}, statIsSecret: statIsSecret, historyFile: h.hiddenFile(r.CommonDir)}
	for _, path := range skip {
		t.skip[path] = true
	}
	t.wasHidden = readHidden(t.historyFile)
	return t, t.Reload()
}

// Root returns the top of the work tree.
func (t *Tree) Root() string { return t.repo.WorkTree }

// IndexFile returns the file after whose change [Tree.Reload] is due.
func (t *Tree) IndexFile() string { return t.repo.GitDir + "/index" }

// Reload reads the index again. After an error the earlier one still holds.
func (t *Tree) Reload() error {
	entries, err := readIndex(t.repo.GitDir)
	if err != nil {
		return err
	}
	t.tracked, t.workTrees, t.parents = map[string]indexEntry{}, map[string]bool{}, map[string]bool{}
	t.track(t.repo.WorkTree, entries)
	for path := range t.skip {
		t.addParents(path)
	}
	// Git would take a worktree in a hidden directory for deleted.
	workTrees, _ := Worktrees(t.repo.CommonDir)
	for _, dir := range workTrees {
		t.addParents(dir + "/.git")
	}
	return nil
}

func (t *Tree) track(workTree string, entries index) {
	t.workTrees[workTree] = true
	t.addParents(workTree + "/.git")
	for name, entry := range entries {
		path := filepath.Join(workTree, name)
		t.tracked[path] = entry
		t.addParents(path)
		if !entry.submodule || path == workTree || t.skip[path] || paths.Real(path) != path {
			continue
		}
		t.parents[path] = true
		// A sandbox could list any repository as a submodule. A real one keeps its git directory in ours.
		if submodule, ok := RepoOf(path); ok && paths.Within(submodule.GitDir, t.repo.CommonDir) {
			inner, _ := readIndex(submodule.GitDir) // without it, the submodule's files are hidden
			t.track(path, inner)
		}
	}
}

func (t *Tree) addParents(path string) {
	for dir := filepath.Dir(path); !t.parents[dir]; dir = filepath.Dir(dir) {
		t.parents[dir] = true
	}
}

// Scan is the decision for each path below some others.
type Scan struct {
	// Shown holds files, and directories that are shown whole.
	Shown []string
	// Hidden holds files, and directories that are hidden whole.
	Hidden []string
	// Dirs are the directories whose entries were decided one by one.
	Dirs []string
}

// Scan decides the given paths of the work tree, and all that is below them.
// It calls enter, unless that is nil, before it lists a directory.
func (t *Tree) Scan(enter func(dir string), tops ...string) (Scan, error) {
	s := scanner{Tree: t, enter: enter}
	for _, top := range tops {
		if info, err := os.Lstat(top); err == nil {
			s.visit(top, info.Mode().Type())
		}
	}
	return s.Scan, t.rememberHidden(s.Scan)
}

type scanner struct {
	*Tree
	Scan
	enter func(dir string)
}

func (s *scanner) visit(path string, kind fs.FileMode) {
	entry, tracked := s.tracked[path]
	name := filepath.Base(path)
	isGit := name == ".git" && s.workTrees[filepath.Dir(path)]
	switch {
	case kind == fs.ModeSymlink || s.skip[path]: // a link shows nothing that is hidden
	case isGit, slices.Contains(Dependencies, name):
		s.Shown = append(s.Shown, path)
	case kind.IsDir():
		s.visitDir(path)
	case tracked && kind.IsRegular() && s.mayShowTracked(path, entry):
		s.Shown = append(s.Shown, path)
	default:
		s.Hidden = append(s.Hidden, path)
	}
}

// visitDir hides a large untracked directory whole. A small one stays visible with its files
// hidden, so that `git status` lists it with no warning.
func (s *scanner) visitDir(dir string) {
	const small = 64
	if !s.parents[dir] && hasMoreThan(dir, small) {
		s.Hidden = append(s.Hidden, dir)
		return
	}
	if s.enter != nil {
		s.enter(dir)
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		s.Hidden = append(s.Hidden, dir)
		return
	}
	s.Dirs = append(s.Dirs, dir)
	for _, entry := range entries {
		s.visit(filepath.Join(dir, entry.Name()), entry.Type())
	}
}

// hasMoreThan counts the entries below dir, but for those in [Dependencies].
func hasMoreThan(dir string, limit int) bool {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if limit--; limit < 0 {
			return fs.SkipAll
		}
		if err == nil && entry.IsDir() && slices.Contains(Dependencies, entry.Name()) {
			return fs.SkipDir
		}
		return nil
	})
	return limit < 0
}

func (t *Tree) mayShowTracked(path string, entry indexEntry) bool {
	suspect := secret.FileName(path)
	for dir := path; !suspect && len(t.wasHidden) > 0 && len(dir) > len(t.Root()); dir = filepath.Dir(dir) {
		suspect = t.wasHidden[dir]
	}
	// The stat covers files whose content a filter changes, such as git-lfs.
	provenByStat := suspect && t.statIsSecret && entry.hasStatOf(path)
	return !suspect || provenByStat || entry.hasContentOf(path)
}

// rememberHidden appends to the history what the scan has changed.
func (t *Tree) rememberHidden(s Scan) error {
	var lines strings.Builder
	for _, path := range s.Hidden {
		if !t.wasHidden[path] {
			t.wasHidden[path] = true
			lines.WriteString("+" + path + "\x00")
		}
	}
	for _, path := range slices.Concat(s.Shown, s.Dirs) {
		if t.wasHidden[path] {
			delete(t.wasHidden, path)
			lines.WriteString("-" + path + "\x00")
		}
	}
	if lines.Len() == 0 {
		return nil
	}
	file, err := os.OpenFile(t.historyFile, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(lines.String())
	return errors.Join(err, file.Close())
}
