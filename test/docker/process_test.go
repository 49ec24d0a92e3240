//go:build linux

package docker

import (
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/tmux-mcp/tmux-mcp/internal/host/ssh/sshtest"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/dockertest"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

// repeats is how often a test does what might leak.
var repeats = testenv.QuickOrFull(20, 200)

// inEachTier gives a test the flags for each tier that confines.
func inEachTier(t *testing.T, test func(t *testing.T, tier string, flags []string)) {
	for tier, flags := range map[string][]string{"landlock": nil, "namespaces": dockertest.Namespaces(t)} {
		t.Run(tier, func(t *testing.T) {
			t.Parallel()
			test(t, tier, slices.Clip(flags))
		})
	}
}

func TestFilesBelongToTheWorkspacesOwner(t *testing.T) {
	t.Parallel()
	for _, owner := range []int{dockertest.Owner, 0} {
		t.Run(fmt.Sprint("uid ", owner), func(t *testing.T) {
			t.Parallel()
			inEachTier(t, func(t *testing.T, tier string, flags []string) {
				image, workspace := dockertest.Image(t), dockertest.Workspace(t)
				check(t, os.Chown(workspace, owner, owner))
				box := start(t, image, workspace, flags...)
				run(box, "touch by-command; grep CapEff /proc/self/status").want(t, 0, "0000000000000000")
				wantTier(t, box, tier)
				box.OK("buffer", e2e.Args{"action": "set", "name": "note", "text": "text"})
				box.OK("buffer", e2e.Args{"action": "save", "name": "note", "path": "by-buffer"})
				box.Exec("tmux-mcp", "exec", "--", "touch", "by-exec")
				for _, name := range []string{"by-command", "by-buffer", "by-exec"} {
					var stat syscall.Stat_t
					check(t, syscall.Stat(filepath.Join(workspace, name), &stat))
					if int(stat.Uid) != owner || int(stat.Gid) != owner || stat.Mode&0o600 != 0o600 {
						t.Errorf("%s belongs to %d:%d, with mode %o", name, stat.Uid, stat.Gid, stat.Mode)
					}
				}
				e2e.Contains(t, box.Exec("tmux-mcp", "log"), "touch by-command")
			})
		})
	}
}

func TestOwnerWhoCannotBeBecomeIsNamed(t *testing.T) {
	t.Parallel()
	image := dockertest.Image(t)
	cmd, _ := dockertest.RunCommand(t, "--cap-drop=ALL", "--volume", dockertest.Workspace(t)+":/workspace", image)
	if outcome := dockertest.Finish(t, cmd); outcome.Code != 1 || !strings.Contains(outcome.Stderr, "--user 4000:4000") {
		t.Errorf("outcome = %+v", outcome)
	}
}

func TestContainerEndsAmidWork(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*testing.T, *dockertest.Container){
		"stdin closes": func(t *testing.T, box *dockertest.Container) {
			if code := box.Stop(); code != 0 {
				t.Errorf("exit code = %d", code)
			}
		},
		"the client is killed": func(_ *testing.T, box *dockertest.Container) { box.Kill() },
		"SIGTERM": func(t *testing.T, box *dockertest.Container) {
			dockertest.Docker(t, "kill", "--signal=TERM", box.Name)
			if code := box.Wait(); code != 0 {
				t.Errorf("exit code = %d", code)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			box := dockertest.Start(t, dockertest.Image(t))
			long := e2e.Call[result](box, "run", e2e.Args{"command": "sleep 600", "timeout": 0.1})
			var waiting sync.WaitGroup
			defer waiting.Wait()
			params := &mcp.CallToolParams{Name: "wait", Arguments: e2e.Args{"command_id": long.ID, "timeout": 600}}
			params.SetProgressToken("wait")
			waiting.Go(func() { _, _ = box.Do(e2e.Context(t), params) })
			testenv.Eventually(t, "the wait to begin", func() bool { return len(box.Seen().Progress) > 0 })
			end(t, box)
			testenv.Eventually(t, "the container to be gone", func() bool { return !box.Exists() })
		})
	}
}

