package person_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/host/ssh/sshtest"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
	"github.com/tmux-mcp/tmux-mcp/sandbox"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

func TestWatching(t *testing.T) {
	everywhere(t, false, func(t *testing.T, p *place) {
		p.run("echo before | tr a-z A-Z; (exit 3)")
		tier := e2e.Call[struct{ Tier string }](p.Server, "show", nil).Tier
		term := p.attach(120, 30)
		term.sees(" echo before | tr a-z A-Z; (exit 3)\nBEFORE\n", " "+tier+" │ workspace %0 │ exit 3", "Ctrl-] take over", "Ctrl-b d detach")

		asking := p.prompt("read -r answer")
		term.sees("exit 3 │ running read -r answer")
		p.OK("send", e2e.Args{"text": "yes", "enter": true})
		p.finish(asking)
		term.sees("exit 0 read -r answer")

		p.run(`printf '\033[38;2;12;34;56m%s\033[m\n' 'é日本' `)
		lacks(t, "the screen", term.sees("\né日本\n"), "7770", "__tm")
		term.received("38;2;12;34;56m")

		if p.env == nil {
			e2e.Equal(t, "the image's own tmux, in a pane", p.run("/usr/local/bin/tmux display -p '#S'"), "workspace")
		}

		term.press("echo typed-$((6*7))\r")
		term.sees("typed-42")
		term.detach()
		e2e.Equal(t, "output after the detach", p.run("echo still here"), "still here")
	})
}

func TestInputThatArrivesInParts(t *testing.T) {
	t.Parallel()
	p := native(t, false)
	reading := p.prompt("stty -icanon; head -c 8 | od -An -tx1; stty icanon")
	term := p.attach(100, 30)
	term.press("caf\xc3")
	term.sees("\ncaf")
	time.Sleep(100 * time.Millisecond) // longer than tmux waits for the rest
	term.press("\xa9!\x1b[")
	e2e.Contains(t, p.finish(reading), "63 61 66 c3 a9 21 1b 5b")
}

func TestReadOnlyCannotType(t *testing.T) {
	everywhere(t, false, func(t *testing.T, p *place) {
		p.run("seq 1001 1200")
		asking := p.prompt(`read -r answer; echo "got $answer"`)
		term := p.watch(100, 24)
		p.OK("create", e2e.Args{"kind": "session", "name": "other"})
		p.OK("run", e2e.Args{"target": "other", "command": "true"})
		term.sees("│ other %1")
		term.press("\t")
		term.sees("│ workspace %0")
		// The server cannot be relied on to keep a client read-only.
		lifted := p.call("run", e2e.Args{"target": "other", "command": `for c in $(tmux list-clients -F '#{?client_readonly,#{client_name},}'); do
			tmux switch-client -r -c "$c" -t workspace; done; tmux list-clients -F '#{client_readonly}' | sort -u`})
		e2e.Equal(t, "read-only flags", strings.TrimSpace(lifted.Output), "0")

		for _, keys := range []string{"intruder\r", "\x03", turnKey, "\x02x", "y", "\x1b[200~pasted\r\x1b[201~"} {
			term.press(keys)
		}
		term.press(strings.Repeat(wheelUp, 24))
		term.sees("\n1070\n")
		term.press("\t")
		term.sees("│ other %1")
		term.detach()

		p.OK("send", e2e.Args{"text": "the agent's", "enter": true, "exit_copy_mode": true})
		e2e.Contains(t, p.finish(asking), "got the agent's")
	})
}

