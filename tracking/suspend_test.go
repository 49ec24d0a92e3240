package tracking

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/spawn"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

// submission is what a copy of the test program reads from its input when submitVariable is set.
type submission struct {
	StateDir, Socket string
	Pane             tmuxsvc.PaneID
	Request          Request
}

const submitVariable = "TRACKING_TEST_SUBMIT"

func TestMain(m *testing.M) {
	if os.Getenv(submitVariable) == "" {
		os.Exit(m.Run())
	}
	if err := submitAndSuspend(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// submitAndSuspend stops this process while it drives a command.
func submitAndSuspend(ctx context.Context) error {
	var s submission
	if err := json.NewDecoder(os.Stdin).Decode(&s); err != nil {
		return err
	}
	tracker, err := New(Options{StateDir: s.StateDir})
	if err != nil {
		return err
	}
	defer tracker.Close()
	srv := tracker.Server(ServerConfig{Name: "test", Starter: spawn.Local{}, ProcDir: "/proc", Tmux: tmuxsvc.Config{Socket: s.Socket}})
	info, err := srv.Tmux().Resolve(ctx, s.Pane.Target())
	if err != nil {
		return err
	}
	if _, err := srv.Submit(ctx, info, s.Request); err != nil {
		return err
	}
	// Kill can return before this thread has stopped, so wait to be resumed.
	resumed := make(chan os.Signal, 1)
	signal.Notify(resumed, syscall.SIGCONT)
	if err := syscall.Kill(os.Getpid(), syscall.SIGSTOP); err != nil {
		return err
	}
	<-resumed
	return nil
}

// runFromSuspendedProcess runs a command that another process submits just before it is
// suspended. That process resumes before the result is read.
func (p *term) runFromSuspendedProcess(text string) result {
	p.t.Helper()
	req := Request{ID: ID("cmd_" + strings.ToLower(rand.Text())), Text: text, SuppressHistory: true}
	input, err := json.Marshal(submission{p.opts.StateDir, p.cfg.Tmux.Socket, p.id, req})
	must(p.t, err)
	other := exec.CommandContext(p.ctx, os.Args[0])
	other.Env, other.Stdin, other.Stderr = append(os.Environ(), submitVariable+"=1"), bytes.NewReader(input), os.Stderr
	must(p.t, other.Start())
	var status syscall.WaitStatus
	_, err = syscall.Wait4(other.Process.Pid, &status, syscall.WUNTRACED, nil)
	if err != nil || !status.Stopped() {
		p.t.Fatalf("the other process did not stop: %v, %v", status, err)
	}
	p.wait(req.ID)
	must(p.t, other.Process.Signal(syscall.SIGCONT))
	must(p.t, other.Wait())
	return p.wait(req.ID)
}
