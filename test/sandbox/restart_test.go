//go:build linux

package sandbox_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/procfs"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

func notesOf(r result) string { return strings.Join(r.Notes, "\n") }

// replace moves a directory away, and puts one with the file "new" at its path.
func replace(t *testing.T, env *e2e.Env, dir string) {
	t.Helper()
	must(t, os.Rename(dir, dir+".bak"))
	env.Write(filepath.Join(dir, "new"), "")
}

// startReading starts a command that ends once it is sent a line.
func startReading(t *testing.T, s e2e.Caller) args {
	t.Helper()
	r := e2e.Call[result](s, "run", args{"command": `read -p 'Name: ' name; echo "got $name"`})
	e2e.Equal(t, "status", r.Status, "waiting_for_input")
	return args{"command_id": r.CommandID}
}

func TestAReplacedDirectoryRestartsAnIdleSandbox(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"workspace, same server", "workspace, new server", "mount, same server", "mount, new server"} {
		t.Run(name, func(t *testing.T) {
			mount := testenv.ShortDir(t) + "/mount"
			must(t, os.Mkdir(mount, 0o755))
			env := newEnv(t, "TMUX_MCP_MOUNTS="+mount)
			dir := env.Workspace
			if strings.HasPrefix(name, "mount") {
				dir = mount
			}
			s := env.Start()
			run(t, s, "", "echo kept >~/file")
			reading := startReading(t, s)
			replace(t, env, dir)
			if strings.HasSuffix(name, "new server") {
				s.Stop()
				s = env.Start()
			}

			for tool, call := range map[string]args{"run": {"command": "true"}, "send": {"text": "x"}, "create": {"kind": "window"}} {
				s.Fails(tool, call, dir+" has been replaced", "tmux-mcp restart")
			}
			e2e.Contains(t, s.OK("read", reading).Text, "Name:")
			e2e.Equal(t, "cancel", e2e.Call[result](s, "cancel", reading).Status, "cancelled")

			r := run(t, s, "", "ls "+dir+"; cat ~/file")
			e2e.Equal(t, "output", r.Output, "new\nkept")
			e2e.Contains(t, notesOf(r), "restarted, because "+dir+" has been replaced")
			e2e.Equal(t, "later notes", notesOf(run(t, s, "", "true")), "")
			e2e.Contains(t, s.OK("wait", reading).Text, "cancelled")
		})
	}
}

func TestCallsAtOnceShareOneRestart(t *testing.T) {
	env := newEnv(t)
	servers := []*e2e.Server{env.Start(), env.Start()}
	servers[0].OK("create", args{"kind": "sandbox", "name": "named"})
	run(t, servers[1], "named", "true")
	replace(t, env, env.Workspace)
	var calls sync.WaitGroup
	results := make([]e2e.Result, 6)
	for i := range results {
		call := &mcp.CallToolParams{Name: "run", Arguments: args{"server": "named", "command": "echo x >>/tmp/calls"}}
		calls.Go(func() {
			var err error
			if results[i], err = servers[i%2].Do(e2e.Context(t), call); err != nil {
				t.Error(err)
			}
		})
	}
	calls.Wait()
	if got := run(t, servers[0], "named", "ls; wc -l </tmp/calls").Output; got != "new\n6" {
		t.Errorf("got %q after %+v", got, results)
	}
}

func TestABackgroundJobPreventsTheRestart(t *testing.T) {
	env := newEnv(t)
	s := env.Start()
	run(t, s, "", "sleep 600 &")
	replace(t, env, env.Workspace)
	s.Fails("run", args{"command": "true"}, "has been replaced")
	s.OK("kill", args{"kind": "sandbox"})
	e2e.Equal(t, "output", run(t, s, "", "ls").Output, "new")
}

func TestBufferFilesFollowAReplacedWorkspace(t *testing.T) {
	env := newEnv(t)
	s := env.Start()
	s.OK("buffer", args{"action": "set", "name": "b", "text": "saved"})
	replace(t, env, env.Workspace)
	e2e.Contains(t, s.OK("buffer", args{"action": "save", "name": "b", "path": "file"}).Text, "were restarted")
	e2e.Equal(t, "the file", env.Read("file"), "saved")
}

func TestEveryServerFollowsARestart(t *testing.T) {
	env := newEnv(t, "TMUX_MCP_WORKSPACE_MODE=overlay")
	first, second := env.Start(), env.Start()
	first.OK("create", args{"kind": "sandbox", "name": "named"})
	for _, name := range []string{"", "named"} {
		run(t, first, name, "echo home >~/file; echo change >file; export OLD=shell")
		run(t, second, name, "sleep 600 &")
		expect(t, env.Run(strings.Fields("restart "+name)...), 0, "restarted")
		for _, s := range []*e2e.Server{first, second} {
			r := run(t, s, name, `cat ~/file file; echo "$OLD"`)
			e2e.Equal(t, "output", r.Output, "home\nchange")
			e2e.Contains(t, notesOf(r), "restarted since the last call")
		}
	}
	e2e.Absent(t, filepath.Join(env.Workspace, "file"))
}

func TestANamedSandboxIsNotMissingDuringItsRestart(t *testing.T) {
	env := newEnv(t)
	s := env.Start()
	s.OK("create", args{"kind": "sandbox", "name": "named"})
	started := run(t, s, "named", "export OLD=shell")
	restart := env.Spawn(e2e.Flags("restart", "named"))
	testenv.Eventually(t, "the new sandbox", func() bool {
		got := s.Try("list", args{"kind": "panes", "server": "named"}).Text
		if strings.Contains(got, "no such sandbox") {
			t.Fatal(got)
		}
		return strings.Contains(s.Try("run", args{"server": "named", "command": `echo "[$OLD]"`}).Text, "[]")
	})
	e2e.Equal(t, "restart's exit code", restart.Wait(), 0)
	e2e.Contains(t, s.OK("wait", args{"command_id": started.CommandID}).Text, "completed")
}

