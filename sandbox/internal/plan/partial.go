package plan

import (
	"path/filepath"
	"slices"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/gitrepo"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
)

// partial is a plan that is being made. It decides what may be added to the view.
type partial struct {
	*Plan
	// user is the user's environment, and home the real path of their home, or "".
	user     spec.Env
	home     string
	resolver paths.Resolver
	// Nothing at or below a closed path is exposed. A wide directory is never exposed whole.
	closed, wide []string
	// secrets are hidden at the end, if they would be visible.
	secrets []string
	// withheld are settings above the workspace that tools look for, and that may hold credentials.
	withheld []string
}

// offer makes a path readable, unless that could expose private files, and reports whether the
// sandbox can now reach it.
func (d *partial) offer(path string) bool {
	if !filepath.IsAbs(path) {
		return false
	}
	resolved := d.resolver.Resolve(path)
	// The sandbox could point a link that it controls at any file.
	if planted := slices.IndexFunc(resolved.Links, d.isPlanted); planted >= 0 {
		d.View.AddLinks(resolved.Links[:planted])
		return d.View.Reaches(resolved)
	}
	if !d.View.Shows(resolved.Real) {
		replaced := d.View.Entries[resolved.Real].Source != ""
		if replaced || d.isPrivate(resolved.Real) || !paths.Exists(resolved.Real) {
			return false
		}
		delete(d.View.Entries, resolved.Real) // it may be hidden in a directory that is shown
		if !d.View.Shows(resolved.Real) {
			d.View.Add(resolved.Real, Entry{Access: Read})
		}
	}
	d.View.AddLinks(resolved.Links)
	return true
}

func (d *partial) isPlanted(link paths.Link) bool { return d.controls(paths.Resolved{Real: link.Path}) }

// controls is [spec.Spec.Controls], and counts the repositories that are open for writing too.
func (d *partial) controls(path paths.Resolved) bool {
	inRepository := func(r gitrepo.Repo) bool {
		return paths.Within(path.Real, r.CommonDir) || path.FollowsLinkIn([]string{r.CommonDir})
	}
	return d.Spec.Controls(path) || slices.ContainsFunc(d.Git.Repos, inRepository)
}

// Directories of the home that are never shown whole, and those of which nothing is shown.
var (
	generalDirs    = []string{".", ".config", ".local/share", ".local/state", ".cache", ".cargo"}
	credentialDirs = []string{".ssh", ".gnupg", ".aws", ".kube", ".password-store"}
)

func newPartial(p *Plan) *partial {
	d := &partial{Plan: p, user: p.Spec.UserEnv(), resolver: paths.Resolver{}}
	inHome := func(names []string) (dirs []string) {
		for _, name := range names {
			dirs = append(dirs, d.resolver.Resolve(filepath.Join(d.home, name)).Real)
		}
		return dirs
	}
	d.closed = append([]string{"/dev", "/proc", "/sys"}, p.Spec.Hidden...)
	d.wide = []string{"/tmp", "/var/tmp", "/run", "/home", "/root"}
	if filepath.IsAbs(d.user["HOME"]) {
		d.home = paths.Real(d.user["HOME"])
		d.closed, d.wide = append(d.closed, inHome(credentialDirs)...), append(d.wide, inHome(generalDirs)...)
	}
	d.wide = append(d.wide, d.closed...)
	return d
}

// isPrivate reports whether a real path is, or holds, something that only the user may mount.
func (d *partial) isPrivate(path string) bool {
	return paths.WithinAny(path, d.closed) || slices.ContainsFunc(d.wide, func(dir string) bool { return paths.Within(dir, path) })
}

func (d *partial) omit(what, why, fix string) {
	d.Omissions = append(d.Omissions, spec.Omission{What: what, Why: why, Fix: fix})
}
