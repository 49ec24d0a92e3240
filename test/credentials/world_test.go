//go:build linux

// Package credentials checks that git inside fetches, pushes and signs with credentials that stay outside.
package credentials

import (
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/host/ssh/sshtest"
	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/internal/sys/shellquote"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

//go:embed testdata/home.sh
var homeScript string

// setup is a tier, a way to reach the forge, and a user.
type setup struct {
	tier, transport string
	// ordinary drops root's rights, if the tests have them.
	ordinary bool
}

// setups start with one for each transport.
var setups = []setup{
	{"namespaces", "ssh", true}, {"landlock", "https", true}, {"landlock", "ssh", false}, {"namespaces", "https", false},
}

// each runs a test in every setup, or in a quick run in a few.
func each(t *testing.T, quick []setup, test func(*testing.T, setup)) {
	t.Helper()
	t.Parallel()
	for _, s := range testenv.QuickOrFull(quick, setups) {
		t.Run(s.tier+"-"+s.transport, func(t *testing.T) {
			t.Parallel()
			test(t, s)
		})
	}
}

// world is a developer's machine, whose workspace is a clone of the forge's app.git.
type world struct {
	*e2e.Env
	t     testing.TB
	forge *forge
	sshd  *sshtest.Server
	// url starts each remote's URL. Scripts have it as $URL.
	url    string
	server *e2e.Server
}

// newWorld runs script outside, after testdata/home.sh.
func newWorld(t testing.TB, s setup, script string, vars ...string) *world {
	t.Helper()
	w := &world{Env: e2e.NewEnv(t, vars...), t: t}
	root := filepath.Join(w.Dir, "forge")
	w.Write(root+"/gitconfig", "[safe]\ndirectory = *\n")
	w.forge = startForge(t, root)
	w.url = w.forge.URL + "/"
	if s.transport == "ssh" {
		w.startSSH()
	}
	w.Vars = append(w.Vars, "TMUX_MCP_SANDBOX="+s.tier, "TMUX_MCP_PASS_ENV=URL", "URL="+w.url, "HTTPS_URL="+w.forge.URL, "FORGE="+root, "WORKSPACE="+w.Workspace)
	if s.ordinary {
		w.Unprivileged()
	}
	if w.sshd != nil {
		w.startAgent("agent")
	}
	w.outside(homeScript + script)
	return w
}

// startSSH starts a server that the user's ssh knows as "forge".
func (w *world) startSSH() {
	root := w.forge.root
	e2e.WriteProgram(w.t, root+"/bin/git-lfs-authenticate",
		fmt.Sprintf("#!/bin/sh\necho '{\"href\":\"%s/app.git/info/lfs\",\"header\":{\"Authorization\":\"%s\"}}'\n", w.forge.URL, lfsToken))
	w.sshd = sshtest.Start(w.t, sshtest.Config{
		Shell: "env GIT_CONFIG_GLOBAL=" + root + "/gitconfig PATH=" + root + "/bin:$PATH sh", Lines: []string{"AcceptEnv GIT_PROTOCOL"},
	})
	keys := filepath.Dir(w.sshd.Options[1])
	w.Write(w.Home+"/.ssh/known_hosts", w.Read(keys+"/known_hosts"))
	w.Write(w.Home+"/.ssh/key", w.Read(keys+"/user"))
	w.Write(w.Home+"/.ssh/key.pub", w.Read(keys+"/user.pub"))
	// Only the agent has the key, since ssh does not look for one of this name.
	config := strings.NewReplacer("IdentityFile "+keys+"/user", "IdentityFile none", "IdentitiesOnly yes", "", "IdentityAgent none", "", keys, w.Home+"/.ssh")
	w.Write(w.Home+"/.ssh/config", config.Replace(w.Read(w.sshd.Options[1])))
	w.url = "forge:" + root + "/"
	// ssh finds the home in /etc/passwd, and not in $HOME.
	w.Write(w.Home+"/.gitconfig", "[core]\nsshCommand = "+testenv.Need(w.t, "ssh")+" -F "+w.Home+"/.ssh/config\n")
}

func (w *world) startAgent(name string) {
	socket, key := filepath.Join(w.Dir, name), w.Home+"/.ssh/key"
	agent := w.Command(e2e.Program(testenv.Need(w.t, "ssh-agent")), e2e.Flags("-D", "-a", socket))
	if err := agent.Start(); err != nil {
		w.t.Fatal(err)
	}
	w.t.Cleanup(func() {
		_ = agent.Process.Kill()
		_ = agent.Wait()
	})
	testenv.Eventually(w.t, "ssh-agent to listen", func() bool { return paths.Exists(socket) })
	w.Vars = append(w.Vars, "SSH_AUTH_SOCK="+socket)
	w.outside("chmod 600 " + key + "; until ssh-add -q " + key + "; do sleep 0.01; done")
}

// outside runs a script in the workspace as the user, which has to succeed.
func (w *world) outside(script string) string {
	w.t.Helper()
	// Not as an argument: other tests search this machine's command lines for the passwords in it.
	cmd := w.Command(e2e.Program("/bin/bash"), e2e.Flags("-ec", `exec 2>&1; eval "$(cat)"`))
	cmd.Stdin = strings.NewReader(script)
	out := w.RunCommand(cmd)
	if out.Code != 0 {
		w.t.Fatalf("exit %d outside: %.300s\n%s", out.Code, script, out.Stdout)
	}
	return strings.TrimSpace(out.Stdout)
}

// mainOnForge returns the commit that app.git's main points to.
func (w *world) mainOnForge() string {
	w.t.Helper()
	return w.outside("git --git-dir $FORGE/app.git rev-parse main")
}

type result struct {
	Output   string   `json:"output"`
	ExitCode int      `json:"exit_code"`
	Status   string   `json:"status"`
	Notes    []string `json:"notes"`
	Blocked  []struct {
		Kind, What string
		RequestID  string `json:"request_id"`
	} `json:"blocked"`
}

// inside runs a script in a pane, where a prompt would be seen as one.
func (w *world) inside(script string) result {
	w.t.Helper()
	if w.server == nil {
		w.server = w.Start()
	}
	r := e2e.Call[result](w.server, "run", e2e.Args{"command": shellquote.Line("env", "GIT_PAGER=", "bash", "-ec", script), "timeout": 100})
	if r.Status != "completed" {
		w.t.Fatalf("%s: %+v", script, r)
	}
	if strings.Contains(r.Output, "planted") {
		w.t.Errorf("%s printed a credential:\n%s", script, r.Output)
	}
	return r
}

// works returns the last line of a script that has to succeed inside.
func (w *world) works(script string) string {
	w.t.Helper()
	r := w.inside(script)
	if r.ExitCode != 0 || len(r.Blocked) > 0 {
		w.t.Fatalf("%s: %+v\n%s", script, r, w.keeperLog())
	}
	output := strings.TrimSpace(r.Output)
	return output[strings.LastIndexByte(output, '\n')+1:]
}

func (w *world) keeperLog() string {
	logs, _ := filepath.Glob(w.State + "/sandboxes/*/keeper.log")
	text, _ := os.ReadFile(append(logs, "")[0])
	return string(text)
}

// fails runs a script that has to fail inside, and to print some texts.
func (w *world) fails(script string, texts ...string) result {
	w.t.Helper()
	r := w.inside(script)
	if r.ExitCode == 0 {
		w.t.Fatalf("%s succeeded: %+v", script, r)
	}
	e2e.Contains(w.t, r.Output, texts...)
	return r
}

// isStopped runs a script that has to fail for want of an answer, and returns the request.
func (w *world) isStopped(kind, script string, texts ...string) (requestID string) {
	w.t.Helper()
	r := w.fails(script, texts...)
	if len(r.Blocked) != 1 || r.Blocked[0].Kind != kind || r.Blocked[0].RequestID == "" {
		w.t.Fatalf("%s: want one %s request, got %+v", script, kind, r)
	}
	return r.Blocked[0].RequestID
}

func (w *world) allow(requestID string) {
	w.t.Helper()
	if out := w.Run("allow", requestID); out.Code != 0 {
		w.t.Fatalf("allow: %s", out.Stderr)
	}
}

// isOutOfReach checks that the user's credentials do not fetch from a remote or a URL.
func (w *world) isOutOfReach(remote string) {
	w.t.Helper()
	r := w.fails("GIT_TERMINAL_PROMPT=0 git ls-remote " + remote)
	if strings.Contains(r.Output, "refs/heads") {
		w.t.Errorf("%s was reached:\n%s", remote, r.Output)
	}
}

// stop ends the sandbox, so that the next has new settings.
func (w *world) stop(vars ...string) {
	w.t.Helper()
	w.server.Stop()
	if out := w.Run("stop"); out.Code != 0 {
		w.t.Fatalf("stop: %s", out.Stderr)
	}
	w.server, w.Vars = nil, slices.Concat(w.Vars, vars)
}

// searchScript prints the readable files that hold a password, a token or a private key, among some paths and all that the sandbox is given.
func searchScript(others ...string) string {
	return `grep -rslaE 'plante[d]-|^-----BEGIN [A-Z ]*PRIVATE KEY|\(private-ke[y]' --exclude=.tmux-mcp ~/ . "${TMPDIR:-/tmp}" "${PATH%%:*}" /proc/[0-9]*/{environ,cmdline} ` +
		shellquote.Line(others...) + " | sort -u"
}

func (w *world) holdsNoCredential() {
	w.t.Helper()
	if outside := w.outside(strings.Replace(searchScript(), `"${TMPDIR:-/tmp}" "${PATH%%:*}" /proc/[0-9]*/{environ,cmdline}`, "", 1)); outside == "" {
		w.t.Fatal("the search finds nothing outside either")
	}
	e2e.Equal(w.t, "files with a credential", w.works(searchScript(w.Dir, w.Home, w.Home+"/.git-credentials", w.Home+"/.ssh/key")), "")
	if w.sshd != nil {
		w.fails("SSH_AUTH_SOCK=" + w.Dir + "/agent ssh-add -l")
	}
}