func TestOrphansAreReapedAndExitCodesKept(t *testing.T) {
	t.Parallel()
	inEachTier(t, func(t *testing.T, _ string, flags []string) {
		box := dockertest.Start(t, append(flags, dockertest.Image(t))...)
		// The container's init reaps these orphans, and the sandbox's init those of the pane.
		storm := e2e.Spawn(t, dockertest.Command(t, "exec", "-i", box.Name, "bash", "-c", "until read -rt 0; do (sleep 0.1 &); sleep 0.01; done"))
		for i := range repeats {
			run(box, fmt.Sprintf("(sleep 0.1 &); sh -c 'exit %d'", i%100+1)).want(t, i%100+1)
		}
		storm.Stop()
		testenv.Eventually(t, "no sleeper or zombie to be left", func() bool {
			processes := box.Exec("ps", "-eo", "stat=,comm=")
			return !strings.Contains(processes, "sleep") && !strings.Contains("\n"+processes, "\nZ")
		})
	})
}

func TestInitPassesOnTheExitCode(t *testing.T) {
	t.Parallel()
	cmd, _ := dockertest.RunCommand(t, dockertest.Image(t), "exec", "--", "sh", "-c", "echo out; exit 42")
	if outcome := dockertest.Finish(t, cmd); outcome.Code != 42 || strings.TrimSpace(outcome.Stdout) != "out" {
		t.Errorf("outcome = %+v", outcome)
	}
}

func TestDescriptorsAndTerminalsComeBack(t *testing.T) {
	t.Parallel()
	box := dockertest.Start(t, dockertest.Image(t))
	cycle := func() {
		pane := e2e.Call[struct{ Pane string }](box, "create", e2e.Args{"kind": "window"}).Pane
		e2e.Call[result](box, "run", e2e.Args{"target": pane, "command": "true"}).want(t, 0)
		box.OK("kill", e2e.Args{"kind": "pane", "target": pane})
	}
	// Counted from this machine, since the server's /proc entries cannot be read inside the container.
	count := func() (total int, byProcess map[string]int) {
		total, byProcess = len(strings.Fields(box.Exec("ls", "/dev/pts"))), map[string]int{}
		for _, line := range strings.Split(dockertest.Docker(t, "top", box.Name, "-o", "pid,comm"), "\n")[1:] {
			process := strings.Fields(line)
			descriptors, _ := os.ReadDir("/proc/" + process[0] + "/fd")
			byProcess[strings.Join(process, " ")] = len(descriptors)
			total += len(descriptors)
		}
		return total, byProcess
	}
	run(box, "true").want(t, 0)
	cycle()
	before, first := count()
	for range repeats {
		cycle()
	}
	last := first
	defer func() { t.Logf("descriptors before: %v\nand after: %v", first, last) }()
	testenv.Eventually(t, fmt.Sprint("the count to fall to ", before), func() bool {
		var after int
		after, last = count()
		return after <= before
	})
}

func TestUnknownUserHasANameAndCanUseSSH(t *testing.T) {
	t.Parallel()
	inEachTier(t, func(t *testing.T, tier string, flags []string) {
		image, workspace := dockertest.Image(t), dockertest.Workspace(t)
		sshd := sshtest.Start(t, sshtest.Config{})
		// The engine has a network of its own, so the way to sshd is a socket in the workspace.
		config := sshd.Options[1]
		relay(t, filepath.Join(workspace, "sshd.sock"), sshd.Port)
		for _, name := range []string{"user", "known_hosts", "ssh_config"} {
			text := strings.ReplaceAll(string(read(t, filepath.Join(filepath.Dir(config), name))), filepath.Dir(config), "/workspace")
			check(t, os.WriteFile(filepath.Join(workspace, name), []byte(text), 0o600))
			check(t, os.Chown(filepath.Join(workspace, name), 4321, 4321))
		}
		box := start(t, image, workspace, append(flags, "--user=4321:4321", "--cap-drop=ALL")...)
		run(box, "whoami; id -u").want(t, 0, "agent4321\n4321")
		run(box, "ssh -n -F ssh_config -o 'ProxyCommand tmux-mcp connect /workspace/sshd.sock' sshtest 'echo $HOME'").want(t, 0, sshd.Home)
		wantTier(t, box, tier)
	})
}

// relay joins the first connection to a socket with a port on loopback.
func relay(t *testing.T, socket string, port int) {
	listener, err := net.Listen("unix", socket)
	check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	check(t, os.Chmod(socket, 0o666))
	go func() {
		near, err := listener.Accept()
		if err != nil {
			return
		}
		defer near.Close()
		far, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", port))
		if err != nil {
			return
		}
		defer far.Close()
		go func() { _, _ = io.Copy(far, near) }()
		_, _ = io.Copy(near, far)
	}()
}
