package paths

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Link is a symbolic link. Its path has no link among its parents.
type Link struct {
	Path   string `json:"path"`
	Target string `json:"target"`
}

// Resolved is where a path leads, and the links that it follows on the way.
type Resolved struct {
	// Real is absolute and has no links. It need not exist.
	Real  string
	Links []Link
}

// FollowsLinkIn reports whether one of the links lies in one of dirs, so that
// whoever can write there decides where the path leads.
func (r Resolved) FollowsLinkIn(dirs []string) bool {
	return slices.ContainsFunc(r.Links, func(link Link) bool { return WithinAny(link.Path, dirs) })
}

// Resolver resolves many paths, and looks at each name once. A nil Resolver caches nothing.
type Resolver map[string]lookup

// lookup is what is at a path.
type lookup struct {
	// target is empty unless it is a link.
	target    string
	isMissing bool
}

// Resolve follows the links in as much of path as exists.
func (r Resolver) Resolve(path string) Resolved {
	const maxLinks = 256 // more than the kernel follows
	if !filepath.IsAbs(path) {
		here, _ := os.Getwd()
		path = here + "/" + path
	}
	found, rest := Resolved{Real: "/"}, strings.Split(path, "/")
	for len(rest) > 0 {
		next := filepath.Join(found.Real, rest[0])
		rest = rest[1:]
		target := r.look(next).target
		if target == "" || len(found.Links) == maxLinks {
			found.Real = next
			continue
		}
		found.Links = append(found.Links, Link{next, target})
		if filepath.IsAbs(target) {
			found.Real = "/"
		}
		rest = append(strings.Split(target, "/"), rest...)
	}
	return found
}

func (r Resolver) look(path string) lookup {
	found, known := r[path]
	if known {
		return found
	}
	if found.isMissing = r.IsMissing(filepath.Dir(path)); !found.isMissing {
		target, err := os.Readlink(path)
		found = lookup{target, errors.Is(err, fs.ErrNotExist)}
	}
	if r != nil {
		r[path] = found
	}
	return found
}

// IsMissing reports whether resolving has shown that nothing is at a real path.
func (r Resolver) IsMissing(path string) bool { return r[path].isMissing }

// Resolve is [Resolver.Resolve] with no cache.
func Resolve(path string) Resolved { return Resolver(nil).Resolve(path) }

// Real makes path absolute, and resolves the links in as much of it as exists.
func Real(path string) string { return Resolve(path).Real }
