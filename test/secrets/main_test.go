//go:build linux

// Package secrets_test uses secrets and registries' tokens through the built binary. The test
// binary runs in a network namespace of its own, where each host is a mock on loopback.
package secrets_test

import (
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/shellquote"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/mockapi"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

// The hosts share an address. The certificate lacks the name of impostor.
const (
	address  = "127.0.0.2"
	api      = "api.github.com" // where gh goes
	other    = "other.test"
	registry = "registry.test"
	impostor = "impostor.test"
)

var (
	certificate = mockapi.NewCertificate(api, other, registry, address)
	errNoHosts  error
)

func TestMain(m *testing.M) {
	if errNoHosts = testenv.EnterOwnNetwork(); errNoHosts == nil {
		errNoHosts = startHosts()
	}
	os.Exit(m.Run())
}

func startHosts() error {
	listener, err := net.Listen("tcp", address+":443")
	if err != nil {
		return err
	}
	mux := mockapi.Handler()
	mux.HandleFunc("/registries/", serveRegistries)
	go func() { _ = certificate.Serve(listener, mux) }()
	return testenv.ReplaceInEtc(map[string]string{
		"hosts":       "127.0.0.1 localhost\n" + strings.Join([]string{address, api, other, registry, impostor}, " ") + "\n",
		"resolv.conf": "nameserver 127.0.0.1\n",
	})
}

type setup struct {
	tier     string
	ordinary bool
}

var setups = []setup{{"namespaces", true}, {"landlock", true}, {"namespaces", false}, {"landlock", false}}

// eachSetup runs a test in each setup, or in a quick run in that many with an ordinary user.
func eachSetup(t *testing.T, quick int, test func(*testing.T, setup)) {
	t.Helper()
	if errNoHosts != nil {
		testenv.Skip(t, "%v", errNoHosts)
	}
	t.Parallel()
	for _, s := range testenv.QuickOrFull(testenv.Sample(t, quick, setups[:2]), setups) {
		t.Run(s.tier+map[bool]string{true: "-user"}[s.ordinary], func(t *testing.T) {
			t.Parallel()
			test(t, s)
		})
	}
}

// user is somebody who trusts the mocks' certificate, and has one secret value.
type user struct {
	*e2e.Env
	t              *testing.T
	setup          setup
	value, pattern string
	server         *e2e.Server
}

func newUser(t *testing.T, s setup, programs ...string) *user {
	t.Helper()
	u := &user{Env: e2e.NewEnv(t), t: t, setup: s}
	u.value, u.pattern = mockapi.NewValue()
	path := []string{u.Home + "/bin", "/usr/bin", "/bin"}
	for _, program := range append(programs, "tmux", "curl") {
		path = append(path, filepath.Dir(testenv.Need(t, program)))
	}
	u.export("PATH="+strings.Join(path, ":"), "TMUX_MCP_SANDBOX="+s.tier, "TMUX_MCP_RECORD="+u.State+"/casts",
		"SSL_CERT_FILE="+u.Write(u.Home+"/ca.pem", certificate.PEM+certificate.KeyPEM))
	return u
}

func (u *user) export(vars ...string) { u.Vars = append(u.Vars, vars...) }

type result struct {
	Output   string                        `json:"output"`
	ExitCode int                           `json:"exit_code"`
	Notes    []string                      `json:"notes"`
	Blocked  []struct{ Kind, What string } `json:"blocked"`
}

func (u *user) run(script string) result {
	u.t.Helper()
	if u.server == nil {
		if u.setup.ordinary {
			u.Unprivileged()
		}
		u.server = u.Start()
	}
	command := "(set -o pipefail; " + shellquote.Line("bash", "-ec", script) + " </dev/null 2>&1 | cat)"
	r := e2e.Call[result](u.server, "run", e2e.Args{"command": command, "timeout": 120})
	r.Output = strings.TrimSpace(r.Output)
	return r
}

func (u *user) prints(script, want string) {
	u.t.Helper()
	if r := u.run(script); r.ExitCode != 0 || r.Output != want || r.Blocked != nil {
		u.t.Errorf("%s\nexit %d, notes %q, output:\n%s\nwant:\n%s", script, r.ExitCode, r.Notes, r.Output, want)
	}
}

// nextServer ends the server, and leaves the sandbox running.
func (u *user) nextServer() {
	u.server.Stop()
	u.server = nil
}

// holdsNoValue searches what can be read inside, and from outside all that tmux-mcp has stored.
func (u *user) holdsNoValue() {
	u.t.Helper()
	usersFiles, _ := filepath.Glob(u.Home + "/*")
	u.prints(shellquote.Line(append([]string{"sh", "-c", mockapi.SearchScript, "sh", u.pattern, u.Dir}, usersFiles...)...), "found the control")
	u.nextServer()
	err := filepath.WalkDir(u.State, func(path string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.Type().IsRegular() {
			if data, _ := os.ReadFile(path); strings.Contains(string(data), u.value) {
				return errors.New(path + " has the value")
			}
		}
		return nil
	})
	if err != nil {
		u.t.Error(err)
	}
}