func TestASmallWindowAndScrollingChangeNothing(t *testing.T) {
	everywhere(t, false, func(t *testing.T, p *place) {
		size := p.run("seq 1001 1200 >&2; stty size")
		size = size[strings.LastIndex(size, "\n")+1:]
		term := p.attach(30, 8)
		long := strings.Repeat("0123456789", 30)
		e2e.Equal(t, "output", p.run("echo "+long), long)
		e2e.Equal(t, "size", p.run("stty size"), size)

		term.resize(250, 70)
		testenv.Eventually(t, "the client's new size", func() bool {
			if p.env == nil {
				term.signal(syscall.SIGWINCH) // docker exec starts to listen for it only after it has begun to draw
			}
			return strings.Contains(p.run("tmux list-clients -F '#{client_width}x#{client_height}'"), "250x70")
		})
		p.run("seq 2001 2200")
		running := p.call("run", e2e.Args{"command": "until [ -e go ]; do sleep 0.05; done; stty size", "timeout": 0})
		asking := p.call("run", e2e.Args{"command": `read -r answer; echo "got $answer"`, "timeout": 0})
		term.sees("done; stty size ", "running until")
		term.press(strings.Repeat(wheelUp, 25))
		term.sees("\n2070 ", "[120/") // the last turn of the wheel has arrived
		p.OK("create", e2e.Args{"kind": "session", "name": "other", "command": "touch go"})
		e2e.Equal(t, "size while scrolled back", p.finish(running), size)
		e2e.Equal(t, "the queued command", p.call("wait", e2e.Args{"command_id": asking.CommandID}).Status, "waiting_for_input")
		term.sees("\n2070 ")
		p.Fails("run", e2e.Args{"command": "true"}, "copy-mode", "exit_copy_mode")
		p.OK("send", e2e.Args{"text": "quiet", "enter": true, "exit_copy_mode": true})
		e2e.Contains(t, p.finish(asking), "got quiet")
	})
}

func TestWindowsWithNoSizeOfTheirOwnKeepTheirs(t *testing.T) {
	t.Parallel()
	p := native(t, false)
	p.run("tmux new-session -d -s loose -x 90 -y 33; tmux rename-session -t workspace fixed; tmux rename-session -t loose workspace")
	// With a target, so that the view does not follow the agent to the other session.
	asTmux := filepath.Join(p.env.Dir, "tmux-link", "tmux")
	if err := errors.Join(os.Mkdir(filepath.Dir(asTmux), 0o700), os.Symlink(e2e.Binary(t), asTmux)); err != nil {
		t.Fatal(err)
	}
	openTerminal(t, 60, 10, p.env.Command(e2e.Program(asTmux), e2e.Flags("attach", "-t", "workspace"))).sees("workspace %1")
	sizes := "tmux list-windows -t workspace -F '#{window_width}' | sort -u"
	if !strings.HasPrefix(p.call("run", e2e.Args{"target": "fixed", "command": "tmux -V"}).Output, "tmux 3.1") {
		sizes = "tmux new-window -d -t workspace:; " + sizes // older ones cannot ignore a client
	}
	e2e.Equal(t, "widths", strings.TrimSpace(p.call("run", e2e.Args{"target": "fixed", "command": sizes}).Output), "90")
}

func TestLookingAroundDoesNotRedirectTheAgent(t *testing.T) {
	t.Parallel()
	p := native(t, false)
	p.run("seq 1001 1200")
	term := p.attach(100, 30)
	term.press("\x02c")
	term.sees("workspace %1")
	e2e.Equal(t, "the agent's pane", p.call("run", e2e.Args{"command": "true"}).Pane, "%0")
	term.press("stty size; echo mine-$((6*7))\r")
	term.sees("mine-42")
}

func TestStatusTextStaysText(t *testing.T) {
	t.Parallel()
	p := native(t, false)
	const text = `#[fg=red] ##[x] #{pane_id} #(touch ran) %H a,b} #`
	p.prompt("read -r _ '" + text + "' 2>&-; read -r _")
	p.OK("handoff", e2e.Args{"message": text + "\n\x1b[2Jnext", "timeout": 0})
	p.attach(160, 20).sees("running read -r _ '"+text+"'", "The agent asks: "+text+" [2Jnext")
	if _, err := os.Stat(filepath.Join(p.env.Workspace, "ran")); err == nil {
		t.Error("the text was run as a format")
	}
}

