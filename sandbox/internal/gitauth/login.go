package gitauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/home"
)

// login is for HTTP's Basic authentication.
type login struct {
	name, password string
	// err says why there is none.
	err error
}

func (l login) isEmpty() bool { return l.name == "" && l.password == "" }

// hasHTTPCredential reports whether the user's git has any way to log in to the remote.
func (r remote) hasHTTPCredential(ctx context.Context) bool {
	u := r.user
	if r.Password != "" || !r.netrcLogin().isEmpty() || u.env["GIT_SSL_CERT"] != "" {
		return true
	}
	if u.settingsFor(ctx, "credential", r.String())["credential.helper"] != "" {
		return true
	}
	settings := u.settingsFor(ctx, "http", r.String())
	return cmp.Or(settings["http.extraheader"], settings["http.sslcert"], r.User) != ""
}

// findLogin returns the login to send. A server that the user has not set gets only one that is meant for it.
func (r remote) findLogin(ctx context.Context) login {
	l := r.lookUpLogin(ctx)
	if l.password == "" || r.user.hasServer(r.Address) {
		return l
	}
	r.Host, r.Password = "any-host.invalid", ""
	if r.lookUpLogin(ctx).password == l.password {
		return login{err: errors.New("the user's credential helper gives this login for any host, so it is sent only to the hosts of the user's remotes: " +
			"the user can add the URL with `git remote add` outside")}
	}
	return l
}

// lookUpLogin looks where git does. The helpers are only asked, and never told to store or erase.
func (r remote) lookUpLogin(ctx context.Context) login {
	if r.Password != "" {
		return login{name: r.User, password: r.Password}
	}
	if l := r.netrcLogin(); !l.isEmpty() {
		return l
	}
	answer, err := r.user.output(ctx, strings.NewReader("url="+r.WithLogin()+"\n\n"), "git", "credential", "fill")
	switch {
	case errors.Is(err, errTimeout):
		return login{err: fmt.Errorf("the user's credential helper for %s failed: %w", r.Host, err)}
	case err != nil && r.User != "": // a token can be the whole login
		return login{name: r.User}
	case err != nil: // what a helper prints may hold a secret
		return login{err: fmt.Errorf("the user's credential helpers have no login for %s, or are locked: the user can run `git fetch` outside", r.Host)}
	}
	var l login
	for line := range strings.Lines(answer) {
		switch key, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "="); key {
		case "username":
			l.name = value
		case "password":
			l.password = value
		}
	}
	return l
}

func (u *user) checkHelpers() error {
	for _, s := range u.settings {
		if section, _, name := s.Split(); section == "credential" && name == "helper" {
			if err := u.checkCommand(s.Value); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r remote) netrcLogin() login {
	text, _ := r.user.readFile(r.user.expand("~/.netrc")) // most have none
	name, password := home.NetrcLogin(string(text), r.Host, r.User)
	return login{name: name, password: password}
}
