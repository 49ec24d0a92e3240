package attach

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/drain"
	"github.com/tmux-mcp/tmux-mcp/internal/term/termguard"
	"github.com/tmux-mcp/tmux-mcp/spawn"
)

const (
	// clientTerm is known to every terminfo database, unlike the person's own
	// TERM, and understood by every terminal.
	clientTerm = "TERM=xterm-256color"
	// announcePID prints the client's pid, by which we find it in tmux's list, and
	// waits for our newline: tmux flushes the pty as it attaches, which could discard
	// the pid. The exchange is inside an APC string, which terminals do not show.
	announcePID = `printf '\033_%s\n' $$; read -r _; printf '\033\\'; exec "$@"`
	pidPrefix   = "\x1b_"
	// writeTimeout bounds a write to a client that has stopped reading.
	writeTimeout = 5 * time.Second
	// drainTimeout bounds reading after the client has exited. End-of-file may never
	// come, as the server has the descriptor too.
	drainTimeout = 200 * time.Millisecond
)

// screen is the person's terminal.
type screen struct{ in, out *os.File }

// relay is a running client on a pty of its own.
type relay struct {
	screen
	// drawing is held while the client's output is written, or held back.
	drawing sync.Mutex
	guarded termguard.Screen
	master  *os.File
	client  spawn.Process
	restore *term.State

	// pid is the client's, as its server sees it. It is zero until known.
	pid atomic.Int64
	// typed delivers the person's input, and is closed when their terminal is.
	typed   chan []byte
	resized chan os.Signal
	// drew signals that the person's screen has changed.
	drew chan struct{}

	// ended is closed when the client has exited and exit is set. drawn is closed
	// later, when its last output has been shown.
	ended, drawn chan struct{}
	exit         error
}

func startRelay(ctx context.Context, starter spawn.Starter, argv []string, scr screen) (*relay, error) {
	master, slave, err := openPty()
	if err != nil {
		return nil, fmt.Errorf("open a pty: %w", err)
	}
	defer slave.Close()
	r := &relay{
		screen: scr, guarded: termguard.Screen{Terminal: scr.out}, master: master,
		typed: make(chan []byte), resized: make(chan os.Signal, 1), drew: make(chan struct{}, 1),
		ended: make(chan struct{}), drawn: make(chan struct{}),
	}
	if r.restore, err = term.MakeRaw(int(scr.in.Fd())); err != nil {
		return nil, errors.Join(err, master.Close())
	}
	signal.Notify(r.resized, syscall.SIGWINCH)
	r.copySize()
	r.client, err = starter.Start(ctx, spawn.Command{
		Argv: append([]string{"/bin/sh", "-c", announcePID, "sh"}, argv...), Env: []string{clientTerm},
		Stdin: slave, Stdout: slave, Stderr: slave, Terminal: true,
	})
	if err != nil {
		r.release()
		return nil, fmt.Errorf("start tmux: %w", err)
	}
	output := drain.New(master, drainTimeout)
	go func() {
		r.exit = r.client.Wait()
		output.ProcessEnded()
		close(r.ended)
	}()
	go r.draw(output)
	return r, nil
}

// openPty returns a master that has deadlines, which pty.Open's blocking one lacks.
func openPty() (master, slave *os.File, err error) {
	blocking, slave, err := pty.Open()
	if err != nil {
		return nil, nil, err
	}
	defer blocking.Close()
	fd, err := unix.FcntlInt(blocking.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err == nil {
		err = unix.SetNonblock(fd, true)
	}
	if err != nil {
		return nil, nil, errors.Join(err, slave.Close())
	}
	return os.NewFile(uintptr(fd), "pty"), slave, nil
}

func (r *relay) copySize() {
	if size, err := unix.IoctlGetWinsize(int(r.out.Fd()), unix.TIOCGWINSZ); err == nil {
		r.setSize(size)
	}
}

func (r *relay) setSize(size *unix.Winsize) {
	if conn, err := r.master.SyscallConn(); err == nil {
		_ = conn.Control(func(fd uintptr) { _ = unix.IoctlSetWinsize(int(fd), unix.TIOCSWINSZ, size) })
	}
}

// size returns that of the person's terminal.
func (r *relay) size() (width, height int) {
	width, height, _ = term.GetSize(int(r.out.Fd()))
	return cmp.Or(width, 80), cmp.Or(height, 24)
}

// holdOutput keeps the client's output off the terminal until [relay.resumeOutput]. None is lost.
func (r *relay) holdOutput() { r.drawing.Lock() }

// resumeOutput also has tmux set the terminal's modes and draw everything again, as it does
// after any change of size. One pixel is enough for that.
func (r *relay) resumeOutput() {
	r.drawing.Unlock()
	if size, err := unix.IoctlGetWinsize(int(r.out.Fd()), unix.TIOCGWINSZ); err == nil {
		size.Xpixel++
		r.setSize(size)
		r.copySize()
	}
}

// draw copies the client's output to the terminal, filtered by termguard.
func (r *relay) draw(output io.Reader) {
	defer close(r.drawn)
	from := bufio.NewReaderSize(output, 32<<10)
	show := func(data []byte) {
		r.drawing.Lock()
		defer r.drawing.Unlock()
		_, _ = r.guarded.Write(data) // a closed terminal is noticed on its input
	}
	for r.pid.Load() == 0 {
		line, err := from.ReadSlice('\n')
		show(line)
		if err != nil {
			return
		}
		_, announced, _ := strings.Cut(string(line), pidPrefix)
		if pid, err := strconv.ParseInt(strings.TrimSpace(announced), 10, 32); err == nil {
			r.pid.Store(pid)
		}
	}
	r.send([]byte("\n"))
	go r.listen() // only now, so that announcePID reads our newline and not a key
	for buf := make([]byte, 32<<10); ; {
		n, err := from.Read(buf)
		show(buf[:n])
		if err != nil {
			return
		}
		select {
		case r.drew <- struct{}{}:
		default:
		}
	}
}

func (r *relay) listen() {
	defer close(r.typed)
	for buf := make([]byte, 4096); ; {
		n, err := r.in.Read(buf)
		if err != nil {
			return
		}
		select {
		case r.typed <- bytes.Clone(buf[:n]):
		case <-r.ended:
			return
		}
	}
}

// send passes input on to the client.
func (r *relay) send(input []byte) {
	_ = r.master.SetWriteDeadline(time.Now().Add(writeTimeout))
	_, _ = r.master.Write(input) // a client that has ended is noticed elsewhere
}

// close ends the client if it has not ended, and leaves the terminal as it was found.
func (r *relay) close() (exit error) {
	select {
	case <-r.ended:
		exit = r.exit
	default:
		r.client.Kill()
		<-r.ended
	}
	<-r.drawn
	_ = r.guarded.Restore()
	r.release()
	return exit
}

// release closes the pty, which makes the server's copy of it useless.
func (r *relay) release() {
	signal.Stop(r.resized)
	_ = r.master.Close()
	_ = term.Restore(int(r.in.Fd()), r.restore)
}
