package gitauth

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/gitrepo"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/gitwire"
)

// remote is a repository that the user's credentials may reach.
type remote struct {
	gitwire.Address
	user *user
	// takesPushes says that the user's git would push there.
	takesPushes bool
	// isExposed says that its credential is in the repository's configuration, which the sandbox reads.
	isExposed bool
}

// rewrite applies the longest matching url.BASE.insteadOf, or pushInsteadOf.
func (u *user) rewrite(url, rule string) (_ string, matched bool) {
	rewritten, prefix, longest := url, "", -1
	for _, s := range u.settings {
		section, base, name := s.Split()
		if rest, ok := strings.CutPrefix(url, s.Value); ok && section == "url" && name == rule && len(s.Value) > longest {
			rewritten, prefix, longest = base+rest, base, len(s.Value)
		}
	}
	// If a base ends in its host, the rest can extend that to another, which must not get the base's token.
	given, _ := gitwire.ParseAddress(prefix)
	if result, _ := gitwire.ParseAddress(rewritten); given.Scheme != gitwire.SSH && given.User != "" && result.Host != given.Host {
		return "", true
	}
	return rewritten, longest >= 0
}

// remoteAt returns the remote at a URL as it is written in a configuration.
func (u *user) remoteAt(written string, takesPushes bool) []remote {
	url, _ := u.rewrite(written, "insteadof")
	address, ok := gitwire.ParseAddress(url)
	if !ok {
		return nil
	}
	asWritten, _ := gitwire.ParseAddress(written)
	return []remote{{address, u, takesPushes, asWritten.Password != ""}}
}

// remotes returns the remotes and the initialized submodules.
func (u *user) remotes() (all []remote) {
	for _, s := range u.settings {
		section, name, kind := s.Split()
		if !s.IsRemote() {
			continue
		}
		pushURL, isRewritten := u.rewrite(s.Value, "pushinsteadof")
		hasPushURL := u.get("remote."+name+".pushurl") != ""
		switch {
		case kind == "pushurl":
			all = append(all, u.remoteAt(s.Value, true)...)
		case section == "submodule" || hasPushURL:
			all = append(all, u.remoteAt(s.Value, false)...)
		default:
			all = append(all, u.remoteAt(s.Value, !isRewritten)...)
			if address, ok := gitwire.ParseAddress(pushURL); ok && isRewritten {
				all = append(all, remote{Address: address, user: u, takesPushes: true})
			}
		}
	}
	return all
}

// hasServer reports whether one of the user's own remotes is on an address's host. Any other server
// was named by a .gitmodules or by a server. Plain HTTP counts only if the user has chosen it.
func (u *user) hasServer(a gitwire.Address) bool {
	return slices.ContainsFunc(u.remotes(), func(r remote) bool {
		return strings.EqualFold(r.Host, a.Host) && (a.Scheme != gitwire.HTTP || r.Scheme == gitwire.HTTP)
	})
}

// choose returns the remote that an address names. One that is spelt the same is preferred.
func choose(all []remote, wanted gitwire.Address) (found remote, ok bool) {
	all = slices.DeleteFunc(slices.Clone(all), func(r remote) bool { return !r.SameRepository(wanted) })
	if len(all) == 0 {
		return found, false
	}
	found = all[max(0, slices.IndexFunc(all, func(r remote) bool { return r.Path == wanted.Path }))]
	found.takesPushes = slices.ContainsFunc(all, func(r remote) bool { return r.takesPushes && r.Path == found.Path })
	return found, true
}

// finder finds the remotes for one session.
type finder struct {
	*session
	locals []gitrepo.Local
	// users has one for each of the first locals. Reading one starts git, so that is done on demand.
	users []*user
}

func (f *finder) find(ctx context.Context, wanted gitwire.Address) (r remote, ok bool, err error) {
	for i, local := range f.locals {
		if i == len(f.users) {
			u, err := f.service.userIn(ctx, local)
			if err != nil {
				return r, false, err
			}
			f.users = append(f.users, u)
		}
		if r, ok = choose(f.users[i].remotes(), wanted); ok {
			hasHeader := func(s gitrepo.Setting) bool { return strings.HasSuffix(s.Key, ".extraheader") }
			r.isExposed = r.isExposed || slices.ContainsFunc(local.Settings, hasHeader)
			return r, true, nil
		}
	}
	for _, u := range f.users {
		if !f.open.Submodule && !isSubmoduleIn(u, wanted) {
			continue
		}
		if r, ok = f.findSubmodule(ctx, u, wanted); ok {
			return r, true, nil
		}
	}
	return r, false, nil
}

