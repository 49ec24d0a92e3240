//go:build linux

package docker

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/dockertest"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

// agent runs commands to their end.
type agent struct {
	t *testing.T
	*e2e.Client
	system
}

func newAgent(t *testing.T, c *e2e.Client) agent { return agent{t, c, testSystem()} }

// fails stands for any exit code but 0.
const fails = -1

// expect checks a command's exit code, and that its output or its notes have the parts. It returns both.
func (a agent) expect(command string, code int, parts ...string) string {
	a.t.Helper()
	r := e2e.Call[struct {
		result
		Notes []string `json:"notes"`
	}](a, "run", e2e.Args{"command": command, "timeout": 60})
	text := r.Output + "\n" + strings.Join(r.Notes, "\n")
	failedAsExpected := r.ExitCode != nil && code == fails && *r.ExitCode != 0
	if !failedAsExpected && (r.ExitCode == nil || *r.ExitCode != code) {
		a.t.Fatalf("%s: %s, want exit code %d:\n%s", command, r.Status, code, text)
	}
	e2e.Contains(a.t, text, parts...)
	return text
}

// greeterJob takes a C project that needs a library to a commit.
func (a agent) greeterJob() {
	a.t.Helper()
	a.expect("make test", 2, "greet.h")
	a.expect(a.quietInstall+" libgreet-dev", 0)
	a.expect("make test", 0, "PASS: greeted")
	a.expect("git init -q && git add main.c && git -c user.name=Agent -c user.email=agent@example.com commit -qm Greet && git log --format=%s", 0, "Greet")
}

// installAndRemove leaves hello installed.
func (a agent) installAndRemove() {
	a.t.Helper()
	a.expect("hello", 127, "hello is not installed", strings.Fields(a.update)[0])
	a.expect("sudo "+a.update+" && "+a.search+" hello", 0, "hello")
	a.expect(a.install+" hello extra && hello && extra && cat /etc/hello.conf && grep hello /etc/passwd", 0, "hello runs\nextra runs\ninstalled by 0\nhello:x:123")
	a.expect("sudo "+a.remove+" extra && ! test -e /usr/bin/extra", 0)
}

// surviveBadInstalls checks that the next install works after one that fails, and after one that is killed.
func (a agent) surviveBadInstalls() {
	a.t.Helper()
	a.expect(a.install+" absent", fails, "absent")
	a.expect(a.install+" broken", fails, "removing what the unfinished install left: broken")
	stops := []string{"kill -KILL %%"}
	if testenv.Full {
		stops = append(stops, "kill -TERM $!")
	}
	for _, stop := range stops {
		a.expect(a.install+" slow >~/log 2>&1 </dev/null & until grep -q sleeping ~/log; do sleep 0.05; done; "+stop+"; wait; rm ~/log", 0)
		a.expect(a.install+" extra && extra && ! test -e /usr/bin/broken && "+a.remove+" extra", 0)
	}
}

func copyGreeter(t *testing.T, dir string, owner int) string {
	check(t, os.CopyFS(dir, os.DirFS("testdata/greeter")))
	for _, name := range []string{".", "Makefile", "main.c"} {
		check(t, os.Chown(filepath.Join(dir, name), owner, owner))
	}
	return dir
}

// loopbackRepository serves the packages. A request waits while held is set.
type loopbackRepository struct {
	url      string
	requests atomic.Int32
	held     atomic.Pointer[chan struct{}]
}

func serveOnLoopback(t *testing.T) *loopbackRepository {
	repository, r := testSystem().repository(t), &loopbackRepository{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		r.requests.Add(1)
		if held := r.held.Load(); held != nil {
			<-*held
		}
		if content, ok := repository[filepath.Clean(request.URL.Path)]; ok {
			w.Header().Set("Content-Length", fmt.Sprint(len(content)))
			_, _ = w.Write(content)
		} else {
			http.NotFound(w, request)
		}
	}))
	t.Cleanup(server.Close)
	r.url = server.URL
	return r
}

func (r *loopbackRepository) allowed() string {
	return "TMUX_MCP_NETWORK=" + strings.Replace(r.url, "http://127.0.0.1", "localhost", 1)
}