// checkUpgrade takes over from a server of an earlier release, for which end is called.
func checkUpgrade(t *testing.T, env *e2e.Env, old *e2e.Server, end func()) {
	t.Helper()
	done := run(t, old, "", "echo home >~/file; echo change >file; echo earlier")
	reading := startReading(t, old)
	end()

	s := env.Start()
	s.Fails("run", args{"command": "true"}, "an earlier release", "tmux-mcp restart")
	e2e.Contains(t, s.OK("read", args{"command_id": done.CommandID}).Text, "earlier")
	s.OK("send", args{"text": "it", "enter": true})
	e2e.Contains(t, e2e.Call[result](s, "wait", reading).Output, "got it")

	r := run(t, s, "", "cat ~/file file")
	e2e.Equal(t, "output", r.Output, "home\nchange")
	e2e.Contains(t, notesOf(r), "restarted, because an earlier release")
	e2e.Absent(t, filepath.Join(env.Workspace, "file"))
}

func TestASandboxWithAnEarlierProtocolIsRestartedOnceIdle(t *testing.T) {
	env := newEnv(t, "TMUX_MCP_WORKSPACE_MODE=overlay")
	old := env.Start()
	checkUpgrade(t, env, old, func() {
		old.Stop()
		files, _ := filepath.Glob(env.State + "/sandboxes/*/sandbox.json")
		var record map[string]json.RawMessage
		must(t, json.Unmarshal([]byte(env.Read(files[0])), &record))
		delete(record, "protocol")
		data, err := json.Marshal(record)
		must(t, err)
		env.Write(files[0], string(data))
	})
}

func TestAResultSaysHowTheSandboxMadeACommandFail(t *testing.T) {
	env := newEnv(t)
	s := env.Start()
	write := "touch " + env.Home + "/canary"
	r := run(t, s, "", write)
	e2e.Contains(t, notesOf(r), "The sandbox cannot write")
	e2e.Equal(t, "a new server's notes", e2e.Call[result](env.Start(), "wait", args{"command_id": r.CommandID}).Notes, r.Notes)
	e2e.Equal(t, "after much output", run(t, s, "", "seq 50000; "+write).Notes, r.Notes)
	e2e.Equal(t, "notes of false", notesOf(run(t, s, "", "false")), "")
	e2e.Contains(t, env.Run("exec", "sh", "-c", write).Stderr, notesOf(r))

	pane := e2e.Call[struct{ Pane string }](s, "create", args{"kind": "window"}).Pane
	as := func(dialect string) *e2e.Server { return env.Start(e2e.Flags("--dialect", dialect)) }
	e2e.Contains(t, as("tmux-mcp-server").OK("run_command", args{"pane": pane, "command": write, "wait": true}).Text, notesOf(r))
	e2e.Contains(t, as("libtmux-mcp").OK("run_command", args{"pane_id": pane, "command": write}).Text, notesOf(r))
	e2e.Contains(t, as("tmux-mcp-rs").Try("get-command-result", args{"commandId": r.CommandID}).Text, notesOf(r))
}

func TestChangedVariablesReachARunningSandbox(t *testing.T) {
	env := newEnv(t)
	const show = `echo "$GOPRIVATE,${GOPROXY-unset},$GOOS,$NODE_ENV"`
	s := env.Start(e2e.Vars("GOPRIVATE=old", "GOPROXY=off", "NODE_ENV=user"))
	e2e.Equal(t, "at first", run(t, s, "", show+"; tmux set-environment -g NODE_ENV agent").Output, "old,off,,user")
	s.Stop()

	now := e2e.Vars("GOPRIVATE=new;", "GOOS=plan9", "NODE_ENV=user")
	s = env.Start(now)
	r := run(t, s, "", show)
	e2e.Equal(t, "the old shell", r.Output, "old,off,,user")
	e2e.Contains(t, notesOf(r), "changed GOOS, GOPRIVATE, GOPROXY since", "A new pane")
	e2e.Equal(t, "later notes", notesOf(run(t, s, "", "true"))+notesOf(run(t, env.Start(now), "", "true")), "")

	pane := e2e.Call[struct{ Pane string }](s, "create", args{"kind": "window"}).Pane
	r = e2e.Call[result](s, "run", args{"command": show, "target": pane})
	e2e.Equal(t, "a new pane", r.Output+notesOf(r), "new;,unset,plan9,agent\n")
}

func TestStopWithoutASandboxEndsATmuxWithAStuckClient(t *testing.T) {
	t.Parallel()
	env := e2e.NewEnv(t, "TMUX_MCP_SANDBOX=off")
	s := env.Start()
	server, err := strconv.Atoi(run(t, s, "", "tmux display-message -p '#{pid}'").Output)
	must(t, err)
	client, err := strconv.Atoi(run(t, s, "", "tmux list-clients -F '#{client_pid}'").Output)
	must(t, err)
	s.Signal(syscall.SIGSTOP) // or it would end its client itself
	defer s.Kill()
	must(t, syscall.Kill(client, syscall.SIGSTOP))

	expect(t, env.Run("stop", "--all", "--force"), 0, "stopped")
	for _, pid := range []int{server, client} {
		if p, found := procfs.Find(pid); found && p.State != 'Z' {
			t.Errorf("%s is left", p.Name)
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
	}
}
