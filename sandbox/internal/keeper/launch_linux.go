package keeper

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spawner"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/state"
)

// The descriptors that a keeper inherits.
const (
	controlFD = 3 + iota
	launcherFD
	programFD
)

// startMessage has what the keeper needs beside the record, and what must not be stored.
// The keeper answers with a [StartError], whose message is empty after a good start.
type startMessage struct {
	Environ   []string
	Overrides spec.TestOverrides
}

// Launch starts the keeper of a sandbox whose record has been written, and waits
// until the sandbox is ready. It closes control, the open [state.Dir.Control].
func Launch(ctx context.Context, dir state.Dir, s spec.Spec, control *os.File) error {
	conn, theirs, err := spawner.SocketPair()
	if err != nil {
		return errors.Join(err, control.Close())
	}
	defer conn.Close()
	if err := errors.Join(startDetached(dir, s, control, theirs), control.Close(), theirs.Close()); err != nil {
		return fmt.Errorf("start the sandbox's keeper: %w", err)
	}
	defer context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now()) })()
	var result StartError
	err = json.NewEncoder(conn).Encode(startMessage{s.Environ, s.Overrides})
	if err == nil {
		err = json.NewDecoder(conn).Decode(&result)
	}
	if err == nil && result.Message == "" {
		return nil
	}
	stopping, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	_ = conn.Close()
	_ = dir.StopKeeper(stopping) // it also ends by itself once its directory is gone
	switch {
	case err == nil:
		return &result
	case ctx.Err() != nil:
		return fmt.Errorf("start sandbox %s: %w", dir.Name(), context.Cause(ctx))
	}
	logged, _ := os.ReadFile(dir.Log())
	return fmt.Errorf("the sandbox's keeper ended before it was ready: %.500s", logged)
}

// startDetached starts the keeper through a shell that exits at once, so that it
// is not our descendant: some MCP clients signal every descendant of their server.
// A shell starts in a fifth of the time that this program would take.
func startDetached(dir state.Dir, s spec.Spec, control, launcher *os.File) error {
	log, err := os.OpenFile(dir.Log(), os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	program, err := os.Open("/proc/self/exe")
	if err != nil {
		return err
	}
	defer program.Close()
	// The shell would load libraries through these, which may lead into the workspace.
	env := slices.DeleteFunc(slices.Clone(s.Environ), func(pair string) bool { return strings.HasPrefix(pair, "LD_") })
	shell := &exec.Cmd{
		Path: "/bin/sh", Args: []string{"sh", "-c", fmt.Sprintf(`/proc/self/fd/%d "$@" &`, programFD), "sh", Role, string(dir)},
		Dir: "/", Env: env, Stderr: log, ExtraFiles: []*os.File{control, launcher, program},
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	return shell.Run()
}