// TestInstallUnderAnImage needs no engine.
func TestInstallUnderAnImage(t *testing.T) {
	t.Parallel()
	repository := serveOnLoopback(t)
	image, _ := saveSystem(t, repository.url, nil)
	for _, user := range testenv.QuickOrFull([]string{"user"}, []string{"user", "root"}) {
		t.Run(user, func(t *testing.T) {
			env := e2e.NewEnv(t, "TMUX_MCP_IMAGE="+image, repository.allowed())
			check(t, os.CopyFS(env.Workspace, os.DirFS("testdata/greeter")))
			if user != "root" {
				env.Unprivileged()
			}
			server := env.Start()
			a := newAgent(t, server.Client)
			a.greeterJob()
			a.installAndRemove()
			a.surviveBadInstalls()
			a.expect(`sudo -E sh -c 'echo "as $(id -u)"'; test "$(id -u)" = "$(stat -c %u .)"`, 0, "as 0")
			// What the sandbox leaves in its layer must not move the next one's mounts.
			a.expect("echo /absent.so >/etc/preload && mv /etc/preload /etc/ld.so.preload", 0)
			server.Stop()
			env.Run("stop")

			before := repository.requests.Load()
			a = newAgent(t, env.Start().Client)
			a.expect("hello && grep hello /etc/passwd && ! test -e /etc/ld.so.preload", 0)
			e2e.Equal(t, "restart's exit code", env.Run("restart").Code, 0)
			a.expect("hello", 0)
			e2e.Equal(t, "requests after a stop and a restart", repository.requests.Load(), before)

			e2e.Equal(t, "stop's exit code", env.Run("stop", "--packages").Code, 0)
			a.expect("hello", 127)
		})
	}
}

func TestInstallOfWantedPackagesUnderAnImage(t *testing.T) {
	t.Parallel()
	repository, release := serveOnLoopback(t), make(chan struct{})
	image, _ := saveSystem(t, repository.url, nil)
	env := e2e.NewEnv(t, "TMUX_MCP_IMAGE="+image).Unprivileged()
	session := func(vars ...string) agent {
		env.Run("stop", "--all")
		return newAgent(t, env.Start(e2e.Vars(vars...)).Client)
	}

	// The default network does not reach this machine's loopback.
	a := session("TMUX_MCP_PACKAGES=hello")
	a.Fails("run", e2e.Args{"command": "true"}, "TMUX_MCP_PACKAGES", "hello", "TMUX_MCP_NETWORK")
	a.expect("hello", 127)
	e2e.Equal(t, "requests", repository.requests.Load(), 0)

	repository.held.Store(&release)
	a = session(repository.allowed(), "TMUX_MCP_PACKAGES= hello, libgreet-dev\r\n", "TMUX_MCP_INSTALL=0")
	go func() {
		defer close(release)
		testenv.Eventually(t, "progress", func() bool {
			return slices.ContainsFunc(a.Seen().Progress, func(p *mcp.ProgressNotificationParams) bool { return strings.Contains(p.Message, "installing") })
		})
	}()
	call := &mcp.CallToolParams{Name: "run", Arguments: e2e.Args{"command": "hello"}}
	call.SetProgressToken("first")
	first, err := a.Do(t.Context(), call)
	check(t, err)
	e2e.Contains(t, first.Text, "hello runs")
	a.expect(a.install+" extra", 1, "TMUX_MCP_INSTALL=0")
	a.expect("sudo id", 1, "TMUX_MCP_INSTALL=0")
	if !testenv.Full {
		return
	}

	// Under another image, what the agent installed is installed again.
	session(repository.allowed()).expect(a.install+" extra", 0)
	newer, _ := saveSystem(t, repository.url, files{"/etc/newer": nil})
	session(repository.allowed(), "TMUX_MCP_IMAGE="+newer).expect("extra && test -e /etc/newer", 0)
}

