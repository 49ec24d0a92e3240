//go:build linux

package docker

import (
	"encoding/json"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/internal/cli/clientconfig"
	"github.com/tmux-mcp/tmux-mcp/internal/sys/shellquote"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/dockertest"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/mockapi"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

var withCurl = once(func(t testing.TB) string { return assembleOn(t, busyboxWith(t, programs(t, "curl"))) })

// secretFixture has a value for a variable, another in a file, and the certificate of the API that they are for.
type secretFixture struct {
	certificate                        mockapi.Certificate
	dir                                string
	variable, file, inVariable, inFile string
}

const secretsSetting = "BY_VARIABLE@localhost,BY_FILE@localhost"

func newSecretFixture(t *testing.T) (f secretFixture) {
	f.certificate, f.dir = mockapi.NewCertificate("localhost", "127.0.0.1"), dockertest.Workspace(t)
	f.variable, f.inVariable = mockapi.NewValue()
	f.file, f.inFile = mockapi.NewValue()
	check(t, os.WriteFile(filepath.Join(f.dir, "token"), []byte(f.file+"\n"), 0o644))
	check(t, os.WriteFile(filepath.Join(f.dir, "ca.pem"), []byte(f.certificate.PEM), 0o644))
	return f
}

// listenInContainer listens on a container's loopback, outside its sandbox.
func listenInContainer(t *testing.T, container, address string) (listener net.Listener) {
	namespace, err := os.Open("/proc/" + dockertest.Docker(t, "inspect", "--format={{.State.Pid}}", container) + "/ns/net")
	check(t, err)
	defer namespace.Close()
	done := make(chan error)
	go func() {
		runtime.LockOSThread() // for good, so that the thread ends with the goroutine
		err := unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET)
		if err == nil {
			listener, err = net.Listen("tcp", address)
		}
		done <- err
	}()
	check(t, <-done)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

// use sends both secrets from a container's sandbox, and searches it for them.
func (f secretFixture) use(t *testing.T, server e2e.Caller, container string) {
	listener := listenInContainer(t, container, "127.0.0.1:443")
	go func() { _ = f.certificate.Serve(listener, mockapi.Handler()) }()
	run(server, `curl -sS -u "me:$BY_VARIABLE" https://localhost/digest`).want(t, 0, mockapi.Digest(f.variable))
	run(server, `curl -sS -H "X-Api-Key: $BY_FILE" https://localhost/digest https://localhost/echo/json`).want(t, 0, mockapi.Digest(f.file), `["standin`)
	run(server, `curl -sS -H "X-Api-Key: $BY_FILE" https://127.0.0.1/echo/json`).want(t, 0, `["standin`)
	// Each "docker exec" has the container's variables too.
	dockertest.Docker(t, "exec", "--detach", "--user", "4000", container, "sleep", "600")
	search := shellquote.Line("sh", "-c", mockapi.SearchScript, "sh", f.inVariable+`\|`+f.inFile, "/var", "/run", "/tmp")
	e2e.Equal(t, "the search", strings.TrimSpace(run(server, search).Output), "found the control")
	run(server, "cat /run/secrets/*").want(t, 1)
}

func TestTheEntryPassesSecretsToTheSupervisorAlone(t *testing.T) {
	t.Parallel()
	for _, tier := range testenv.QuickOrFull([]string{"landlock"}, []string{"landlock", "namespaces"}) {
		t.Run(tier, func(t *testing.T) {
			t.Parallel()
			image, f := withCurl(t), newSecretFixture(t)
			out := e2e.NewEnv(t, "BY_VARIABLE="+f.variable, "BY_FILE_FILE="+f.dir+"/token").
				Run("config", "cursor", "--docker="+image, "--workspace", dockertest.Workspace(t), "--secrets", secretsSetting)
			e2e.Equal(t, "the entry has a value", strings.Contains(out.Stdout+out.Stderr, f.variable), false)
			var entry struct {
				Servers map[string]clientconfig.Launch `json:"mcpServers"`
			}
			check(t, json.Unmarshal([]byte(out.Stdout), &entry))
			flags := []string{"--volume", f.dir + "/ca.pem:/etc/mock.pem", "--env", "SSL_CERT_FILE=/etc/mock.pem"}
			if tier == "namespaces" {
				flags = append(flags, dockertest.Namespaces(t)...)
			}
			cmd, name := dockertest.RunCommand(t, slices.Concat(flags, entry.Servers["tmux"].Args[len([]string{"run", "-i", "--rm"}):])...)
			cmd.Env = append(cmd.Env, "BY_VARIABLE="+f.variable)
			server := e2e.StartCommand(t, cmd)
			wantTier(t, server, tier)
			f.use(t, server, name)
		})
	}
}

func TestSecretsAreRefusedWhereTheyCannotBeKept(t *testing.T) {
	t.Parallel()
	cmd, _ := dockertest.RunCommand(t, append(noLandlock(t), "--env", "TMUX_MCP_SECRETS=TOKEN@localhost", dockertest.Image(t), "exec", "--", "true")...)
	e2e.Contains(t, dockertest.Finish(t, cmd).Stderr, "The container tier is unavailable: it cannot enforce TMUX_MCP_SECRETS")
}
