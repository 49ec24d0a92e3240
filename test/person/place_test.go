package person_test

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/dockertest"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

// A place is an agent at work, and the way that a person attaches to it.
type place struct {
	*e2e.Server
	t *testing.T
	// env is nil in Docker.
	env *e2e.Env
	// casts is where recordings arrive, if the place was asked to record.
	casts         string
	attachCommand func(readOnly bool) *exec.Cmd
	// command runs tmux-mcp as the person would, and returns its output.
	command func(args ...string) string
}

func native(t *testing.T, record bool, vars ...string) *place {
	env := e2e.NewEnv(t)
	p := &place{t: t, env: env, casts: filepath.Join(env.Dir, "casts")}
	if record {
		vars = append(vars, "TMUX_MCP_RECORD="+p.casts)
	}
	p.Server = env.Start(e2e.Vars(vars...))
	p.command = func(args ...string) string { return env.Run(args...).Stdout }
	p.attachCommand = func(readOnly bool) *exec.Cmd {
		return env.Command(e2e.Flags("attach", fmt.Sprintf("--read-only=%t", readOnly)))
	}
	return p
}

func inDocker(t *testing.T, record bool) *place {
	p := &place{t: t, casts: dockertest.Workspace(t)}
	flags := []string{"--volume", dockertest.Workspace(t) + ":/workspace"}
	if record {
		flags = append(flags, "--volume", p.casts+":/casts", "--env", "TMUX_MCP_RECORD=/casts")
	}
	c := dockertest.Start(t, append(flags, dockertest.Image(t))...)
	p.Server = c.Server
	p.command = func(args ...string) string { return c.Exec(append([]string{"tmux-mcp"}, args...)...) }
	p.attachCommand = func(readOnly bool) *exec.Cmd {
		cmd := dockertest.Command(t, "exec", "-it", c.Name, "tmux", "attach")
		if readOnly {
			cmd.Args = append(cmd.Args, "-r")
		}
		return cmd
	}
	return p
}

// everywhere runs a test natively and in Docker.
func everywhere(t *testing.T, record bool, test func(*testing.T, *place)) {
	t.Parallel()
	t.Run("natively", func(t *testing.T) { t.Parallel(); test(t, native(t, record)) })
	t.Run("in Docker", func(t *testing.T) { t.Parallel(); test(t, inDocker(t, record)) })
}

// attach returns once the person can type.
func (p *place) attach(width, height int) *terminal {
	p.t.Helper()
	term := openTerminal(p.t, width, height, p.attachCommand(false))
	term.sees(" TURN ")
	return term
}

func (p *place) watch(width, height int) *terminal {
	p.t.Helper()
	term := openTerminal(p.t, width, height, p.attachCommand(true))
	term.sees("READ-ONLY")
	return term
}

type result struct {
	CommandID string `json:"command_id"`
	Pane      string `json:"pane"`
	Status    string `json:"status"`
	ExitCode  *int   `json:"exit_code"`
	Output    string `json:"output"`
	Text      string `json:"text"`
}

func (p *place) call(tool string, args e2e.Args) result {
	p.t.Helper()
	return e2e.Call[result](p.Server, tool, args)
}

// run runs a command that must complete, and returns its output.
func (p *place) run(command string) string {
	p.t.Helper()
	r := p.call("run", e2e.Args{"command": command})
	if r.Status != "completed" {
		p.t.Fatalf("%s: %+v", command, r)
	}
	return strings.TrimSpace(r.Output)
}

// prompt starts a command, and returns once it waits for input.
func (p *place) prompt(command string) result {
	p.t.Helper()
	r := p.call("run", e2e.Args{"command": command})
	if r.Status != "waiting_for_input" {
		p.t.Fatalf("%s: %+v", command, r)
	}
	return r
}

// finish waits for a command's end, past any prompts, and returns its output.
func (p *place) finish(started result) string {
	p.t.Helper()
	var r result
	testenv.Eventually(p.t, "the command's end", func() bool {
		r = p.call("wait", e2e.Args{"command_id": started.CommandID})
		return r.Status == "completed"
	})
	return strings.TrimSpace(r.Output)
}

func (p *place) awaitReturn(args e2e.Args) {
	p.t.Helper()
	args["handoff"] = true
	if r := p.call("wait", args); r.Status != "returned" {
		p.t.Fatalf("wait for the pane: %+v", r)
	}
}

// inBackground makes a call that is expected to block, and returns what gets its result.
func (p *place) inBackground(tool string, args e2e.Args) func() result {
	var res e2e.Result
	done := make(chan error, 1)
	go func() {
		var err error
		res, err = p.Do(e2e.Context(p.t), &mcp.CallToolParams{Name: tool, Arguments: args})
		done <- err
	}()
	return func() (r result) {
		p.t.Helper()
		if err := <-done; err != nil || res.IsError || res.Decode(&r) != nil {
			p.t.Fatalf("%s: %v %s", tool, err, res.Text)
		}
		return r
	}
}

func lacks(t *testing.T, what, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%s holds %q:\n%.2000q", what, part, text)
		}
	}
}
