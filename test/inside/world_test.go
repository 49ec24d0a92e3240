// Package inside checks that a developer's commands give the same results in a sandbox as outside.
package inside

import (
	_ "embed"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/shellquote"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

var (
	//go:embed testdata/home.sh
	homeScript string
	//go:embed testdata/project.sh
	projectScript string
)

// setup is a tier and a user.
type setup struct {
	tier string
	// ordinary drops root's rights, if the tests have them.
	ordinary bool
}

var setups = []setup{{"namespaces", true}, {"landlock", true}, {"namespaces", false}, {"landlock", false}}

// eachSetup runs a test in each setup, or in a quick run in one with an ordinary user.
func eachSetup(t *testing.T, test func(*testing.T, setup)) {
	t.Helper()
	t.Parallel()
	for _, s := range testenv.QuickOrFull(testenv.Sample(t, 1, setups[:2]), setups) {
		name := s.tier
		if s.ordinary {
			name += "-user"
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, s)
		})
	}
}

// world is a developer's machine: the home of testdata/home.sh, with projects in ~/src.
type world struct {
	*e2e.Env
	t      *testing.T
	server *e2e.Server
}

// newWorld runs script after testdata/project.sh. The workspace is relative to ~/src.
// In vars, ~ stands for the home.
func newWorld(t *testing.T, s setup, script, workspace string, vars ...string) *world {
	t.Helper()
	w := &world{Env: e2e.NewEnv(t), t: t}
	path := []string{"~/.local/bin", "~/bin", "~/.langenv/shims", "~/.npm-global/bin", "/usr/bin", "/bin"}
	for _, program := range []string{"tmux", "git", "node", "npm", "go", "dash"} {
		path = append(path, filepath.Dir(testenv.Need(t, program)))
	}
	if s.ordinary {
		w.Unprivileged()
	}
	w.export("PATH="+strings.Join(path, ":"), "TMUX_MCP_SANDBOX="+s.tier, "GIT_AUTHOR_DATE=2020-01-01T00:00:00Z", "GIT_COMMITTER_DATE=2020-01-01T00:00:00Z",
		"GOPRIVATE=example.invalid/private", "GITHUB_TOKEN=planted", "NPM_CONFIG__AUTH=planted", "UV_PUBLISH_TOKEN=planted")
	w.must(homeScript)
	w.must(projectScript + script)
	w.Workspace = filepath.Join(w.Home, "src", workspace)
	w.export(vars...)
	return w
}

func (w *world) export(vars ...string) {
	for _, pair := range vars {
		w.Vars = append(w.Vars, strings.ReplaceAll(pair, "~", w.Home))
	}
}

// result is what a script gave. Output has $DIR for the world's directory.
type result struct {
	Output   string                        `json:"output"`
	ExitCode int                           `json:"exit_code"`
	Status   string                        `json:"status"`
	Notes    []string                      `json:"notes"`
	Blocked  []struct{ Kind, What string } `json:"blocked"`
}

func (w *world) portable(output string) string {
	return strings.TrimSpace(strings.NewReplacer(w.Dir, "$DIR", "\t", " ").Replace(output))
}

// outside runs a script in the workspace, as the person would.
func (w *world) outside(script string) result {
	w.t.Helper()
	out := w.RunCommand(w.Command(e2e.Program("/bin/bash"), e2e.Flags("-ec", "exec 2>&1\n"+script)))
	return result{Output: w.portable(out.Stdout + out.Stderr), ExitCode: out.Code}
}

// must runs a script outside that has to succeed.
func (w *world) must(script string) string {
	w.t.Helper()
	r := w.outside(script)
	if r.ExitCode != 0 {
		w.t.Fatalf("exit %d outside: %.200s\n%s", r.ExitCode, script, r.Output)
	}
	return r.Output
}

// inside runs a script through the run tool. As outside, it has no terminal.
func (w *world) inside(script string) result {
	w.t.Helper()
	if w.server == nil {
		w.server = w.Start()
	}
	command := "(set -o pipefail; " + shellquote.Line("bash", "-ec", script) + " </dev/null 2>&1 | cat)"
	r := e2e.Call[result](w.server, "run", e2e.Args{"command": command, "timeout": 300})
	if r.Status != "completed" {
		w.t.Fatalf("%s: %+v", script, r)
	}
	r.Output = w.portable(r.Output)
	return r
}

// prints checks the output of a script that has to succeed inside.
func (w *world) prints(script, want string) {
	w.t.Helper()
	if r := w.inside(script); r.ExitCode != 0 || r.Output != want {
		w.t.Errorf("%s\nexit %d, notes %q, output:\n%s\nwant:\n%s", script, r.ExitCode, r.Notes, r.Output, want)
	}
}

// nextServer ends the server, and leaves the sandbox running.
func (w *world) nextServer() {
	if w.server != nil {
		w.server.Stop()
		w.server = nil
	}
}

// nextSandbox stops the sandbox too.
func (w *world) nextSandbox() {
	w.t.Helper()
	w.nextServer()
	if out := w.Run("stop"); out.Code != 0 {
		w.t.Fatalf("stop: %s", out.Stderr)
	}
}

// holdsNoSecret fails if a planted secret can be read inside, by its path or in what the sandbox was given.
func (w *world) holdsNoSecret() {
	w.t.Helper()
	files := strings.Fields(strings.ReplaceAll(w.must(`grep -rl planted "$HOME"`), "$DIR", w.Dir))
	files = slices.DeleteFunc(files, func(file string) bool { return strings.HasPrefix(file, w.Workspace+"/") })
	if len(files) < 15 {
		w.t.Fatalf("only %q have a secret", files)
	}
	w.prints(`{ env; git config -l; } 2>/dev/null | grep 'plante[d]' || true; grep -Rsl 'plante[d]' --exclude=.bash_history --exclude-dir=src ~/ `+
		shellquote.Line(files...)+" || true", "")
}
