//go:build linux

package bench_test

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

type args = e2e.Args

// server is an MCP server on stdio. No SDK stands between, whose cost would be measured too.
type server struct {
	*e2e.Process
	b     *testing.B
	lines *e2e.Lines
}

func sandboxed(b *testing.B, vars ...string) *e2e.Env {
	return e2e.NewEnv(b, append(vars, "TMUX_MCP_SANDBOX=namespaces")...)
}

// spawn starts a process whose replies wake the reading thread, and not our poller
// first. Such reads have no deadline, so the process has one.
func spawn(b *testing.B, cmd *exec.Cmd) *e2e.Process {
	p := e2e.Spawn(b, cmd)
	if err := syscall.SetNonblock(int(p.Stdout.Fd()), false); err != nil {
		b.Fatal(err)
	}
	watchdog := time.AfterFunc(15*time.Minute, func() { p.Signal(syscall.SIGKILL) })
	b.Cleanup(func() { watchdog.Stop() })
	return p
}

func serve(b *testing.B, cmd *exec.Cmd) *server {
	p := spawn(b, cmd)
	s := &server{p, b, p.Lines()}
	s.lines.Initialize()
	return s
}

func request(id int, tool string, arguments args) string {
	line, _ := json.Marshal(args{"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": args{"name": tool, "arguments": arguments}})
	return string(line)
}

// call returns a step that makes a call whose reply must hold want.
func (s *server) call(tool string, arguments args, want string) step {
	line := request(0, tool, arguments)
	return func() time.Duration {
		start := time.Now()
		s.lines.Send(line)
		reply := s.lines.ReadLine()
		took := time.Since(start)
		if !bytes.Contains(reply, []byte(want)) || bytes.Contains(reply, []byte(`"isError":true`)) {
			s.b.Fatalf("%s %v gave %.500s, want %s", tool, arguments, reply, want)
		}
		return took
	}
}

func (s *server) run(command string) step {
	return s.call("run", args{"command": command, "timeout": 25}, `"exit_code":0`)
}

// result makes a call and returns the first string that its reply has under a key.
func (s *server) result(tool string, arguments args, key string) string {
	s.lines.Send(request(0, tool, arguments))
	reply := strings.ReplaceAll(string(s.lines.ReadLine()), `\"`, `"`)
	_, rest, found := strings.Cut(reply, `"`+key+`":`)
	if !found {
		s.b.Fatalf("%s %v gave %.500s, with no %s", tool, arguments, reply, key)
	}
	return strings.Split(rest, `"`)[1]
}

// status sums a figure of /proc/PID/status, or of each thread's with tasks.
func (s *server) status(field string, tasks bool) (sum float64) {
	pattern := fmt.Sprintf("/proc/%d/status", s.Pid())
	if tasks {
		pattern = fmt.Sprintf("/proc/%d/task/*/status", s.Pid())
	}
	paths, _ := filepath.Glob(pattern)
	for _, path := range paths {
		text, _ := os.ReadFile(path)
		_, rest, _ := strings.Cut(string(text), "\n"+field+":")
		if words := strings.Fields(rest); len(words) > 0 {
			n, _ := strconv.ParseFloat(words[0], 64)
			sum += n
		}
	}
	return sum
}

func (s *server) megabytes(field string) float64 { return s.status(field, false) / 1024 }

// bare is a tmux with nothing of ours in it, of the size that ours has.
type bare struct {
	b       *testing.B
	env     *e2e.Env
	program string
	socket  string
}

func newBare(b *testing.B) bare {
	env := e2e.NewEnv(b)
	env.Write(filepath.Join(env.Home, ".zshrc"), "")
	env.Write(filepath.Join(env.Home, ".tmux.conf"), "set -g history-limit 50000\n")
	return bare{b, env, testenv.Need(b, "tmux"), "default"}
}

func (t bare) command(argv ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.b.Context(), t.program, append([]string{"-L", t.socket}, argv...)...)
	cmd.Env, cmd.Dir = t.env.Vars, t.env.Workspace
	return cmd
}

func (t bare) do(argv ...string) {
	if out, err := t.command(argv...).CombinedOutput(); err != nil {
		t.b.Fatalf("tmux %v: %v: %s", argv, err, out)
	}
}

func (t bare) start(shell string) {
	t.do("new-session", "-d", "-s", "main", "-x", "120", "-y", "40", testenv.Need(t.b, shell))
}

// run does what the programs that we replace do for a command.
func (t bare) run(command string) {
	t.do("send-keys", "-t", "main", command+"; tmux wait-for -S done", "Enter")
	t.do("wait-for", "done")
	t.do("capture-pane", "-p", "-t", "main")
}

// control returns a step that gives a control client one line, and reads up to the
// first that done accepts. That is the least that tmux takes.
func (t bare) control(line string, done func(reply string) bool) step {
	p := spawn(t.b, t.command("-C", "attach"))
	replies := bufio.NewScanner(p.Stdout)
	return timed(func() {
		fmt.Fprintln(p.Stdin, line)
		for replies.Scan() {
			if done(replies.Text()) {
				return
			}
		}
		t.b.Fatalf("tmux did not answer %s", line)
	})
}

func endsAnswer(reply string) bool {
	return strings.HasPrefix(reply, "%end") && strings.HasSuffix(reply, " 1")
}
