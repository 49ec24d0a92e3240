//go:build linux

package sandbox_test

import (
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

func TestSandboxesAreApart(t *testing.T) {
	for _, user := range []string{"ours", "ordinary"} {
		t.Run(user, func(t *testing.T) {
			env := newEnv(t)
			if user == "ordinary" {
				expect(t, env.Run("stop"), 0)
				env = env.Unprivileged()
			}
			s := env.Start()
			name := "a" + rand.Text()
			s.OK("create", args{"kind": "sandbox", "name": name})
			s.OK("create", args{"kind": "sandbox", "name": "b"})
			s.Fails("create", args{"kind": "sandbox", "name": "b"}, "exists")
			s.Fails("run", args{"command": "true", "server": "c"}, "no such sandbox")

			home := run(t, s, name, `echo canary | tee ~/f /tmp/f >shared; tmux new -d -s canary 'exec sleep 4321'; echo ~`).Output
			look := `cat ` + home + `/f /tmp/f 2>&-; tmux ls | grep -o ^canary; cat /proc/*/cmdline 2>&- | grep -ao 'sleep.432[1]' | head -1 | tr '\0' ' '`
			testenv.Eventually(t, "the new pane's program", func() bool { return strings.HasSuffix(run(t, s, name, look).Output, "4321") })
			e2e.Equal(t, "what it sees itself", run(t, s, name, look).Output, "canary\ncanary\ncanary\nsleep 4321")
			e2e.Equal(t, "what another sees", run(t, s, "b", look).Output, "")
			search := `grep -rls -D skip 'sleep 432[1]' ` + env.State
			expect(t, env.RunCommand(exec.Command("sh", "-c", search)), 0, env.State)
			e2e.Equal(t, "records that another can read", run(t, s, "b", search).Output, "")
			e2e.Equal(t, "the workspace is shared", run(t, s, "b", "cat shared").Output, "canary")
			e2e.Equal(t, "ls", listed(t, env), name+" b")

			if len(processesWith("SANDBOX_NAME="+name)) == 0 {
				t.Error("its processes cannot be found")
			}
			s.OK("kill", args{"kind": "sandbox", "server": name})
			e2e.Equal(t, "processes left", len(processesWith("SANDBOX_NAME="+name)), 0)
			expect(t, env.Run("stop", "b"), 0, "stopped b")
			left, _ := filepath.Glob(env.State + "/sandboxes/[ab]*")
			e2e.Equal(t, "directories left", len(left), 0)
			s.Fails("run", args{"command": "true", "server": "b"}, "no such sandbox")

			expect(t, env.Run("stop"), 0, "stopped")
			e2e.Equal(t, "the default sandbox comes back", run(t, s, "", "echo again").Output, "again")
		})
	}
}

func TestACallGetsLessAndNeverMore(t *testing.T) {
	env := newEnv(t, "TMUX_MCP_MEMORY=512m", "TMUX_MCP_CPUS=2", "TMUX_MCP_PIDS=500",
		"TMUX_MCP_NETWORK=a.test,b.test", "TMUX_MCP_WORKSPACE_MODE=overlay")
	s := env.Start()
	for _, more := range []struct {
		argument string
		value    any
		setting  string
	}{
		{"memory", "1g", "TMUX_MCP_MEMORY"},
		{"memory", "unlimited", "TMUX_MCP_MEMORY"},
		{"cpus", 2.5, "TMUX_MCP_CPUS"},
		{"pids", 501, "TMUX_MCP_PIDS"},
		{"network", "open", "TMUX_MCP_NETWORK"},
		{"network", "a.test,c.test", "TMUX_MCP_NETWORK"},
		{"network", "public", "TMUX_MCP_NETWORK"},
		{"network", "*.test", "TMUX_MCP_NETWORK"},
		{"workspace_mode", "rw", "TMUX_MCP_WORKSPACE_MODE"},
		{"image", env.Workspace, "TMUX_MCP_ALLOWED_IMAGES"},
	} {
		s.Fails("create", args{"kind": "sandbox", more.argument: more.value}, more.setting)
	}
	e2e.Equal(t, "sandboxes after the refusals", listed(t, env), "")

	s.OK("create", args{"kind": "sandbox", "name": "same"})
	s.OK("create", args{"kind": "sandbox", "name": "less", "memory": "128m", "cpus": 1, "pids": 100, "network": "b.test", "workspace_mode": "ro"})
	s.Stop()
	s = env.Start()
	same, less := e2e.Call[report](s, "show", args{"server": "same"}), e2e.Call[report](s, "show", args{"server": "less"})
	e2e.Equal(t, "inherited", same.Tier+" "+same.Mode+" "+same.Network, "namespaces overlay a.test,b.test")
	e2e.Equal(t, "inherited limits", same.Limits, limits{512 << 20, 500, 2, same.Limits.By})
	e2e.Equal(t, "asked for", less.Mode+" "+less.Network, "ro b.test")
	e2e.Equal(t, "limits asked for", less.Limits, limits{128 << 20, 100, 1, same.Limits.By})
	e2e.Contains(t, run(t, s, "less", "touch f").Output, "Read-only")
}

func TestKillEndsASandboxWhoseTmuxHangs(t *testing.T) {
	env := newEnv(t)
	s := env.Start()
	name := "a" + rand.Text()
	s.OK("create", args{"kind": "sandbox", "name": name})
	run(t, s, name, "true")
	for _, dir := range processesWith("SANDBOX_NAME=" + name) {
		pid, err := strconv.Atoi(filepath.Base(dir))
		must(t, err)
		_ = syscall.Kill(pid, syscall.SIGSTOP) // a helper may have ended
	}
	s.OK("kill", args{"kind": "sandbox", "server": name})
	e2e.Equal(t, "processes left", len(processesWith("SANDBOX_NAME="+name)), 0)
}

func TestShowListsTheGaps(t *testing.T) {
	env := newEnv(t)
	strong := e2e.Call[report](env.Start(), "show", args{})
	weak := e2e.Call[report](e2e.NewEnv(t, "TMUX_MCP_SANDBOX=landlock").Start(), "show", args{})
	e2e.Equal(t, "tiers", strong.Tier+" "+weak.Tier, "namespaces landlock")
	e2e.Equal(t, "gaps of namespaces", strong.Gaps, []string{})
	e2e.Contains(t, strings.Join(weak.Gaps, " "), "Other processes", "can be probed")

	lifted := e2e.NewEnv(t, "TMUX_MCP_WRITABLE_HOOKS=1", "TMUX_MCP_NETWORK=open")
	e2e.Contains(t, strings.Join(e2e.Call[report](lifted.Start(), "show", args{}).Gaps, " "), ".git/hooks", "The network is open")
}

func TestProcessesStartedAtOnceShareASandbox(t *testing.T) {
	env := newEnv(t)
	expect(t, env.Run("stop"), 0)
	var outs [3]e2e.Outcome
	var all sync.WaitGroup
	for i := range outs {
		all.Go(func() { outs[i] = env.Run("exec", "readlink", "/proc/self/ns/pid") })
	}
	all.Wait()
	for _, out := range outs {
		expect(t, out, 0, "pid:[", outs[0].Stdout)
	}
}

// Unless processes take turns at connecting, about half of these rounds crash tmux 3.3a.
func TestProcessesThatComeAndGoLeaveTheAgentsPaneAlone(t *testing.T) {
	env := newEnv(t)
	s := env.Start()
	run(t, s, "", "kept=yes")
	for range 6 {
		var all sync.WaitGroup
		for range 6 {
			all.Go(func() { expect(t, env.Run("exec", "true"), 0) })
		}
		all.Wait()
	}
	e2e.Equal(t, "the shell's variable", run(t, s, "", "echo $kept").Output, "yes")
}

func TestOtherSettingsAreRefused(t *testing.T) {
	env := newEnv(t)
	s := env.Start()
	s.OK("create", args{"kind": "sandbox", "name": "loose"})
	strict := e2e.Vars("TMUX_MCP_NETWORK=none")
	expect(t, env.RunCommand(env.Command(strict)), 1, "TMUX_MCP_NETWORK is public there and none here", "tmux-mcp stop")
	// These use the recorded settings, whatever their own.
	expect(t, env.RunCommand(env.Command(strict, e2e.Flags("stop"))), 0, "stopped")
	env.Start(strict).Fails("run", args{"command": "true", "server": "loose"}, "TMUX_MCP_NETWORK")
}

func TestUnenforceableSettingStopsTheStart(t *testing.T) {
	t.Parallel()
	for _, setting := range []string{"TMUX_MCP_WORKSPACE_MODE=overlay"} {
		name, _, _ := strings.Cut(setting, "=")
		for tier, fix := range map[string]string{"landlock": "tmux-mcp doctor", "off": "TMUX_MCP_SANDBOX"} {
			out := e2e.NewEnv(t, "TMUX_MCP_SANDBOX="+tier, setting).Run()
			e2e.Equal(t, tier+" with "+setting+" fails", out.Code != 0, true)
			e2e.Contains(t, out.Stderr, name, fix)
		}
	}
}

func TestTheNextStartClearsIdleAndCrashedSandboxes(t *testing.T) {
	env := newEnv(t)
	s := env.Start()
	for _, name := range []string{"busy", "crashed", "idle"} {
		s.OK("create", args{"kind": "sandbox", "name": name})
		run(t, s, name, "true")
	}
	run(t, s, "busy", "sleep 600 &")
	for _, shell := range []string{"zsh", "fish", "sh"} {
		other := env.Start(e2e.Vars("TMUX_MCP_SHELL=" + testenv.Need(t, shell)))
		other.OK("create", args{"kind": "sandbox", "name": "idle-" + shell})
		run(t, other, "idle-"+shell, "true")
		other.Stop()
	}
	s.Stop()

	crashed := filepath.Join(env.State, "sandboxes", "crashed")
	for _, dir := range processesWith("TMUX_MCP_STATE_DIR=" + env.State) {
		if argv, _ := os.ReadFile(dir + "/cmdline"); strings.HasSuffix(string(argv), crashed+"\x00") {
			keeper, err := strconv.Atoi(filepath.Base(dir))
			must(t, err)
			must(t, syscall.Kill(keeper, syscall.SIGKILL))
		}
	}
	testenv.Eventually(t, "the crash", func() bool { return !strings.Contains(listed(t, env), "crashed") })
	testenv.Eventually(t, "a start to leave the busy one alone", func() bool {
		s := env.Start(e2e.Vars("TMUX_MCP_SANDBOX_IDLE=1s"))
		defer s.Stop()
		run(t, s, "", "sleep 0.3")
		_, err := os.Stat(crashed)
		return os.IsNotExist(err) && listed(t, env) == "busy"
	})
}

func TestLsAndStopCoverTheTierOff(t *testing.T) {
	t.Parallel()
	env := e2e.NewEnv(t, "TMUX_MCP_SANDBOX=off")
	s := env.Start()
	s.OK("create", args{"kind": "sandbox", "name": "a"})
	s.OK("create", args{"kind": "sandbox", "name": "b"})
	own := env.StartTmux("default")
	expect(t, env.Run("ls"), 0, "off")
	expect(t, env.Run("stop", "a"), 0, "stopped a")
	e2e.Equal(t, "ls", listed(t, env), "b")
	expect(t, env.Run("stop", "--all"), 0, "stopped b")
	e2e.Equal(t, "ls", listed(t, env), "")
	own.Run("has-session")
}
