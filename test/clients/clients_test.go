//go:build linux

// Package clients drives the binary and the container with real MCP clients.
// "npm ci" in this directory installs those that run on Node.js.
package clients

import (
	"crypto/rand"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/dockertest"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

// A server is what a user would write into a client's settings.
type server struct {
	command    *exec.Cmd // or else
	url, token string
}

// A session is a client that has connected and listed the tools.
type session struct {
	Version string
	Tools   []*mcp.Tool
	call    func(*mcp.CallToolParams) *mcp.CallToolResult
}

type (
	launcher  func(*testing.T) server
	connector func(t *testing.T, to server, version string) session
)

func binary(t *testing.T) server { return server{command: e2e.NewEnv(t).Command()} }

func overHTTP(t *testing.T) server {
	env, token := e2e.NewEnv(t), rand.Text()
	_, url := env.Serve("http://:0", e2e.Flags("--token-file", env.Write(filepath.Join(env.Dir, "token"), token)))
	return server{url: url, token: token}
}

// container has no fixed name, since a client may start it more than once. It
// ends with its input.
func container(t *testing.T) server {
	return server{command: dockertest.Command(t, "run", "--rm", "-i", "--pull=never", dockertest.Image(t))}
}

var forSDKs = map[string]launcher{"binary": binary, "container": container, "HTTP": overHTTP}

func TestGoSDK(t *testing.T) { visitEach(t, goSDK, e2e.Newest, forSDKs, tour) }

func TestTypeScriptSDK(t *testing.T) { visitEach(t, typeScriptSDK, e2e.Newest, forSDKs, tour) }

// The Inspector starts anew for each call, which takes a second, so its whole tour is behind the tag full.
func TestInspector(t *testing.T) {
	t.Parallel()
	runCommand(newChecker(t, inspector(t, binary(t), e2e.Legacy)))
}

func visitEach(t *testing.T, connect connector, newest string, servers map[string]launcher, visit func(*testing.T, session)) {
	t.Parallel()
	for name, launch := range servers {
		for _, version := range []string{e2e.Oldest, newest} {
			t.Run(name+"/"+version, func(t *testing.T) {
				t.Parallel()
				s := connect(t, launch(t), version)
				if s.Version != version {
					t.Fatalf("the version agreed on is %q", s.Version)
				}
				visit(t, s)
			})
		}
	}
}

func goSDK(t *testing.T, to server, version string) session {
	var client *e2e.Client
	if to.command != nil {
		client = e2e.StartCommand(t, to.command, e2e.Protocol(version)).Client
	} else {
		client = e2e.Dial(t, e2e.HTTP(t, to.url, to.token), e2e.Protocol(version))
	}
	listing, err := client.Session.ListTools(e2e.Context(t), nil)
	check(t, err)
	return session{client.Session.InitializeResult().ProtocolVersion, listing.Tools, func(params *mcp.CallToolParams) *mcp.CallToolResult {
		result, err := client.Session.CallTool(e2e.Context(t), params)
		check(t, err)
		return result
	}}
}

func typeScriptSDK(t *testing.T, to server, version string) (s session) {
	script, err := filepath.Abs("sdk.js")
	check(t, err)
	installed(t, "@modelcontextprotocol/client")
	cmd := exec.Command(testenv.Need(t, "node"), script, version)
	if to.command != nil {
		cmd.Args, cmd.Env, cmd.Dir = append(cmd.Args, to.command.Args...), to.command.Env, to.command.Dir
	} else {
		cmd.Args, cmd.Env = append(cmd.Args, to.url), []string{"TOKEN=" + to.token}
	}
	lines := e2e.Spawn(t, cmd).Lines()
	check(t, json.Unmarshal(lines.ReadLine(), &s))
	s.call = func(params *mcp.CallToolParams) (result *mcp.CallToolResult) {
		line, err := json.Marshal(params)
		check(t, err)
		lines.Send(string(line))
		check(t, json.Unmarshal(lines.ReadLine(), &result))
		return result
	}
	return s
}

// inspector runs the Inspector's CLI once for each request, as its users do.
//
// It always offers its newest version, and takes an older one if the server
// answers with that. So sed changes the offer, and tee keeps the answer.
func inspector(t *testing.T, to server, version string) (s session) {
	// It looks for its own package.json from the working directory.
	dir := installed(t, "@modelcontextprotocol/inspector-cli/build")
	answers := filepath.Join(t.TempDir(), "answers")
	relay := []string{
		"-c", `cd "${2:-.}"; edit=$0 answers=$1; shift 2; sed -u "$edit" | "$@" | tee "$answers"`,
		"1s/" + e2e.Legacy + "/" + version + "/", answers, to.command.Dir,
	}
	request := func(into any, flags ...string) {
		args := slices.Concat([]string{"index.js", "sh"}, flags, []string{"--"}, relay, to.command.Args)
		cmd := exec.CommandContext(e2e.Context(t), testenv.Need(t, "node"), args...)
		cmd.Env, cmd.Dir = to.command.Env, dir
		check(t, json.Unmarshal([]byte(dockertest.Output(t, cmd)), into))
	}

	request(&s, "--method", "tools/list")
	file, err := os.Open(answers)
	check(t, err)
	defer file.Close()
	var greeting struct{ Result mcp.InitializeResult }
	check(t, json.NewDecoder(file).Decode(&greeting))
	s.Version = greeting.Result.ProtocolVersion

	s.call = func(params *mcp.CallToolParams) (result *mcp.CallToolResult) {
		flags := []string{"--method", "tools/call", "--tool-name", params.Name}
		for name, value := range params.Arguments.(e2e.Args) {
			text, err := json.Marshal(value)
			check(t, err)
			flags = append(flags, "--tool-arg", name+"="+string(text))
		}
		request(&result, flags...)
		return result
	}
	return s
}

// installed returns the absolute path of a file in node_modules.
func installed(t *testing.T, name string) string {
	path, err := filepath.Abs(filepath.Join("node_modules", name))
	check(t, err)
	if _, err := os.Stat(path); err != nil {
		testenv.Skip(t, "%s is missing: run npm ci in test/clients", name)
	}
	return path
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
