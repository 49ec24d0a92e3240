package tmuxsvc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tmux-mcp/tmux-mcp/spawn"
)

// Config says where a tmux server is and how to reach it.
type Config struct {
	// Starter runs every client of this server.
	Starter spawn.Starter
	// Program is the tmux executable. The default is "tmux", found on PATH.
	Program string
	// Socket is the socket's path or, with no slash in it, its name in tmux's
	// own directory. Empty means tmux's default.
	Socket string
	// ConfigFile replaces the user's tmux.conf if we start the server.
	ConfigFile string
	// Dir is where new sessions start, and what other directories are relative
	// to. Empty means the Starter's own.
	Dir string
	// Owner tells our pane tags from those of another installation that drives
	// the same server. It holds only letters and digits.
	Owner string
	// LockFile, if set, is shared by all our processes that use the server. It keeps
	// them from changing the server while one connects, which can crash tmux.
	LockFile string
}

func (c *Config) clientArgv() []string {
	argv := []string{cmp.Or(c.Program, "tmux"), "-u"}
	if strings.Contains(c.Socket, "/") {
		argv = append(argv, "-S", c.Socket)
	} else if c.Socket != "" {
		argv = append(argv, "-L", c.Socket)
	}
	if c.ConfigFile != "" {
		argv = append(argv, "-f", c.ConfigFile)
	}
	return argv
}

// Server is a tmux server. It is safe for concurrent use.
type Server struct {
	*shared
	pin *pin
}

// shared is the state that a Server shares with its pinned copies.
type shared struct {
	cfg                   Config
	panes                 format[Pane]
	screens, briefScreens format[Screen]

	lock    connectLock
	conn    atomic.Pointer[conn]
	dialing chan struct{}
	closed  atomic.Bool
}

// New returns a Server without contacting it.
func New(cfg Config) *Server {
	s := &Server{shared: &shared{cfg: cfg, lock: connectLock{path: cfg.LockFile}, dialing: make(chan struct{}, 1)}}
	s.panes = paneFormat(s.tagOption())
	s.screens = screenFormat(s.panes)
	s.briefScreens = s.screens.without(notInBrief...)
	return s
}

// Close ends our connection. The server and its panes live on.
func (s *Server) Close() {
	s.closed.Store(true)
	if c := s.conn.Load(); c != nil {
		defer s.lock.forChange(context.Background())() // a detach is a change too
		c.close()
	}
}

// Version returns the running server's version.
func (s *Server) Version(ctx context.Context) (Version, error) {
	c, err := s.connect(ctx)
	if err != nil {
		return Version{}, err
	}
	return c.version, nil
}

// do runs cmds as one batch, in one round trip, and returns what each printed.
// Only the last may print a pane's or a buffer's text.
func (s *Server) do(ctx context.Context, cmds ...command) ([]string, error) {
	return s.attempt(ctx, errNotSent, &s.lock, cmds)
}

// query is do for commands that change nothing, and so can be repeated when a
// connection ends under them.
func (s *Server) query(ctx context.Context, cmds ...command) ([]string, error) {
	return s.attempt(ctx, ErrDisconnected, &connectLock{}, cmds)
}

func (s *Server) attempt(ctx context.Context, retryOn error, lock *connectLock, cmds []command) ([]string, error) {
	const attempts = 3
	for try := 1; ; try++ {
		c, err := s.connectPinned(ctx)
		if err != nil {
			return nil, err
		}
		unlock := lock.forChange(ctx)
		texts, err := c.do(ctx, cmds...)
		unlock()
		if err == nil {
			s.pin.set(c)
		}
		if try == attempts || !errors.Is(err, retryOn) || errors.Is(err, errNoAnswer) {
			return texts, err
		}
	}
}

