//go:build linux

// Package docker tests the image on a real engine, through "docker run -i".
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

	"github.com/tmux-mcp/tmux-mcp/internal/appliance"
	"github.com/tmux-mcp/tmux-mcp/internal/dockertest"
	"github.com/tmux-mcp/tmux-mcp/internal/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testenv"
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
	for name, c := range map[string]struct {
		image func(testing.TB) string
		tier  string
	}{
		"base, plain run":         {onCompiler, "landlock"},
		"base, our profile":       {onCompiler, "namespaces"},
		"base, neither":           {onCompiler, "container"},
		"Dockerfile, plain run":   {fromDockerfile, "landlock"},
		"Dockerfile, our profile": {fromDockerfile, "namespaces"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			flags := map[string][]string{"namespaces": dockertest.Namespaces(t), "container": noLandlock(t)}[c.tier]
			image, workspace, outside := c.image(t), project(t), dockertest.Workspace(t)
			canary := filepath.Join(outside, "canary")
			check(t, os.WriteFile(canary, []byte("file-canary\n"), 0o600))
			check(t, os.Chown(canary, dockertest.Owner, dockertest.Owner))
			box := start(t, image, workspace, append(flags, "--volume", outside+":/outside", "--env", "SECRET=variable-canary")...)

			run(box, "make test").want(t, 2, "FAIL: sum(2, 3) = -1")
			run(box, "sed -i 's/a - b/a + b/' sum.c && rm sum_test && make test").want(t, 0, "PASS: sum(2, 3) = 5")
			wantTier(t, box, c.tier)
			answerPrompt(t, box)
			watch(t, box, "make test")

			// The container tier stops neither, which shows that the others had something to stop.
			output := run(box, "cat /outside/canary; echo changed >>/outside/canary").Output
			wasRead, wasWritten := strings.Contains(output, "file-canary"), string(read(t, canary)) != "file-canary\n"
			if open := c.tier == "container"; wasRead != open || wasWritten != open {
				t.Errorf("the canary was read: %t, and written: %t", wasRead, wasWritten)
			}
			if output := run(box, "env; cat /proc/[0-9]*/environ").Output; c.tier != "container" && strings.Contains(output, "variable-canary") {
				t.Error("the container's environment was read")
			}
		})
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

func TestImagesHaveOneLayout(t *testing.T) {
	t.Parallel()
	describe := func(image string) string {
		config := dockertest.Docker(t, "inspect", "--format", "{{with .Config}}{{.Entrypoint}} {{.WorkingDir}} {{.Volumes}}{{end}}", image)
		return config + "\n" + dockertest.Docker(t, "run", "--rm", "--network=none", "--entrypoint", "sh", image, "-ec", `
			stat -c '%n %a %u' "$@"
			for name in `+strings.Join(appliance.Links(), " ")+`; do readlink -f "$(command -v $name)"; done
			`+appliance.TmuxPath+` -V; id agent; echo "$LANG"`,
			"sh", appliance.Binary, appliance.Marker, appliance.TmuxPath, appliance.Workspace, appliance.StateRoot,
			appliance.SocketDir, appliance.LogDir, appliance.Home, "/etc/passwd", "/etc/group")
	}
	want := describe(dockertest.Image(t))
	if links := strings.Count(want, "\n"+appliance.Binary); links != 1+len(appliance.Links()) {
		t.Errorf("not every name leads to the binary:\n%s", want)
	}
	for _, image := range []string{onCompiler(t), fromDockerfile(t)} {
		if got := describe(image); got != want {
			t.Errorf("layout:\n%s\nbut on scratch:\n%s", got, want)
		}
	}
}

func TestBaseNeedsNoCLibraryAndMayBringTmux(t *testing.T) {
	t.Parallel()
	for name, base := range map[string]func(t *testing.T) string{
		"BusyBox alone": func(t *testing.T) string { return busyboxWith(t, nil) },
		"its own tmux":  func(t *testing.T) string { return extend(t, alpine(t), "RUN apk add tmux", files{}) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			box := dockertest.Start(t, assembleOn(t, base(t)))
			run(box, "echo größe; tmux display -p '#S'").want(t, 0, "größe\nworkspace")
		})
	}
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
