package gitauth

import (
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/gitrepo"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
)

func TestWeSendTheExtraHeadersThatGitSends(t *testing.T) {
	testenv.Need(t, "git")
	received := make(chan []string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		received <- r.Header["X-Extra"]
		http.NotFound(w, r)
	}))
	defer server.Close()
	target := server.URL + "/app.git"
	scopes := map[string]string{"all": "", "host": server.URL + ".", "repo": target + ".", "other": server.URL + "/other.git."}
	for _, config := range []string{
		"all=a all=b", "host=a host=b", "all=a host=b repo=c", "repo=a host=b all=c", "all=a all= all=b",
		"all=a host= host=b", "host=a all=", "all=a other= other=b", "host=a host=", "all=a host=",
	} {
		u := &user{scratch: t.TempDir(), env: spec.Env{"PATH": os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM": "1"}}
		for entry := range strings.FieldsSeq(config) {
			scope, value, _ := strings.Cut(entry, "=")
			if value != "" {
				value = "X-Extra: " + value
			}
			s := gitrepo.Setting{Key: "http." + scopes[scope] + "extraheader", Value: value}
			u.settings = append(u.settings, s)
			addSetting(u.env, s.Key, s.Value)
		}
		if _, err := u.output(t.Context(), nil, "git", "ls-remote", target); len(received) == 0 {
			t.Fatalf("git made no request: %v", err)
		}
		client, err := u.newHTTPClient(t.Context(), target, true)
		if err != nil {
			t.Fatal(err)
		}
		if got, want := client.header["X-Extra"], <-received; !slices.Equal(got, want) {
			t.Errorf("%s: we send %q, and git %q", config, got, want)
		}
	}
}