// isSubmoduleIn reports whether a repository's configuration, whoever wrote that, has a submodule at an address.
func isSubmoduleIn(u *user, wanted gitwire.Address) bool {
	for _, dir := range u.repo.CommonDirs() {
		for _, url := range gitrepo.ModuleURLs(gitrepo.ReadConfig(dir + "/config")) {
			if _, ok := choose(u.remoteAt(url, false), wanted); ok {
				return true
			}
		}
	}
	return false
}

// findSubmodule searches the .gitmodules that the sandbox cannot have written: the work tree's if
// that is untouched, and those on the default branches of the remotes and of their submodules.
func (f *finder) findSubmodule(ctx context.Context, u *user, wanted gitwire.Address) (remote, bool) {
	const maxRepositories = 50
	queue := u.remotes()
	// As in git, a relative URL starts from the default remote.
	origin := append(u.remoteAt(u.get("remote.origin.url"), false), remote{user: u})[0]
	found := origin.submodules(f.service.Settings.History.UntouchedModules(u.repo.WorkTree))
	queue = append(queue, found...)
	searched := map[string]bool{}
	for ; ; queue = queue[1:] {
		if r, ok := choose(found, wanted); ok || len(queue) == 0 || len(searched) == maxRepositories {
			return r, ok
		}
		// git would follow another's HTTP server to any address, and offer it any credential.
		base := queue[0]
		if isSafe := base.Scheme == gitwire.SSH || u.hasServer(base.Address); isSafe && !searched[base.String()] {
			searched[base.String()] = true
			more := base.submodules(f.service.modules.get(base.String(), func() ([]string, error) { return f.fetchModules(ctx, base) }))
			found, queue = append(found, more...), append(queue, more...)
		}
	}
}

// submodules returns the remotes that some URLs in its .gitmodules stand for.
func (r remote) submodules(urls []string) (all []remote) {
	for _, url := range urls {
		if address, ok := r.Relative(url); ok {
			all = append(all, remote{Address: address, user: r.user})
		} else {
			all = append(all, r.user.remoteAt(url, false)...)
		}
	}
	return all
}

// fetchModules returns the URLs in the .gitmodules of a remote's default branch.
func (f *finder) fetchModules(ctx context.Context, r remote) ([]string, error) {
	dir, err := r.user.tempDir()
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	u := r.user.with()
	if r.Scheme == gitwire.SSH {
		ssh, err := f.sshTo(ctx, r)
		if err != nil {
			return nil, err
		}
		u.env.Set("GIT_SSH_COMMAND="+ssh.shellLine(), "GIT_SSH_VARIANT="+ssh.variant)
	} else if err := f.checkHTTP(ctx, r); err != nil {
		return nil, err
	}
	const placeholder = "remote.invalid:repository" // keeps a login off the command line
	addSetting(u.env, "url."+r.WithLogin()+".insteadOf", placeholder)
	_, err = u.output(ctx, nil, "git", "clone", "--quiet", "--bare", "--template=", "--depth=1", "--no-tags", "--filter=blob:none", placeholder, dir)
	if err != nil {
		fmt.Fprintf(os.Stderr, "read the submodules of %s: %v\n", r, err) // the keeper's log
		return nil, err
	}
	text, _ := u.output(ctx, nil, "git", "--git-dir", dir, "cat-file", "blob", "HEAD:.gitmodules") // most have none
	settings, _ := gitrepo.ParseConfig([]byte(text))
	return gitrepo.ModuleURLs(settings), nil
}

// moduleCache remembers remotes' submodules for a while, since git asks for them one by one.
type moduleCache struct {
	mu      sync.Mutex
	entries map[string]cachedModules
}

type cachedModules struct {
	urls    []string
	expires time.Time
}

func (c *moduleCache) get(remote string, fetch func() ([]string, error)) []string {
	const maxAge, maxAgeOfFailure = time.Minute, 2 * time.Second
	c.mu.Lock()
	defer c.mu.Unlock()
	if entry := c.entries[remote]; time.Now().Before(entry.expires) {
		return entry.urls
	}
	urls, err := fetch()
	if c.entries == nil {
		c.entries = map[string]cachedModules{}
	}
	c.entries[remote] = cachedModules{urls, time.Now().Add(maxAge)}
	if err != nil {
		c.entries[remote] = cachedModules{nil, time.Now().Add(maxAgeOfFailure)}
	}
	return urls
}
