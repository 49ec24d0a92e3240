//go:build linux

// Package docker tests the image on a real engine, through "docker run -i".
// The tag full adds the Dockerfile, compose.yaml and longer runs.
package docker

import (
	"encoding/json"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/creack/pty"
	"github.com/moby/profiles/seccomp"
	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/dockertest"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

type result struct {
	ID       string `json:"command_id"`
	Status   string `json:"status"`
	ExitCode *int   `json:"exit_code"`
	Output   string `json:"output"`
}

type description struct {
	Tier   string `json:"tier"`
	Attach string `json:"attach"`
}

func run(c e2e.Caller, command string) result {
	return e2e.Call[result](c, "run", e2e.Args{"command": command})
}

func show(c e2e.Caller) description { return e2e.Call[description](c, "show", e2e.Args{}) }

func (r result) want(t *testing.T, code int, parts ...string) {
	t.Helper()
	if r.ExitCode == nil || *r.ExitCode != code {
		text, _ := json.Marshal(r)
		t.Fatalf("result = %s, want exit code %d", text, code)
	}
	e2e.Contains(t, r.Output, parts...)
}

func wantTier(t *testing.T, c e2e.Caller, want string) {
	t.Helper()
	if got := show(c).Tier; got != want {
		t.Fatalf("tier = %s, want %s", got, want)
	}
}

// project returns a workspace with a C project whose test fails.
func project(t *testing.T) string {
	dir := dockertest.Workspace(t)
	check(t, os.CopyFS(dir, os.DirFS("testdata/project")))
	check(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		return os.Chown(path, dockertest.Owner, dockertest.Owner)
	}))
	return dir
}

func start(t *testing.T, image, workspace string, flags ...string) *dockertest.Container {
	t.Helper()
	return dockertest.Start(t, slices.Concat(flags, []string{"--volume", workspace + ":/workspace", image})...)
}

// noLandlock returns flags under which the kernel looks as it does in gVisor.
func noLandlock(t *testing.T) []string {
	profile := seccomp.DefaultProfile()
	const call = "landlock_create_ruleset"
	for _, rule := range profile.Syscalls {
		rule.Names = slices.DeleteFunc(rule.Names, func(name string) bool { return name == call })
	}
	profile.Syscalls = append(profile.Syscalls, &seccomp.Syscall{
		LinuxSyscall: specs.LinuxSyscall{Names: []string{call}, Action: specs.ActErrno, ErrnoRet: new(uint(syscall.ENOSYS))},
	})
	text, err := json.Marshal(profile)
	check(t, err)
	path := filepath.Join(t.TempDir(), "seccomp.json")
	check(t, os.WriteFile(path, text, 0o644))
	return []string{"--security-opt", "seccomp=" + path}
}

func TestMainJob(t *testing.T) {
	t.Parallel()
	for _, tier := range []string{"landlock", "namespaces", "container"} {
		t.Run(tier, func(t *testing.T) {
			t.Parallel()
			mainJob(t, onCompiler(t), tier)
		})
	}
}

// mainJob fixes a failing test, answers a prompt and attaches, and then tries to read and write a canary.
func mainJob(t *testing.T, image, tier string) {
	flags := map[string][]string{"namespaces": dockertest.Namespaces(t), "container": noLandlock(t)}[tier]
	workspace, outside := project(t), dockertest.Workspace(t)
	canary := filepath.Join(outside, "canary")
	check(t, os.WriteFile(canary, []byte("file-canary\n"), 0o600))
	check(t, os.Chown(canary, dockertest.Owner, dockertest.Owner))
	box := start(t, image, workspace, append(flags, "--volume", outside+":/outside", "--env", "SECRET=variable-canary")...)

	run(box, "make test").want(t, 2, "FAIL: sum(2, 3) = -1")
	run(box, "sed -i 's/a - b/a + b/' sum.c && rm sum_test && make test").want(t, 0, "PASS: sum(2, 3) = 5")
	wantTier(t, box, tier)
	answerPrompt(t, box)
	watch(t, box, "PASS: sum(2, 3) = 5")

	// The container tier stops neither, which shows that the others had something to stop.
	confined := tier != "container"
	output := run(box, "cat /outside/canary; echo changed >>/outside/canary").Output
	wasRead, wasWritten := strings.Contains(output, "file-canary"), string(read(t, canary)) != "file-canary\n"
	if wasRead == confined || wasWritten == confined {
		t.Errorf("the canary was read: %t, and written: %t", wasRead, wasWritten)
	}
	output = run(box, "env; cat /proc/[0-9]*/environ").Output
	if confined && strings.Contains(output, "variable-canary") {
		t.Error("the container's environment was read")
	}
}

