package spawner

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/procfs"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/broker"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/confine"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
)

// Config is the keeper's first message to the spawner.
type Config struct {
	Env []string `json:"env"`
	Dir string   `json:"dir"`
	// Mounts is set if the spawner has a mount namespace. It then confines its
	// children itself; otherwise the keeper has confined the whole spawner.
	Mounts *Mounts `json:"mounts,omitempty"`
	// Broker is set if the spawner is to run one.
	Broker *broker.Config `json:"broker,omitempty"`
}

// update is each later message. It has masks, Mount or Unmount.
type update struct {
	Hide    [][]byte    `json:"hide,omitempty"`
	Show    [][]byte    `json:"show,omitempty"`
	Mount   *spec.Mount `json:"mount,omitempty"`
	Unmount string      `json:"unmount,omitempty"`
}

// Env is the spawner's own environment, which its children never see.
func Env() []string { return []string{"GOMAXPROCS=2"} }

// Lifeline is the keeper's end of its connection to a spawner.
type Lifeline struct {
	// Files are for the spawner to inherit, as descriptors 3, 4 and 5. A broker needs its lock and its journal as the next.
	Files []*os.File
	// Queries is the keeper's end of the broker's connection.
	Queries net.Conn
	// Ended is closed when a spawner that was configured has ended.
	Ended chan struct{}

	conn    *net.UnixConn
	replies chan reply
}

// NewLifeline prepares for a spawner that takes requests at socket.
func NewLifeline(socket string) (*Lifeline, error) {
	listener, err := Listen(socket)
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	requests, err := listener.File()
	if err != nil {
		return nil, err
	}
	ours, theirs, err := SocketPair()
	if err != nil {
		return nil, err
	}
	queries, asker, err := SocketPair()
	return &Lifeline{
		Files: []*os.File{theirs, requests, asker}, Queries: queries, Ended: make(chan struct{}), conn: ours, replies: make(chan reply, 1),
	}, err
}

// SocketPair returns a connection, and its other end for a child to inherit.
func SocketPair() (ours *net.UnixConn, theirs *os.File, err error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, err
	}
	ours, err = unixConn(os.NewFile(uintptr(pair[0]), "socket pair"))
	return ours, os.NewFile(uintptr(pair[1]), "socket pair"), err
}

// Configure waits until the spawner, which must have been started, is ready.
func (l *Lifeline) Configure(ctx context.Context, config Config) error {
	closeFiles(l.Files)
	defer context.AfterFunc(ctx, l.Close)()
	if err := send(l.conn, config); err != nil {
		return fmt.Errorf("%w: %w", ErrGone, err)
	}
	go l.readReplies()
	return l.awaitReply()
}

func (l *Lifeline) readReplies() {
	defer close(l.Ended)
	defer close(l.replies)
	var r reply
	for decoder := json.NewDecoder(l.conn); decoder.Decode(&r) == nil; r = (reply{}) {
		l.replies <- r
	}
}

func (l *Lifeline) awaitReply() error {
	r, ok := <-l.replies
	switch {
	case !ok:
		return ErrGone
	case r.Error != "":
		return errors.New(r.Error)
	}
	return nil
}

// Mask makes some paths unreadable inside, and undoes that for others. It needs [Config.Mounts].
func (l *Lifeline) Mask(hide, show []string) error {
	if len(hide)+len(show) == 0 {
		return nil
	}
	return l.update(update{Hide: convert[[]byte](hide), Show: convert[[]byte](show)})
}

func (l *Lifeline) update(u update) error {
	if err := send(l.conn, u); err != nil {
		return err
	}
	return l.awaitReply()
}

// Close has the spawner end.
func (l *Lifeline) Close() {
	closeFiles(l.Files)
	_, _ = l.conn.Close(), l.Queries.Close()
}

// EndDescendants kills a subreaper's children until it has none: the children of
// each become its own. Their pids cannot be reused before it has waited.
func EndDescendants() {
	self := os.Getpid()
	for {
		pid, err := unix.Wait4(-1, nil, unix.WNOHANG|unix.WALL, nil)
		if errors.Is(err, unix.ECHILD) {
			return
		}
		if pid > 0 {
			continue
		}
		for _, p := range procfs.All() {
			if p.Parent == self {
				_ = unix.Kill(p.PID, unix.SIGKILL)
			}
		}
		time.Sleep(time.Millisecond)
	}
}

// BecomeReaper makes this process the parent of its orphaned descendants, and gives it a name for ps.
func BecomeReaper(name string) error {
	_ = os.WriteFile("/proc/self/comm", []byte(name), 0)
	return confine.BecomeSubreaper()
}

// Inherited adopts a descriptor that our parent passed, and keeps it from our children.
func Inherited(fd int, name string) *os.File {
	unix.CloseOnExec(fd)
	return os.NewFile(uintptr(fd), name)
}

// unixConn turns a socket's file into a connection, and closes the file.
func unixConn(f *os.File) (*net.UnixConn, error) {
	defer f.Close()
	conn, err := net.FileConn(f)
	if err != nil {
		return nil, err
	}
	return conn.(*net.UnixConn), nil
}

func receiveFiles(conn *net.UnixConn) (tag byte, files []*os.File, err error) {
	data := make([]byte, 1)
	_, files, err = readWithFiles(conn, data)
	return data[0], files, err
}

func readWithFiles(conn *net.UnixConn, data []byte) (read int, files []*os.File, err error) {
	const maxFiles = 3
	control := make([]byte, unix.CmsgSpace(maxFiles*4))
	read, n, _, _, err := conn.ReadMsgUnix(data, control)
	if err != nil {
		return 0, nil, err
	}
	messages, err := unix.ParseSocketControlMessage(control[:n])
	for _, message := range messages {
		fds, _ := unix.ParseUnixRights(&message)
		for _, fd := range fds {
			files = append(files, os.NewFile(uintptr(fd), "received"))
		}
	}
	return read, files, err
}

func closeFiles(files []*os.File) {
	for _, f := range files {
		_ = f.Close()
	}
}
