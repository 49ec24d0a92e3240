// Package ssh starts processes on another host, through the system's ssh, so
// that the user's keys, agent and configuration apply.
//
// A [Client] owns one lasting connection, which all its processes share. It
// connects on first use and again after a drop, and nothing that it started
// outlives this program, however that ends.
//
// ssh cannot signal a remote process. Killing one, like losing the connection,
// only closes its streams: it must end at the end of its input or on a failed
// write, and cannot take the end of its input to mean that all of it came.
package ssh

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/tmux-mcp/tmux-mcp/spawn"
)

const (
	// maxSessions is sshd's default limit for one connection. Past it we open
	// another. Where a host allows fewer, ssh itself connects anew for each
	// process that is refused.
	maxSessions = 10
	// statusFailed is the status with which ssh reports a failure of its own.
	statusFailed = 255
)

// ErrClosed is returned by a [Client] that has been closed.
var ErrClosed = errors.New("the ssh client is closed")

// ConnectError reports a connection that could not be made, or was lost.
// Starting another process tries again.
type ConnectError struct {
	Destination string
	// Reason is what ssh said.
	Reason string
}

func (e *ConnectError) Error() string {
	return fmt.Sprintf("ssh connection to '%s' failed: %s", e.Destination, e.Reason)
}

// Client is a [spawn.Starter] for one host. It is safe for concurrent use.
type Client struct {
	target  Target
	address []string

	mu      sync.Mutex
	closed  bool
	guard   *guard
	masters []*master
	serial  int
}

// New returns a client for target. It does not connect yet.
func New(target Target) (*Client, error) {
	address, err := target.address()
	if err != nil {
		return nil, err
	}
	return &Client{target: target, address: address}, nil
}

// Start implements [spawn.Starter]. Both it and the process's Wait report a
// failure of the connection as a [*ConnectError]. Env travels on the command
// line, where other users of either machine can see it.
func (c *Client) Start(ctx context.Context, cmd spawn.Command) (spawn.Process, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	m, err := c.acquire(ctx)
	if err != nil {
		return nil, err
	}
	if err := m.awaitReady(ctx); err != nil {
		m.sessions.Add(-1)
		return nil, err
	}
	terminal := "-T"
	if cmd.Terminal {
		terminal = "-tt"
	}
	own := append(config("ControlMaster=no", "ClearAllForwardings=yes", "PermitLocalCommand=no"), "-e", "none")
	local := spawn.Command{
		Argv:  append(c.argv(m.socket, own, terminal), commandLine(cmd)),
		Stdin: cmd.Stdin, Stdout: cmd.Stdout, Stderr: cmd.Stderr, Terminal: cmd.Terminal,
	}
	child, err := m.guard.start(local)
	if err != nil {
		m.sessions.Add(-1)
		return nil, err
	}
	return session{child, m}, nil
}

// Close ends the connection, and with it every process.
func (c *Client) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	if c.guard != nil {
		c.guard.close()
	}
	for _, m := range c.masters {
		<-m.done
	}
	c.guard, c.masters = nil, nil
	return nil
}

// acquire reserves a session on a connection, which may still be logging in.
func (c *Client) acquire(ctx context.Context) (_ *master, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return nil, ErrClosed
	}
	c.masters = slices.DeleteFunc(c.masters, (*master).ended)
	for _, m := range c.masters {
		if m.sessions.Load() < maxSessions {
			m.sessions.Add(1)
			return m, nil
		}
	}
	if c.guard == nil {
		c.guard, err = newGuard(ctx)
		if err != nil {
			return nil, err
		}
	}
	c.serial++
	socket := c.guard.dir + "/" + strconv.Itoa(c.serial)
	m, err := startMaster(c.guard, c.target.Destination, socket, c.argv(socket, config("ControlMaster=yes"), "-N"))
	if err != nil {
		return nil, err
	}
	m.sessions.Add(1)
	c.masters = append(c.masters, m)
	return m, nil
}

// argv builds an ssh command line. Of two -o options ssh takes the first, and
// of two flags the last, so the operator's options can change the time limits
// but not what we depend on.
func (c *Client) argv(socket string, own []string, mode string) []string {
	return slices.Concat(
		[]string{"ssh"}, own,
		config("BatchMode=yes", "ControlPersist=no", "RemoteCommand=none"),
		c.address[:len(c.address)-2], // a port in the destination wins
		c.target.Options,
		config("ConnectTimeout=5", "ServerAliveInterval=5", "ServerAliveCountMax=3", "LogLevel=INFO"),
		[]string{"-S", strings.ReplaceAll(socket, "%", "%%"), mode},
		c.address[len(c.address)-2:],
	)
}

func config(settings ...string) (args []string) {
	for _, setting := range settings {
		args = append(args, "-o", setting)
	}
	return args
}

// session is a remote process, represented by its local ssh process.
type session struct {
	spawn.Process
	master *master
}

func (s session) Wait() error {
	err := s.Process.Wait()
	s.master.sessions.Add(-1)
	if exit, ok := errors.AsType[*spawn.ExitError](err); ok && exit.Code == statusFailed {
		return cmp.Or(s.master.failure(), err) // on a live connection, the status is the process's own
	}
	return err
}