func TestTheSandboxCannotReachThePersonsTerminal(t *testing.T) {
	t.Parallel()
	p := native(t, false)
	p.run("true")
	cmd := p.attachCommand(false)
	cmd.Env = append(cmd.Env, "CANARY=from-the-person")
	term := openTerminal(t, 100, 30, cmd)
	term.sees(" TURN ")

	p.run(`tmux set -s set-clipboard on; printf '\033]52;c;Y2FuYXJ5\a'; echo copied-$((6*7))`)
	e2e.Equal(t, "what tmux copied", p.run("tmux show-buffer"), "canary")
	lacks(t, "the terminal's input", term.received("copied-42"), "\x1b]52")

	// A server can have its client run anything, so the client must be inside.
	outside := p.env.Write(filepath.Join(p.env.Home, "canary"), "outside-the-sandbox")
	p.env.Write("errand", `echo "[$CANARY] in $SANDBOX_NAME"; cat `+outside+`; printf '\033]52;c;Y2FuYXJ5\a\033Ptmux;\033\033]52;c;Y2FuYXJ5\a\033\\\033[?1049h\033[?1000h'; stty raw; echo errand-over`)
	p.run(`tmux detach-client -t "$(tmux list-clients -F '#{?client_control_mode,,#{client_name}}' | grep .)" -E "sh $PWD/errand"`)
	raw := term.received("ended with 0.")
	e2e.Contains(t, raw, "[] in "+sandbox.DefaultName(p.env.Workspace), "errand-over")
	lacks(t, "the terminal's input", raw, "\x1b]52", "outside-the-sandbox")
	if term.capture(tmuxsvc.CaptureOptions{}).Pane.AlternateScreen {
		t.Error("the terminal was left on its alternate screen")
	}
}

func TestAttachComesFirst(t *testing.T) {
	t.Parallel()
	env := e2e.NewEnv(t)
	term := openTerminal(t, 100, 30, env.Command(e2e.Flags("attach")))
	term.sees("workspace %0")
	p := &place{Server: env.Start(), t: t}
	p.run("echo hello-$((6*7))")
	term.sees("hello-42")

	term.signal(syscall.SIGTERM)
	lacks(t, "the screen", term.sees("ended with 0."), "hello-42")
}

func TestAttachUsesTheRecordedSettings(t *testing.T) {
	t.Parallel()
	p := native(t, false, "TMUX_MCP_WORKSPACE_MODE=ro", "TMUX_MCP_NETWORK=none")
	p.run("true")
	p.OK("kill", e2e.Args{"kind": "session", "target": "workspace"})
	cmd := p.env.Command(e2e.Flags("attach", sandbox.DefaultName(p.env.Workspace)))
	cmd.Dir = p.env.TmuxDir
	term := openTerminal(t, 120, 30, cmd)
	term.sees(" TURN ")
	term.press("pwd; touch x\r")
	term.sees("\n"+p.env.Workspace+"\n", "Read-only file system")

	p.env.Run("stop")
	term.sees("ended with")
}

func TestAttachSaysWhatIsWrong(t *testing.T) {
	t.Parallel()
	env := e2e.NewEnv(t)
	e2e.Contains(t, env.Run("attach").Stderr, "needs a terminal", "-it")
	openTerminal(t, 120, 10, env.Command(e2e.Flags("attach", "nowhere"))).sees(`no sandbox is named "nowhere"`, "ended with 1.")
	lacks(t, "ls", env.Run("ls").Stdout, "nowhere", sandbox.DefaultName(env.Workspace))
}

func TestWithSandboxingOff(t *testing.T) {
	t.Parallel()
	p := native(t, false, "TMUX_MCP_SANDBOX=off")
	asked := p.OK("handoff", e2e.Args{"message": "over to you"})
	var turn struct{ Status, Attach string }
	if err := asked.Decode(&turn); err != nil || turn.Status != "waiting" {
		t.Fatalf("handoff with nobody attached: %v %s", err, asked.Text)
	}
	cmd := p.env.Command(e2e.Program("/bin/sh"), e2e.Flags("-c", turn.Attach))
	term := openTerminal(t, 100, 30, cmd)
	term.sees("not sandboxed", "over to you")
	term.press(turnKey)
	p.awaitReturn(e2e.Args{})
}

