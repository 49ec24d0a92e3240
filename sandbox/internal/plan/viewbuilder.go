package plan

import (
	"path/filepath"
	"slices"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/gitrepo"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
)

// viewBuilder is a plan that is being made. It decides what may be added to the view.
type viewBuilder struct {
	*Plan
	// user is the user's environment, and home the real path of their home, or "".
	user     spec.Env
	home     string
	resolver paths.Resolver
	// Nothing at or below a path in neverShown is shown. Of one in neverShownWhole, only parts are.
	neverShown, neverShownWhole []string
	// secrets are hidden at the end, if they would be visible.
	secrets []string
	// withheld are settings above the workspace that tools look for, and that may hold credentials.
	withheld []string
}

// showIfSafe makes a path readable, unless that could expose private files, and reports whether the
// sandbox can now reach it.
func (v *viewBuilder) showIfSafe(path string) bool {
	if !filepath.IsAbs(path) {
		return false
	}
	resolved := v.resolver.Resolve(path)
	// The sandbox could point a link that it controls at any file.
	if writable := slices.IndexFunc(resolved.Links, v.isSandboxWritable); writable >= 0 {
		v.View.AddLinks(resolved.Links[:writable])
		return v.View.Reaches(resolved)
	}
	if !v.View.Shows(resolved.Real) {
		replaced := v.View.Entries[resolved.Real].Source != ""
		if replaced || v.isPrivate(resolved.Real) || !paths.Exists(resolved.Real) {
			return false
		}
		delete(v.View.Entries, resolved.Real) // it may be hidden in a directory that is shown
		if !v.View.Shows(resolved.Real) {
			v.View.Add(resolved.Real, Entry{Access: Read})
		}
	}
	v.View.AddLinks(resolved.Links)
	return true
}

func (v *viewBuilder) isSandboxWritable(link paths.Link) bool {
	return v.controls(paths.Resolved{Real: link.Path})
}

// controls is [spec.Spec.Controls], and counts the repositories that are open for writing too.
func (v *viewBuilder) controls(path paths.Resolved) bool {
	inRepository := func(r gitrepo.Repo) bool {
		return paths.Within(path.Real, r.CommonDir) || path.FollowsLinkIn([]string{r.CommonDir})
	}
	return v.Spec.Controls(path) || slices.ContainsFunc(v.Git.Repos, inRepository)
}

// Directories of the home that are never shown whole, and those of which nothing is shown.
var (
	generalDirs    = []string{".", ".config", ".local/share", ".local/state", ".cache", ".cargo"}
	credentialDirs = []string{".ssh", ".gnupg", ".aws", ".kube", ".password-store"}
)

func newViewBuilder(p *Plan) *viewBuilder {
	v := &viewBuilder{Plan: p, user: p.Spec.UserEnv(), resolver: paths.Resolver{}}
	inHome := func(names []string) (dirs []string) {
		for _, name := range names {
			dirs = append(dirs, v.resolver.Resolve(filepath.Join(v.home, name)).Real)
		}
		return dirs
	}
	v.neverShown = append([]string{"/dev", "/proc", "/sys"}, p.Spec.Hidden...)
	v.neverShownWhole = []string{"/tmp", "/var/tmp", "/run", "/home", "/root"}
	if filepath.IsAbs(v.user["HOME"]) {
		v.home = paths.Real(v.user["HOME"])
		v.neverShown, v.neverShownWhole = append(v.neverShown, inHome(credentialDirs)...), append(v.neverShownWhole, inHome(generalDirs)...)
	}
	v.neverShownWhole = append(v.neverShownWhole, v.neverShown...)
	return v
}

// isPrivate reports whether a real path is, or holds, something that only the user may mount.
func (v *viewBuilder) isPrivate(path string) bool {
	return paths.WithinAny(path, v.neverShown) || slices.ContainsFunc(v.neverShownWhole, func(dir string) bool { return paths.Within(dir, path) })
}

func (v *viewBuilder) omit(what, why, fix string) {
	v.Omissions = append(v.Omissions, spec.Omission{What: what, Why: why, Fix: fix})
}
