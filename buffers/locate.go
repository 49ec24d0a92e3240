package buffers

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// locate finds a local file in two steps. It resolves the path and checks the
// result; then it opens that without following links, so that a link swapped in
// between the steps can only make it fail.
func locate(rules Rules, name string, write bool) (entry, error) {
	if err := rules.checkName(name); err != nil {
		return entry{}, err
	}
	v, err := newResolver(rules, write)
	if err != nil {
		return entry{}, err
	}
	defer v.close()

	file, resolveErr := v.resolve(name)
	// A refusal takes precedence, so that no error reveals what exists outside the roots.
	root, err := v.checkPath(file, write)
	if err = cmp.Or(err, resolveErr); err != nil {
		return entry{}, err
	}
	top, rel, err := v.enter(root, file)
	if err != nil {
		return entry{}, err
	}
	dir, err := descend(top, path.Dir(rel))
	if err != nil {
		return entry{}, err
	}
	e := entry{dir: dir, name: path.Base(rel)}
	e.info, err = dir.Lstat(e.name)
	switch {
	case write && errors.Is(err, fs.ErrNotExist):
		return e, nil
	case err == nil && e.info.Mode().IsRegular():
		return e, nil
	}
	_ = dir.Close()
	return entry{}, cmp.Or(err, ErrNotRegular)
}

// descend opens a directory below top, through no symbolic link.
func descend(top *os.Root, rel string) (*os.Root, error) {
	dir, err := top.OpenRoot(".")
	for name := range strings.SplitSeq(rel, "/") {
		if err != nil {
			break
		}
		parent := dir
		dir, err = openChild(parent, name)
		_ = parent.Close()
	}
	return dir, err
}

func openChild(parent *os.Root, name string) (*os.Root, error) {
	want, err := parent.Lstat(name)
	if err != nil {
		return nil, err
	}
	// With "/.", opening a FIFO fails, where it would otherwise block.
	child, err := parent.OpenRoot(name + "/.")
	if err != nil {
		return nil, err
	}
	got, err := child.Stat(".")
	if err != nil || !want.IsDir() || !os.SameFile(got, want) {
		_ = child.Close()
		return nil, errChanged
	}
	return child, nil
}

// resolver resolves paths as the sandbox or this machine sees them, for one call.
type resolver struct {
	Rules
	// sandboxed means that paths can be examined only through the roots.
	sandboxed bool
	opened    map[string]*os.Root
}

func newResolver(rules Rules, write bool) (*resolver, error) {
	v := &resolver{opened: map[string]*os.Root{}}
	v.sandboxed = slices.ContainsFunc(rules.Roots, func(r Root) bool { return r.Open != nil })
	if v.sandboxed {
		// Links are not resolved here: a sandbox could plant one to widen Allowed.
		v.Rules = rules.mapDirs(func(dir string) string {
			if path.IsAbs(dir) {
				return path.Clean(dir)
			}
			return path.Join(rules.Roots[0].Path, dir)
		})
		return v, nil
	}
	if write && rules.CreateDir {
		if err := os.MkdirAll(rules.Dir, 0o700); err != nil {
			return nil, err
		}
	}
	v.Rules = rules.mapDirs(func(dir string) string {
		dir, _ = filepath.Abs(dir) // empty on failure, which allows nothing
		if resolved, err := filepath.EvalSymlinks(dir); err == nil && dir != "" {
			return resolved
		}
		return dir
	})
	return v, nil
}

func (v *resolver) close() {
	for _, dir := range v.opened {
		_ = dir.Close()
	}
}

// enter opens root, and returns the path of file within it.
func (v *resolver) enter(root Root, file string) (dir *os.Root, rel string, err error) {
	dir = v.opened[root.Path]
	if dir == nil {
		if root.Open != nil {
			dir, err = root.Open()
		} else {
			dir, err = os.OpenRoot(root.Path)
		}
		if err != nil {
			return nil, "", err
		}
		v.opened[root.Path] = dir
	}
	return dir, path.Join(".", strings.TrimPrefix(file, root.Path)), nil
}

// resolve returns the absolute path, free of links, that name leads to. With
// an error, it returns how far it got.
func (v *resolver) resolve(name string) (string, error) {
	if !path.IsAbs(name) {
		name = v.Dir + "/" + name
	}
	at, rest := "/", strings.Split(name, "/")
	endsInLink := false
	for links := 0; len(rest) > 0; {
		at, rest = path.Join(at, rest[0]), rest[1:]
		target, err := v.readLink(at)
		switch missing := len(rest) == 0 && errors.Is(err, fs.ErrNotExist); {
		case missing && endsInLink:
			return at, errDangling
		case missing:
			return at, nil
		case err != nil:
			return path.Join(at, strings.Join(rest, "/")), err
		case target == "":
			continue
		}
		links++
		if links > maxLinks {
			return at, errLinkLoop
		}
		endsInLink = endsInLink || len(rest) == 0
		at = path.Dir(at)
		if path.IsAbs(target) {
			at = "/"
		}
		rest = append(strings.Split(target, "/"), rest...)
	}
	return at, nil
}

// readLink returns the target of file, or "" if it is not a link.
func (v *resolver) readLink(file string) (string, error) {
	lstat, readlink := os.Lstat, os.Readlink
	if v.sandboxed {
		root, ok := v.rootOf(file)
		if !ok {
			return "", nil
		}
		dir, rel, err := v.enter(root, file)
		if err != nil {
			return "", err
		}
		lstat, readlink, file = dir.Lstat, dir.Readlink, rel
	}
	info, err := lstat(file)
	if err != nil || info.Mode()&fs.ModeSymlink == 0 {
		return "", err
	}
	return readlink(file)
}
