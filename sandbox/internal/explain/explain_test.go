package explain

import (
	"os"
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/home"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/packages"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/plan"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/state"
)

// These are the failures that test/inside cannot cause with files and servers of its own.
func TestNotes(t *testing.T) {
	offline := func(s *Sandbox) { s.Spec.Network.Isolated = true }
	inAlpine := func(s *Sandbox) { s.Packages = packages.Config{Method: packages.Installer, Manager: packages.Apk} }
	noToken := func(s *Sandbox) { s.Settings = []spec.Omission{{Why: home.WhyCredential}} }
	hasKeys := func(s *Sandbox) {
		if err := os.Mkdir(s.User["HOME"]+"/.ssh", 0o700); err != nil {
			t.Fatal(err)
		}
	}
	for _, c := range []struct {
		command, output string
		change          func(*Sandbox)
		want            string
	}{
		{"sudo make install", `sudo: The "no new privileges" flag is set, which prevents sudo from running as root.`, nil, "no privileges"},
		{"sudo apk add jq", "bash: sudo: command not found", nil, "no privileges"},
		{"jq .", "bash: line 1: jq: command not found", inAlpine, "`apk add cmd:jq`"},
		{"./configure", "./configure: 12: pkg-config: not found", inAlpine, "`apk add pkgconf`"},
		{"cc", "zsh: command not found: cc", inAlpine, "`apk add build-base`"},
		{"cc", "fish: Unknown command: cc", inAlpine, "cc is not installed"},
		{"make", "make[1]: cc: No such file or directory", inAlpine, "cc is not installed"},
		{"./run", "/usr/bin/env: ‘node’: No such file or directory", inAlpine, "`apk add nodejs`"},
		{"apt-get update", "sh: apt-get: not found", inAlpine, "`apk add NAME`"},
		{"make -f rules", "make: rules: No such file or directory\nmake: *** No rule to make target 'rules'.", inAlpine, ""},
		{"apk add absent", "ERROR: unable to select packages:", inAlpine, ""},
		{"sh -c 'apt-get install jq'", "E: Unable to locate package jq", nil, "TMUX_MCP_IMAGE"},
		{"apt-get -y install jq", "E: Unable to locate package jq", nil, "TMUX_MCP_IMAGE"},
		{"sudo -x", "sudo: invalid option -- 'x'", nil, ""},
		{"touch /usr/new", "touch: cannot touch '/usr/new': Read-only file system", nil, "cannot change the system"},
		{"make install", "install: cannot create regular file '/usr/bin/new': Permission denied", nil, "cannot change the system"},
		{"cat /usr/new", "cat: /usr/new: No such file or directory", nil, ""},
		{"docker ps", "Cannot connect to the Docker daemon at unix:///var/run/docker.sock. Is the docker daemon running?", nil, "cannot reach Docker"},
		{"docker ps", "Cannot connect to the Docker daemon at tcp://example.invalid:2375.", func(s *Sandbox) { s.User["DOCKER_HOST"] = "tcp://example.invalid:2375" }, ""},
		{"curl example.invalid", "curl: (6) Could not resolve host: example.invalid", offline, "has no network"},
		{"curl example.invalid", "curl: (6) Could not resolve host: example.invalid", nil, ""},
		{"npm install", "npm error ERESOLVE could not resolve", offline, ""},
		{"go test", "dial tcp 127.0.0.1:5432: connect: connection refused", offline, ""},
		{"npm install", "npm error code E401", noToken, "credentials stay outside"},
		{"npm install", "npm error code E401", nil, ""},
		{"git push", "git@example.invalid: Permission denied (publickey).", hasKeys, "credentials stay outside"},
		{"git push", "git@example.invalid: Permission denied (publickey).", nil, ""},
	} {
		s := Sandbox{Dir: state.Dir(t.TempDir()), User: spec.Env{"HOME": t.TempDir()}}
		s.Tier, s.View, s.Spec.Workspace = spec.Namespaces, plan.NewView(), t.TempDir()
		s.View.Add("/usr", plan.Entry{Access: plan.Read})
		s.View.Add(s.Spec.Workspace, plan.Entry{Access: plan.Write})
		if c.change != nil {
			c.change(&s)
		}
		got := strings.Join(s.Notes(Command{c.command, []string{s.Spec.Workspace}, 1, "building\n" + c.output + "\n"}), " ")
		if !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%s\nhas the note %q, want %q", c.output, got, c.want)
		}
	}
}
