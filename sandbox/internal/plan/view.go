package plan

import (
	"maps"
	"path/filepath"
	"slices"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
)

// Access is what a sandbox may do with a path.
type Access int

// The kinds of access. They are stored, so their values must not change.
const (
	Hidden Access = iota
	Read
	Write
)

// Entry decides a path and, where no deeper entry does, all that is below it.
type Entry struct {
	Access Access `json:"access,omitempty"`
	// Source is what is shown at the path, if that is not this machine's own file there.
	Source string `json:"source,omitempty"`
}

// View is what a sandbox sees of the file system. A path that no entry decides is hidden.
type View struct {
	// Entries are keyed by paths that have no links in them.
	Entries map[string]Entry `json:"entries"`
	// Links maps the symbolic links that lie in hidden places, and are needed inside, to their targets.
	Links map[string]string `json:"links,omitempty"`
}

// NewView returns a view in which everything is hidden.
func NewView() View { return View{map[string]Entry{}, map[string]string{}} }

// Add adds an entry, unless the path has one.
func (v View) Add(path string, e Entry) {
	if _, taken := v.Entries[path]; taken {
		return
	}
	if e.Source == path {
		e.Source = ""
	}
	v.Entries[path] = e
}

// At returns the entry that decides a path, and that entry's own path, which is "" if there is none.
func (v View) At(path string) (top string, e Entry) {
	for ; len(path) > 1; path = filepath.Dir(path) {
		if e, ok := v.Entries[path]; ok {
			return path, e
		}
	}
	return "", Entry{}
}

// AccessTo returns what the sandbox may do with this machine's file at a real path.
func (v View) AccessTo(path string) Access {
	if _, e := v.At(path); e.Source == "" {
		return e.Access
	}
	return Hidden
}

// Shows reports whether this machine's file at a real path is visible at that path.
func (v View) Shows(path string) bool { return v.AccessTo(path) != Hidden }

// Reaches reports whether a path leads to the same file inside as outside.
func (v View) Reaches(path paths.Resolved) bool {
	isMissing := func(link paths.Link) bool { return !v.Shows(link.Path) && v.Links[link.Path] != link.Target }
	return v.Shows(path.Real) && !slices.ContainsFunc(path.Links, isMissing)
}

// Writes reports whether this machine's file at a real path is writable at that path.
func (v View) Writes(path string) bool { return v.AccessTo(path) == Write }

// Shown returns the paths of the entries that show this machine's own files, and of the links.
func (v View) Shown() []string {
	own := slices.DeleteFunc(v.Paths(), func(path string) bool { return !v.Shows(path) })
	return paths.Sorted(slices.AppendSeq(own, maps.Keys(v.Links)))
}

// ShowsBelow reports whether anything of this machine's is visible at or below dir.
func (v View) ShowsBelow(dir string) bool {
	for path := range v.Entries {
		if paths.Within(path, dir) && v.Shows(path) {
			return true
		}
	}
	return v.Shows(dir)
}

// AddLinks adds the links that are not visible anyway.
func (v View) AddLinks(links []paths.Link) {
	for _, link := range links {
		if !v.Shows(link.Path) {
			v.Links[link.Path] = link.Target
		}
	}
}

// Paths returns the entries' paths, each directory before what is in it.
func (v View) Paths() []string { return slices.Sorted(maps.Keys(v.Entries)) }

// SourceOf returns the file of this machine that an entry shows.
func (v View) SourceOf(path string) string {
	if source := v.Entries[path].Source; source != "" {
		return source
	}
	return path
}
