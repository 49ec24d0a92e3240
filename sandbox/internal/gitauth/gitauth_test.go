package gitauth

import (
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/gitrepo"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/gitwire"
)

func TestRemotes(t *testing.T) {
	settings, err := gitrepo.ParseConfig([]byte(`
		[url "https://me:token@host/"]
			insteadOf = work:
		[url "https://mirror/"]
			insteadOf = work:public/
		[url "git@host:"]
			pushInsteadOf = https://host/split/
		[remote "short"]
			url = work:app
		[remote "longest"]
			url = work:public/lib
		[remote "split"]
			url = https://host/split/app
		[remote "upstream"]
			url = https://host/upstream
			pushurl = https://host/fork
		[submodule "lib"]
			url = https://host/lib`))
	if err != nil {
		t.Fatal(err)
	}
	remotes := (&user{settings: settings}).remotes()
	for url, want := range map[string]string{
		"https://host/app": "push", "https://mirror/lib": "push", "https://host/public/lib": "none",
		"https://host/split/app": "fetch", "git@host:app": "push",
		"https://host/upstream": "fetch", "https://host/fork": "push", "https://host/lib.git": "fetch", "https://host/": "none",
	} {
		address, _ := gitwire.ParseAddress(url)
		got := "none"
		if r, ok := choose(remotes, address); r.takesPushes {
			got = "push"
		} else if ok {
			got = "fetch"
		}
		if got != want {
			t.Errorf("%s allows %s, want %s", url, got, want)
		}
	}
}

func TestARewriteKeepsItsTokenOnItsHost(t *testing.T) {
	u := &user{settings: []gitrepo.Setting{{Key: "url.https://token@host.invalid.insteadof", Value: "https://host.invalid"}}}
	for url, want := range map[string]int{"https://host.invalid/app": 1, "https://host.invalid.other.invalid/app": 0, "https://host.invalid@other.invalid/app": 0} {
		if got := u.remoteAt(url, false); len(got) != want {
			t.Errorf("%s gives %d remotes, want %d", url, len(got), want)
		}
	}
}

func TestARequestsLinesBindAllOfAPush(t *testing.T) {
	lines := func(last string) []string { return append(strings.Fields(strings.Repeat("same ", 30)), last) }
	a, b := shorten(lines("a"), 25), shorten(lines("b"), 25)
	if len(a) != 21 || a[20] == b[20] || !strings.HasPrefix(a[20], "and 11 more, of which 5 delete or rewrite") {
		t.Errorf("got %q and %q", a, b)
	}
}
