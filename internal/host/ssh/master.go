package ssh

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/drain"
	"github.com/tmux-mcp/tmux-mcp/internal/term/termtext"
	"github.com/tmux-mcp/tmux-mcp/spawn"
)

const (
	// loginTimeout bounds what ConnectTimeout does not: authentication, and a
	// proxy that hangs. It leaves time to touch a hardware key.
	loginTimeout = 30 * time.Second
	// answerTimeout is how long a connection is given to answer, or else to exit.
	answerTimeout = 10 * time.Second
	// proxyLinger is how long a proxy that outlives ssh may still write to its stderr.
	proxyLinger = 125 * time.Millisecond
	maxReason   = 1024
)

// master is one ssh connection, shared through a control socket.
type master struct {
	guard    *guard
	socket   string
	sessions atomic.Int32
	ready    chan struct{}
	// done is closed when the connection has ended, and err then says why.
	done chan struct{}
	err  error
}

func startMaster(g *guard, destination, socket string, argv []string) (*master, error) {
	pipe, stderrW, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer stderrW.Close()
	stderr := drain.New(pipe, proxyLinger)
	child, err := g.start(spawn.Command{Argv: argv, Stderr: stderrW})
	if err != nil {
		_ = stderr.Close()
		return nil, fmt.Errorf("reaching %s needs the OpenSSH client: %w", destination, err)
	}

	m := &master{guard: g, socket: socket, ready: make(chan struct{}), done: make(chan struct{})}
	stderrTail := make(chan string, 1)
	var timedOut atomic.Bool
	go func() { stderrTail <- readTail(stderr) }()
	go func() {
		if !m.watchSocket() {
			timedOut.Store(true)
			child.Kill()
		}
	}()
	go func() {
		defer close(m.done)
		defer stderr.Close()
		exit := child.Wait()
		stderr.ProcessEnded()
		reason := cmp.Or(<-stderrTail, fmt.Sprintf("ssh ended (%v)", cmp.Or(exit, io.EOF)))
		if timedOut.Load() {
			reason = fmt.Sprintf("not logged in after %v: %s", loginTimeout, reason)
		}
		m.err = &ConnectError{Destination: destination, Reason: reason}
	}()
	return m, nil
}

// watchSocket closes ready when the socket appears, which ssh makes once it
// has logged in. It reports false if the time for that runs out.
func (m *master) watchSocket() bool {
	for began := time.Now(); time.Since(began) < loginTimeout; time.Sleep(2*time.Millisecond + time.Since(began)/50) {
		if m.ended() {
			return true
		}
		if _, err := os.Lstat(m.socket); err == nil {
			close(m.ready)
			return true
		}
	}
	return false
}

func (m *master) awaitReady(ctx context.Context) error {
	select {
	case <-m.ready:
		return nil
	case <-m.done:
		return m.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (m *master) ended() bool {
	select {
	case <-m.done:
		return true
	default:
		return false
	}
}

// failure returns why the connection has ended, or nil if it lives. One that is
// ending closes its sessions before it exits, but accepts no new client.
func (m *master) failure() error {
	ctx, cancel := context.WithTimeout(context.Background(), answerTimeout)
	defer cancel()
	if m.acceptsClients(ctx) {
		return nil
	}
	select {
	case <-m.done:
		return m.err
	case <-ctx.Done():
		return nil
	}
}

func (m *master) acceptsClients(ctx context.Context) bool {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", m.socket)
	if err != nil {
		return false
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	_, err = conn.Read(make([]byte, 256))
	return err == nil
}

// readTail reads r to its end, and returns the last of it as one line.
func readTail(r io.Reader) string {
	var tail []byte
	buf := make([]byte, maxReason)
	for {
		n, err := r.Read(buf)
		tail = termtext.Tail(append(tail, buf[:n]...), maxReason)
		if err != nil {
			return strings.Join(strings.Fields(termtext.Valid(tail)), " ")
		}
	}
}
