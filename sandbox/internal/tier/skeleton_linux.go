package tier

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/plan"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/state"
)

// closedDirs holds an inaccessible file and directory, which are mounted over masked paths.
const closedDirs, closedFile, closedDir = "closed", "file", "dir"

// Skeleton is the directory tree that a sandbox with mounts sees in place of this machine's
// hidden files: the parents of its mount points, and some links. It is read-only inside, and
// the keeper can add to it while the sandbox runs.
type Skeleton struct {
	plan *plan.Plan
	dir  state.Dir
}

// NewSkeleton returns a sandbox's skeleton. Without mounts it is empty, and its methods do nothing.
func NewSkeleton(p *plan.Plan, dir state.Dir) Skeleton { return Skeleton{p, dir} }

// root is the sandbox's root directory, and covers holds what is shown at hidden directories.
func (s Skeleton) root() string   { return s.dir.Run("root") }
func (s Skeleton) covers() string { return s.dir.Run("covers") }

func (s Skeleton) build() error {
	view, closed := s.plan.View, s.dir.Run(closedDirs)
	err := errors.Join(
		os.Mkdir(s.root(), 0o755), os.Mkdir(s.covers(), 0o755), os.Mkdir(closed, 0o755),
		os.Mkdir(filepath.Join(closed, closedDir), 0), os.WriteFile(filepath.Join(closed, closedFile), nil, 0),
	)
	view.Add(s.plan.Support(closedDirs), plan.Entry{Access: plan.Read, Source: closed})
	err = errors.Join(err, s.prepareLayer())
	// Mount points cannot be made once a cover is mounted read-only.
	for _, path := range view.Paths() {
		top, around := view.At(filepath.Dir(path))
		covered := top != "" && around.Access == plan.Hidden
		point := filepath.Join(s.covers(), path)
		switch {
		case !covered && view.Entries[path].Access != plan.Hidden:
		case paths.IsDir(view.SourceOf(path)):
			err = errors.Join(err, os.MkdirAll(point, 0o755))
		case covered:
			err = errors.Join(err, os.MkdirAll(filepath.Dir(point), 0o755), os.WriteFile(point, nil, 0o644))
		}
	}
	for path, target := range view.Links {
		err = errors.Join(err, s.Link(path, target))
	}
	return err
}

// cover returns what to mount on a hidden path.
func (s Skeleton) cover(path string) string {
	if !paths.IsDir(path) {
		return s.dir.Run(closedDirs, closedFile)
	}
	// If it were empty, git would take the files that it tracks there for deleted.
	hasEntries := slices.ContainsFunc(s.plan.View.Paths(), func(other string) bool { return other != path && paths.Within(other, path) })
	if paths.Within(path, s.plan.Spec.Workspace) && !hasEntries {
		return s.dir.Run(closedDirs, closedDir)
	}
	return filepath.Join(s.covers(), path)
}

// at calls do with the directory and the name under which a file must be created for it to
// appear at path inside. It does nothing where this machine's own directory is visible.
func (s Skeleton) at(path string, do func(dir *os.Root, name string) error) error {
	top, entry := s.plan.View.At(filepath.Dir(path))
	dir, name := s.root(), path[1:]
	first, rest, nested := strings.Cut(name, "/")
	switch image := s.plan.Spec.Image.Root; {
	case !s.plan.Can.Mount:
		return nil
	case entry.Source == s.dir.Tmp():
		dir, name = s.dir.Tmp(), path[len(top)+1:]
	case entry.Access != plan.Hidden:
		return nil
	case top != "":
		dir = s.covers()
	case image != "" && nested && paths.IsDir(filepath.Join(image, first)):
		dir, name = s.layer().Upper(first), rest
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := root.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return err
	}
	return do(root, name)
}

// Link makes a symbolic link appear inside.
func (s Skeleton) Link(path, target string) error {
	return s.at(path, func(dir *os.Root, name string) error {
		if _, err := dir.Readlink(name); err == nil {
			_ = dir.Remove(name)
		}
		return dir.Symlink(target, name)
	})
}

// AddMountPoint makes an empty directory appear inside.
func (s Skeleton) AddMountPoint(path string) error {
	return s.at(path, func(dir *os.Root, name string) error { return dir.MkdirAll(name, 0o755) })
}

// AddPlaceholder makes an empty, unreadable file appear inside, unless something is there.
func (s Skeleton) AddPlaceholder(path string) error {
	return s.at(path, func(dir *os.Root, name string) error {
		file, err := dir.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0)
		if err != nil {
			return err
		}
		return file.Close()
	})
}

// RemovePlaceholder undoes [Skeleton.AddPlaceholder].
func (s Skeleton) RemovePlaceholder(path string) error {
	return s.at(path, func(dir *os.Root, name string) error { return dir.Remove(name) })
}
