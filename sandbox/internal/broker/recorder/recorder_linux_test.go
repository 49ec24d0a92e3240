package recorder

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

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

func TestAWriteAfterAnEarlyHashIsSeen(t *testing.T) {
	r, path := newRecorder(t, func(string) bool { return false })
	r.mu.Lock() // which keeps the file from being settled in the background
	defer r.mu.Unlock()
	e := r.currentEntry()
	s := r.begin(e, r.scope.locatePath(path), effect{})
	write := func(text string) {
		fd, err := unix.Open(path, unix.O_WRONLY|unix.O_CREAT|unix.O_CLOEXEC, 0o600)
		if err != nil {
			t.Fatal(err)
		}
		r.opened(fd, r.scope.locatePath(path), s)
		_, err = unix.Write(fd, []byte(text))
		if err := errors.Join(err, unix.Close(fd), os.Chtimes(path, time.Unix(1, 0), time.Unix(1, 0))); err != nil {
			t.Fatal(err)
		}
	}
	write("old")
	r.watcher.drain()
	s.file.early = &earlyHash{file: s.file.reader, path: s.Path}
	s.file.early.version()
	write("new")
	r.settleClosed()
	if want := journal.HashBytes(s.Path, []byte("new")); !s.Settled || s.Shared || s.After.Hash != want {
		t.Errorf("got %+v, want the hash %v", s.Step, want)
	}
}

func TestTwoCallersSettleFilesWithAndWithoutAWatch(t *testing.T) {
	r, path := newRecorder(t, func(string) bool { return false })
	var steps []*step
	r.mu.Lock()
	for i := range 50 {
		path := path + strconv.Itoa(i)
		s := r.begin(r.currentEntry(), r.scope.locatePath(path), effect{})
		fd, err := unix.Open(path, unix.O_WRONLY|unix.O_CREAT|unix.O_CLOEXEC, 0o600)
		if err != nil {
			t.Fatal(err)
		}
		if r.opened(fd, r.scope.locatePath(path), s); i%2 == 0 { // as at the limit of watches
			delete(r.watcher.byWatch, s.file.watch)
			s.file.watch = -1
		}
		_, err = unix.Write(fd, []byte(s.Path))
		if err := errors.Join(err, unix.Close(fd)); err != nil {
			t.Fatal(err)
		}
		steps = append(steps, s)
	}
	r.mu.Unlock()

	var callers sync.WaitGroup
	for range 2 {
		callers.Go(func() { r.hashAndSettle() })
	}
	callers.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, s := range steps {
		if !s.Settled || s.Shared || s.After.Hash != journal.HashBytes(s.Path, []byte(s.Path)) {
			t.Errorf("got %+v", s.Step)
		}
	}
}