// doOrStart is do for a batch that creates a session: it starts the server if
// there is none. The batch then travels as arguments.
func (s *Server) doOrStart(ctx context.Context, cmds ...command) ([]string, error) {
	texts, err := s.do(ctx, cmds...)
	if !errors.Is(err, ErrNoServer) {
		return texts, err
	}
	if line, err := appendLine(nil, cmds); err != nil {
		return nil, err
	} else if len(line) > maxArguments {
		return s.doFromPlaceholder(ctx, cmds)
	}
	unlock, err := s.lockDial(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()
	if c := s.conn.Load(); c != nil && c.alive() {
		defer s.lock.forChange(ctx)()
		return c.do(ctx, cmds...)
	}
	start := append(slices.Clone(cmds), command{"attach-session", "-E"})
	c, texts, err := s.dial(ctx, start)
	// The previous server may still be exiting, which it does only once its clients have left.
	for pause := time.Millisecond; errors.Is(err, ErrNoServer) && pause < time.Second; pause *= 4 {
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
		c, texts, err = s.dial(ctx, start)
	}
	if err != nil {
		return nil, err
	}
	s.keep(c)
	return texts[:len(cmds)], nil
}

// maxArguments is safely within the 16 KB that a client can hand to its server.
const maxArguments = 12 << 10

// doFromPlaceholder starts the server with a session that lasts only as long as
// it takes to send cmds over the connection.
func (s *Server) doFromPlaceholder(ctx context.Context, cmds []command) ([]string, error) {
	texts, err := s.doOrStart(ctx, command{"new-session", "-dEP", "-F", "#{session_id}", "-s", newScratch(), "sleep", "60"})
	if err != nil {
		return nil, err
	}
	defer func() {
		_ = s.run(context.WithoutCancel(ctx), command{"kill-session", "-t", strings.TrimSpace(texts[0])})
	}()
	return s.do(ctx, cmds...)
}

func (s *Server) lockDial(ctx context.Context) (unlock func(), err error) {
	select {
	case s.dialing <- struct{}{}:
		return func() { <-s.dialing }, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (s *Server) connect(ctx context.Context) (*conn, error) {
	if c := s.conn.Load(); c != nil && c.alive() {
		return c, nil
	}
	unlock, err := s.lockDial(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()
	if c := s.conn.Load(); c != nil && c.alive() {
		return c, nil
	}
	c, _, err := s.dial(ctx, []command{attachCommand("")})
	if err != nil {
		return nil, err
	}
	s.keep(c)
	return c, nil
}

// keep makes c the connection, unless Close came while it was being made.
func (s *Server) keep(c *conn) {
	s.conn.Store(c)
	if s.closed.Load() {
		c.close()
	}
}

// attachCommand attaches without ever starting a server, which attach-session
// on its own would do, and tmux before 3.2 has no flag to prevent.
func attachCommand(session string) command {
	attach := "attach-session -E"
	if session != "" {
		attach += " -t '" + session + "'"
	}
	return command{"if-shell", "-F", "1", attach}
}

// dial connects a client that receives no pane output and does not affect windows' sizes.
func (s *Server) dial(ctx context.Context, cmds []command) (*conn, []string, error) {
	if s.closed.Load() {
		return nil, nil, errors.New("the tmux connection is closed")
	}
	// In the same batch as the attach: once any output is queued for the client,
	// no-output leaves it unsent, and blocks every answer behind it.
	quiet := command{"refresh-client", "-F", "no-output,ignore-size"}
	c, texts, err := s.startClient(ctx, append(slices.Clip(cmds), quiet), nil)
	if errors.Is(err, ErrNoServer) {
		return nil, nil, fmt.Errorf("%w on socket %s", ErrNoServer, cmp.Or(s.cfg.Socket, "default"))
	} else if err != nil {
		return nil, nil, err
	}
	if c.version.atLeast(3, 1) {
		leaveLatestSession(ctx, c)
	}
	return c, texts[:len(cmds)], nil
}

// leaveLatestSession switches the client to the least recently used session. It attached to
// the latest unattached one, which a person's bare `tmux attach` would now skip.
// tmux 3.0 picks the latest of all sessions, so there the client must stay.
func leaveLatestSession(ctx context.Context, c *conn) {
	type candidate struct {
		id       SessionID
		clients  int
		activity int
	}
	candidates := newFormat(
		idField("session_id", func(s *candidate) *SessionID { return &s.id }),
		intField("session_attached", func(s *candidate) *int { return &s.clients }),
		intField("session_activity", func(s *candidate) *int { return &s.activity }),
	)
	texts, err := c.do(ctx, command{"display-message", "-p", candidates.text}, command{"list-sessions", "-F", candidates.text})
	if err != nil {
		return
	}
	all, err := candidates.parse(texts[0] + texts[1])
	if err != nil || len(all) < 3 {
		return
	}
	ours := all[0]
	others := slices.DeleteFunc(all, func(s candidate) bool { return s.id == ours.id })
	if ours.clients > 1 || len(others) == 0 {
		return
	}
	best := slices.MinFunc(others, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(b.clients, a.clients), cmp.Compare(a.activity, b.activity))
	})
	_, _ = c.do(ctx, command{"switch-client", "-E", "-t", best.id.arg()})
}
