package undo_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

// lease takes a write lease on a file, as a file server such as Samba does. flush
// waits until the lease is recalled, appends a text, and gives the lease up.
func lease(t *testing.T, path string) (flush func(text string)) {
	t.Helper()
	held, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = held.Close() })
	testenv.Eventually(t, "a lease", func() bool {
		_, err := unix.FcntlInt(held.Fd(), unix.F_SETLEASE, unix.F_WRLCK)
		return err == nil
	})
	return func(text string) {
		t.Helper()
		testenv.Eventually(t, "the lease to be recalled", func() bool {
			kind, err := unix.FcntlInt(held.Fd(), unix.F_GETLEASE, 0)
			return err == nil && kind != unix.F_WRLCK
		})
		_, err := held.WriteString(text)
		if err := errors.Join(err, held.Close()); err != nil {
			t.Fatal(err)
		}
	}
}

func TestUndoRestoresWhatALeasesHolderWroteLast(t *testing.T) {
	eachSetup(t, func(t *testing.T, s setup) {
		w := newWorld(t, s, `mkdir d`)
		path := filepath.Join(w.Workspace, "d/file")
		for _, command := range []string{`echo new >d/file`, `rm d/file`, `echo new >other; mv other d/file`, `mv d/file other`, `mv d e`} {
			w.person(`echo old >d/file`)
			flush := lease(t, path)
			id := e2e.Call[result](w.agent, "run", e2e.Args{"command": command, "timeout": 0}).ID
			flush("cached\n")
			w.agent.OK("wait", e2e.Args{"command_id": id})
			w.undo(nil)
			e2e.Equal(t, "after the undo of "+command, w.Read(path), "old\ncached\n")
		}
	})
}

func TestUndoLeavesAFileThatIsLeased(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setups[1], `echo old >file`)
	path := filepath.Join(w.Workspace, "file")
	w.run(`echo new >file`)
	flush := lease(t, path)
	w.agent.Fails("undo", nil, "file")
	flush("cached\n")
	e2e.Equal(t, "the file", w.Read(path), "new\ncached\n")
}

// A holder that changed a file before it gave its lease up would stall the broker.
func TestTheSandboxCannotTakeALease(t *testing.T) {
	testenv.Need(t, "python3")
	eachSetup(t, func(t *testing.T, s setup) {
		w := newWorld(t, s, `touch file`)
		r := w.run(`python3 -c 'import fcntl
try: fcntl.fcntl(open("file"), fcntl.F_SETLEASE, fcntl.F_RDLCK)
except OSError as error: print(error.errno)'`)
		e2e.Equal(t, "errno", r.Output, fmt.Sprintf("%d\n", unix.EINVAL))
	})
}
