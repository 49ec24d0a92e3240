package attach

import (
	"bufio"
	"context"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
	"github.com/tmux-mcp/tmux-mcp/spawn"
)

// busyKernel is slow to pass a client's first output to the pty's master, and
// drops that output if a file appears meanwhile, as a flush by tmux would.
type busyKernel struct{ flushed string }

func (k busyKernel) Start(ctx context.Context, cmd spawn.Command) (spawn.Process, error) {
	terminal, err := os.OpenFile(cmd.Stdout.Name(), os.O_WRONLY|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, err
	}
	held, output, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer output.Close()
	go func() {
		defer terminal.Close()
		defer held.Close()
		first := make([]byte, 100)
		n, _ := held.Read(first)
		time.Sleep(300 * time.Millisecond)
		if _, err := os.Stat(k.flushed); err != nil {
			_, _ = terminal.Write(first[:n])
		}
		_, _ = io.Copy(terminal, held)
	}()
	cmd.Stdout = output
	return spawn.Local{}.Start(ctx, cmd)
}

func TestAClientThatFlushesItsTerminalIsStillRelayed(t *testing.T) {
	t.Parallel()
	person, terminal, err := openPty()
	if err != nil {
		t.Fatal(err)
	}
	defer person.Close()
	defer terminal.Close()
	flushed := filepath.Join(t.TempDir(), "flushed")
	client := []string{"sh", "-c", `: >"$0"; printf 'drawn by %s.' $$; exec cat`, flushed}
	r, err := startRelay(t.Context(), busyKernel{flushed}, client, screen{terminal, terminal})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = r.close() }()

	_ = person.SetReadDeadline(time.Now().Add(testenv.Patience))
	shown, err := bufio.NewReader(person).ReadString('.')
	if want := "drawn by " + strconv.FormatInt(r.pid.Load(), 10) + "."; shown != want {
		t.Fatalf("the person sees %q (%v), want %q", shown, err, want)
	}
	_, _ = person.WriteString("k")
	select {
	case input := <-r.typed:
		if string(input) != "k" {
			t.Errorf("typed %q", input)
		}
	case <-time.After(testenv.Patience):
		t.Error("the keyboard is not read")
	}
}
