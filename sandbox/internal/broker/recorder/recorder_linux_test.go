package recorder

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/broker/trap"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/journal"
)

// newRecorder returns one with no keeper, which stores nothing, and a path in its workspace.
func newRecorder(t *testing.T, isGuarded func(string) bool) (r *Recorder, path string) {
	t.Helper()
	workspace := t.TempDir()
	return New(journal.Scope{Workspace: workspace}, nil, isGuarded), filepath.Join(workspace, "f")
}

func TestAFullEntryGrowsNoFurther(t *testing.T) {
	r, path := newRecorder(t, func(string) bool { return false })
	r.mu.Lock()
	e := r.currentEntry()
	long := &journal.Step{After: journal.Version{Mode: unix.S_IFLNK, Target: strings.Repeat("x", 1<<20)}}
	for !e.IsFull() {
		e.Update(0, long)
		_ = e.Flush() // it has no file
	}
	size := e.LogSize()
	r.mu.Unlock()

	if err := r.Replace(path, func() error { return os.WriteFile(path, nil, 0o600) }); err != nil {
		t.Fatal(err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if grown := e.LogSize() - size; grown != 0 || len(e.steps)+len(r.latest) != 0 || !e.incomplete {
		t.Errorf("it grew by %d bytes and %d steps, and incomplete is %t", grown, len(e.steps), e.incomplete)
	}
}

// The guard is not safe for concurrent use, and an entry ends while the broker handles other calls.
func TestEndingAnEntryDoesNotAskTheGuard(t *testing.T) {
	r, path := newRecorder(t, func(path string) bool {
		t.Errorf("it asked about %s", path)
		return false
	})
	fd, err := r.CreateFile(trap.Entry{Dir: unix.AT_FDCWD, Name: path, Path: path}, unix.O_WRONLY, func() (int, error) {
		return unix.Open(path, unix.O_WRONLY|unix.O_CREAT|unix.O_CLOEXEC, 0o600)
	})
	if err != nil {
		t.Fatal(err)
	}
	r.sealRequested(All)
	r.mu.Lock()
	defer r.mu.Unlock()
	defer unix.Close(fd)
	if r.latest["f"] == nil {
		t.Error("the open file has no step in a later entry")
	}
}