func TestInstallInTheContainer(t *testing.T) {
	t.Parallel()
	image, network := installable(t), repositoryNetwork(t)
	type variant struct {
		owner int
		flags []string
	}
	variants := map[string]variant{"landlock": {dockertest.Owner, nil}}
	if testenv.Full {
		variants["landlock, for root"] = variant{0, []string{"--init"}}
		variants["namespaces"] = variant{dockertest.Owner, dockertest.Namespaces(t)}
	}
	for name, v := range variants {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			workspace, outside, volume := copyGreeter(t, dockertest.Workspace(t), v.owner), dockertest.Workspace(t), dockertest.UniqueName()
			for _, dir := range []string{workspace, outside} {
				check(t, os.WriteFile(dir+"/canary", []byte("file-canary\n"), 0o644))
				check(t, os.Chmod(dir+"/canary", 0o666))
			}
			removeVolume := dockertest.Command(t, "volume", "rm", volume)
			t.Cleanup(func() { _ = removeVolume.Run() }) // the engine is removed anyway
			flags := append([]string{
				network, "--volume", volume + ":/var/lib/tmux-mcp", "--env", "SECRET=variable-canary",
				"--volume", outside + ":/outside", "--volume", outside + ":/run/secrets",
			}, v.flags...)
			box := start(t, image, workspace, flags...)
			a := newAgent(t, box.Client)
			a.greeterJob()
			a.installAndRemove()
			a.surviveBadInstalls()
			a.onlyNames()
			a.expect("cp canary /tmp; export OWN=variable-canary", 0)
			if seen := a.expect(a.install+" curious", 0, "looking", "CapEff:\t0000000000000000"); strings.Contains(seen, "-canary") {
				t.Errorf("a package's script saw a canary:\n%s", seen)
			}
			e2e.Equal(t, "the workspace's canary", string(read(t, workspace+"/canary")), "file-canary\n")
			box.Stop()

			next := newAgent(t, start(t, image, workspace, flags...).Client)
			next.expect("hello && make -B test && ! command -v extra", 0)
		})
	}
}

func (a agent) onlyNames() {
	a.t.Helper()
	for _, args := range a.refused {
		a.expect("sudo "+a.install+" "+args, 1, "by name only")
	}
	a.expect("sudo touch /usr/bin/mine", 1, "nothing but the package manager")
	a.expect("sudo LD_PRELOAD=/workspace/x.so "+a.install+" extra", 1, "cannot be set")
	a.expect("touch /usr/bin/mine || cat /run/tmux-mcp-installer/key", 1)
	a.expect(a.remove+" base busybox bash", 1, "part of the image")
}

func TestInstallInTheContainerObeysTheSettings(t *testing.T) {
	t.Parallel()
	if !testenv.Full {
		t.Run("--read-only", func(t *testing.T) { cannotInstall(t, "--read-only") })
		return
	}
	image, network := installable(t), repositoryNetwork(t)
	with := func(vars ...string) agent {
		flags := []string{network}
		for _, pair := range vars {
			flags = append(flags, "--env", "TMUX_MCP_"+pair)
		}
		return newAgent(t, start(t, image, dockertest.Workspace(t), flags...).Client)
	}
	for _, setting := range []string{"none", "other.test", "repo:9"} {
		a := with("NETWORK=" + setting)
		a.expect(a.install+" hello", fails, "TMUX_MCP_NETWORK")
	}
	for _, setting := range []string{"open", "repo,172.16.0.0/12:8000,192.168.0.0/16:8000"} {
		a := with("NETWORK=" + setting)
		a.expect(a.install+" hello", 0)
	}
	a := with("PACKAGES=hello", "INSTALL=0")
	a.expect("hello", 0)
	a.expect(a.install+" extra", 1, "TMUX_MCP_INSTALL=0")
	// The keeper refuses too, for a caller that is not our stub.
	a.expect(`sed 's/"forbidden":true/"forbidden":false/' "$(command -v sudo)" >~/sudo; sh ~/sudo `+a.install+" extra", 1, "TMUX_MCP_INSTALL=0")
	cannotInstall(t, "--read-only")
	cannotInstall(t, fmt.Sprint("--user=", dockertest.Owner))
}

func cannotInstall(t *testing.T, flag string) {
	a := newAgent(t, start(t, installable(t), dockertest.Workspace(t), flag, "--network=none", "--env", "TMUX_MCP_PACKAGES=hello").Client)
	cause, _, _ := strings.Cut(flag, "=")
	a.Fails("run", e2e.Args{"command": "true"}, "hello", cause, "TMUX_MCP_IMAGE=self")
	a.expect("sudo "+a.install+" hello", 1, cause, "TMUX_MCP_IMAGE=self")
}