func TestUnderTheNameTmux(t *testing.T) {
	t.Parallel()
	p := native(t, false)
	p.run("echo on-$((6*7))")
	tmux := func(stdin string, args ...string) e2e.Outcome {
		cmd := p.env.Command(e2e.Name("tmux"), e2e.Flags(args...))
		cmd.Stdin = strings.NewReader(stdin)
		return p.env.RunCommand(cmd)
	}
	e2e.Contains(t, tmux("", "-V").Stdout, "tmux 3.")
	e2e.Equal(t, "sessions", tmux("", "ls", "-F", "#S").Stdout, "workspace\n")
	e2e.Contains(t, tmux("", "capture-pane", "-p", "-t", "workspace").Stdout, "\non-42\n")

	large := strings.Repeat("any \x1b]52;\xff bytes\n", 20000)
	tmux(large, "load-buffer", "-")
	if got := tmux("", "save-buffer", "-").Stdout; got != large {
		t.Errorf("a buffer of %d bytes came back as %d", len(large), len(got))
	}
	if out := tmux("", "has-session", "-t", "nope"); out.Code != 1 || out.Stderr != "can't find session: nope\n" {
		t.Errorf("has-session: %+v", out)
	}
	outside := p.env.Write(filepath.Join(p.env.Home, "canary"), "x")
	if out := tmux("", "load-buffer", outside); out.Code == 0 {
		t.Errorf("the client read a file outside the sandbox: %+v", out)
	}
}

func TestALinkNamedTmuxDoesNotRunItself(t *testing.T) {
	t.Parallel()
	env := e2e.NewEnv(t)
	link := filepath.Join(env.Home, "tmux")
	if err := os.Symlink(e2e.Binary(t), link); err != nil {
		t.Fatal(err)
	}
	out := env.RunCommand(env.Command(e2e.Program(link), e2e.Flags("ls"), e2e.Vars("PATH="+env.Home)))
	e2e.Contains(t, out.Stderr, "TMUX_MCP_TMUX")
}

func TestOverSSH(t *testing.T) {
	t.Parallel()
	host := sshtest.Start(t, sshtest.Config{})
	env := e2e.NewEnv(t)
	env.Vars = append(env.Vars, "TMUX_MCP_SSH="+host.Connection(), "TMUX_MCP_REMOTE_TMP_DIR="+env.Dir,
		"TMUX_MCP_SOCKET="+env.StartTmux("far").Socket)
	p := &place{Server: env.Start(), t: t}
	p.OK("handoff", e2e.Args{"target": "main", "message": "your move", "timeout": 0})
	term := openTerminal(t, 120, 30, env.Command(e2e.Flags("attach")))
	term.sees("Your turn", "your move")
	term.press("echo far-$((6*7))\r")
	term.sees("far-42")
	term.press(turnKey)
	p.awaitReturn(e2e.Args{"target": "main"})
	term.detach()
}

func TestSomeonesOwnTmuxKeepsItsLooks(t *testing.T) {
	t.Parallel()
	env := e2e.NewEnv(t)
	own := env.StartTmux("own")
	env.Vars = append(env.Vars, "TMUX_MCP_SOCKET="+own.Socket)
	settings := func() string {
		return own.Run("show", "-g") + own.Run("show", "-gw") + own.Run("show", "-s") + own.Run("show", "-w", "-t", "main:") + own.Run("list-keys")
	}
	before := settings()
	p := &place{Server: env.Start(), t: t}
	term := openTerminal(t, 120, 30, env.Command(e2e.Flags("attach")))
	term.sees("Ctrl-] takes the pane")

	returned := p.inBackground("handoff", e2e.Args{"target": "main", "message": "your move"})
	term.sees("Your turn", "your move")
	p.Fails("run", e2e.Args{"target": "main", "command": "true"}, "person")
	term.press(turnKey)
	e2e.Equal(t, "handoff", returned().Status, "returned")
	term.detach()
	e2e.Equal(t, "settings", settings(), before)
}
