package sandbox

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// within reports whether the clean, absolute path is dir or lies below it.
func within(path, dir string) bool {
	rest, ok := strings.CutPrefix(path, dir)
	return ok && (rest == "" || rest[0] == '/' || dir == "/")
}

func withinAny(path string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return within(path, dir) })
}

// realPath makes path absolute and resolves the links in as much of it as exists.
func realPath(path string) string {
	if abs, err := filepath.Abs(path); err == nil {
		path = abs
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(realPath(parent), filepath.Base(path))
	}
	return path
}

// followsLinkIn reports whether resolving path follows a link that lies in one
// of dirs, so that whoever writes there decides where path leads.
func followsLinkIn(path string, dirs []string) bool {
	return slices.ContainsFunc(linksTo(path), func(link string) bool { return withinAny(link, dirs) })
}

// linksTo returns the real paths of the links that resolving path follows. It
// gives up after more than the kernel would follow.
func linksTo(path string) (links []string) {
	const maxLinks = 256
	if !filepath.IsAbs(path) {
		here, _ := os.Getwd()
		path = here + "/" + path
	}
	resolved, rest := "/", strings.Split(path, "/")
	for len(rest) > 0 && len(links) < maxLinks {
		next := filepath.Join(resolved, rest[0])
		rest = rest[1:]
		target, err := os.Readlink(next)
		if err != nil {
			resolved = next
			continue
		}
		links = append(links, next)
		if filepath.IsAbs(target) {
			resolved = "/"
		}
		rest = append(strings.Split(target, "/"), rest...)
	}
	return links
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func sortedSet(items []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(items)))
}

// removeTree is os.RemoveAll for trees with closed directories in them, such as
// a Go module cache or the work directory of an overlay.
func removeTree(path string) error {
	if os.RemoveAll(path) == nil {
		return nil
	}
	if root, err := os.OpenRoot(path); err == nil {
		defer root.Close()
		_ = root.Chmod(".", 0o700)
		_ = fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				_ = root.Chmod(name, 0o700)
			}
			return nil
		})
	}
	return os.RemoveAll(path)
}
