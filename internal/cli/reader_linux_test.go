package cli_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
)

// unread runs the binary with a standard output whose reader has gone, as head's does.
func unread(t *testing.T, env *e2e.Env, args ...string) {
	t.Helper()
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer w.Close()
	_ = r.Close()
	cmd := env.Command(e2e.Flags(args...))
	cmd.Args = append([]string{"sh", "-c", `exec "$@" >&3 3>&-`, "sh"}, cmd.Args...)
	cmd.Path, cmd.ExtraFiles = "/bin/sh", []*os.File{w}
	e2e.Equal(t, "the outcome", env.RunCommand(cmd), e2e.Outcome{Code: 141})
}

func TestExecEndsItsCommandWhenTheReaderGoes(t *testing.T) {
	t.Parallel()
	env := e2e.NewEnv(t)
	unread(t, env, "exec", "--", "sh", "-c", "while echo more; do sleep 0.05; done")
	for _, left := range e2e.Call[struct{ Panes []struct{ Session string } }](env.Start(), "list", e2e.Args{}).Panes {
		e2e.Equal(t, "a session that is left", left.Session, "workspace")
	}
}

func TestImageTidiesUpWhenTheReaderGoes(t *testing.T) {
	t.Parallel()
	temp := t.TempDir()
	unread(t, e2e.NewEnv(t, "TMPDIR="+temp), "image")
	left, _ := filepath.Glob(filepath.Join(temp, "*"))
	e2e.Equal(t, "what is left", left, nil)
}