func answerPrompt(t *testing.T, box *dockertest.Container) {
	asked := run(box, `sh -c 'printf "Name? "; read -r name; echo "hello $name"; exit 7'`)
	if asked.Status != "waiting_for_input" {
		t.Fatalf("at a prompt, result = %+v", asked)
	}
	box.OK("send", e2e.Args{"text": "Ada", "enter": true})
	e2e.Call[result](box, "wait", e2e.Args{"command_id": asked.ID}).want(t, 7, "hello Ada")
}

type screen struct {
	sync.Mutex
	text strings.Builder
}

func (s *screen) Write(p []byte) (int, error) {
	s.Lock()
	defer s.Unlock()
	return s.text.Write(p)
}

func (s *screen) String() string {
	s.Lock()
	defer s.Unlock()
	return s.text.String()
}

// watch attaches as show says to, waits to see some text, and detaches.
func watch(t *testing.T, box *dockertest.Container, text string) {
	id := dockertest.Docker(t, "ps", "--quiet", "--filter", "name="+box.Name)
	command := show(box).Attach
	if want := "docker exec -it " + id + " tmux attach"; command != want {
		t.Fatalf("attach = %q, want %q", command, want)
	}
	cmd := dockertest.Command(t, strings.Fields(command)[1:]...)
	terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 50, Cols: 120})
	check(t, err)
	defer terminal.Close()
	var seen screen
	defer func() {
		if t.Failed() {
			t.Logf("the person saw %q", &seen)
		}
	}()
	go func() { _, _ = io.Copy(&seen, terminal) }()
	testenv.Eventually(t, "the person to see "+text, func() bool { return strings.Contains(seen.String(), text) })
	_, err = terminal.WriteString("\x02d")
	check(t, err)
	check(t, cmd.Wait())
}

func TestTierAskedForByNameStopsTheStart(t *testing.T) {
	t.Parallel()
	cmd, _ := dockertest.RunCommand(t, "--env", "TMUX_MCP_SANDBOX=namespaces", dockertest.Image(t))
	outcome := dockertest.Finish(t, cmd)
	if outcome.Code == 0 || outcome.Stdout != "" {
		t.Errorf("outcome = %+v", outcome)
	}
	e2e.Contains(t, outcome.Stderr, "namespaces", "seccomp", "systempaths=unconfined")
}

func TestOverlayIsRefusedWhereItsChangesWouldBeLost(t *testing.T) {
	t.Parallel()
	image, workspace := dockertest.Image(t), dockertest.Workspace(t)
	write := func(flags ...string) e2e.Outcome {
		cmd, _ := dockertest.RunCommand(t, slices.Concat(dockertest.Namespaces(t), flags, []string{
			"--env", "TMUX_MCP_WORKSPACE_MODE=overlay", "--volume", workspace + ":/workspace", image, "exec", "--", "touch", "notes",
		})...)
		return dockertest.Finish(t, cmd)
	}
	for advice, flags := range map[string][]string{
		"-v tmux-mcp-state:/var/lib/tmux-mcp": nil,                                        // the image's anonymous volume
		"a volume":                            {"--env", "TMUX_MCP_STATE_DIR=/tmp/state"}, // the container's own layer
	} {
		outcome := write(flags...)
		if outcome.Code == 0 || !strings.Contains(outcome.Stderr, advice) {
			t.Errorf("outcome = %+v, want a refusal that names %s", outcome, advice)
		}
	}
	volume := dockertest.UniqueName()
	t.Cleanup(func() { dockertest.Docker(t, "volume", "rm", volume) })
	if outcome := write("--volume", volume+":/var/lib/tmux-mcp"); outcome.Code != 0 {
		t.Errorf("with a named volume, outcome = %+v", outcome)
	}
}
