package recorder

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/journal"
)

// operation is what the recorder asks of the keeper.
type operation int

const (
	listen operation = iota
	openPane
	createLog
	createPack
	reserve
	link
	unlink
	markIncomplete
	remove
	// ended gets no reply, since a command's result would wait for it.
	ended
)

// request is one packet. The reply is a number, with a file attached if one was asked for.
type request struct {
	Operation operation     `json:"operation"`
	Entry     journal.Entry `json:"entry,omitzero"`
	Copy      journal.Copy  `json:"copy,omitzero"`
	IsCommand bool          `json:"is_command,omitempty"`
	Pane      int           `json:"pane,omitempty"`
	Need      int64         `json:"need,omitempty"`
	Want      int64         `json:"want,omitempty"`
	Links     int64         `json:"links,omitempty"`
	Path      []byte        `json:"path,omitempty"`
	Inode     uint64        `json:"inode,omitempty"`
}

const (
	maxPacket = 16 << 10
	// failed is the reply to a request that failed.
	failed = -1
)

// Server is the keeper's end of its connection to a recorder.
type Server struct {
	Store    *journal.Store
	Commands Commands
	// Ended, if set, is told of each entry that has ended with changes, and when. Calls may overlap.
	Ended func(journal.Record, time.Time)

	// mu guards Store.
	mu sync.Mutex
	// reading counts the entries whose written files are being read.
	reading atomic.Int32
	conn    *net.UnixConn
	// working counts the goroutines that serve conn or finish an entry.
	working sync.WaitGroup
}

// Start serves a connection, and returns its other end. Call it once, and [Server.Close] if it succeeds.
func (s *Server) Start() (theirs *os.File, err error) {
	if err := os.MkdirAll(string(s.Commands), 0o700); err != nil {
		return nil, err
	}
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	ours, theirs := os.NewFile(uintptr(pair[0]), "journal"), os.NewFile(uintptr(pair[1]), "journal")
	defer ours.Close()
	conn, err := net.FileConn(ours)
	if err != nil {
		return nil, errors.Join(err, theirs.Close())
	}
	s.conn = conn.(*net.UnixConn)
	s.working.Go(s.serve)
	return theirs, nil
}

// Close ends the connection, and waits until each entry that has ended is reported, or ctx is done.
func (s *Server) Close(ctx context.Context) error {
	_ = s.conn.CloseRead() // what was sent can still be read
	done := make(chan struct{})
	go func() {
		s.working.Wait()
		close(done)
	}()
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("the last changes may be missing from the log: %w", ctx.Err())
	}
}

// finishDelay lets a command's result go first, which would otherwise wait for a CPU.
const finishDelay = 3 * time.Millisecond

// finish reads an entry that has ended, keeps what it wrote, and reports it.
func (s *Server) finish(e journal.Entry, at time.Time) {
	keepsWritten := !s.Store.IsOverlay // the user edits none of an overlay's files
	if !keepsWritten && s.Ended == nil {
		return
	}
	time.Sleep(finishDelay)
	record, _ := s.Store.Entry(e.ID, e.Time).Read() // what cannot be read has no changes
	if keepsWritten {
		s.keepWritten(e, record)
	}
	if s.Ended != nil {
		s.Ended(record, at)
	}
}

func (s *Server) keepWritten(e journal.Entry, record journal.Record) {
	const maxReading = 16 // each holds up to 4 MB
	defer s.reading.Add(-1)
	if s.reading.Add(1) > maxReading {
		return // without a copy, the diff can be shown only until the user edits the files
	}
	written := s.Store.ReadWritten(record)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.Store.KeepWritten(e, written)
}

func (s *Server) serve() {
	defer s.conn.Close()
	for packet := make([]byte, maxPacket); ; {
		n, err := s.conn.Read(packet)
		var r request
		if err != nil || json.Unmarshal(packet[:n], &r) != nil {
			return
		}
		if r.Operation == ended {
			now := time.Now()
			s.working.Go(func() { s.finish(r.Entry, now) })
			continue
		}
		number, file, err := s.answer(r)
		var rights []byte
		if err != nil {
			number = failed
		} else if file != nil {
			rights = unix.UnixRights(int(file.Fd()))
		}
		_, _, _ = s.conn.WriteMsgUnix(strconv.AppendInt(nil, number, 10), rights, nil) // the broker may have ended
		_ = file.Close()
	}
}

func (s *Server) answer(r request) (number int64, file *os.File, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch r.Operation {
	case listen:
		file, err = s.listen()
	case openPane:
		file, err = s.Commands.paneFile(r.Pane)
	case createLog:
		if r.IsCommand {
			_ = os.Symlink(strconv.FormatInt(r.Entry.Time.UnixNano(), 10), s.Commands.link(r.Entry.ID)) // or its result lacks the changes
		}
		file, err = s.Store.CreateLog(r.Entry)
		number = s.Store.Reserve(r.Entry, 0, journal.MinGrant, false) // which saves most commands a request
	case createPack:
		file, err = s.Store.CreatePack(r.Entry, r.Copy)
	case reserve:
		number = s.Store.Reserve(r.Entry, r.Need, r.Want, r.Copy.Rebuildable)
	case link:
		err = s.Store.Link(r.Entry, r.Copy, string(r.Path), r.Inode)
	case unlink:
		s.Store.Unlink(r.Entry, r.Copy)
	case markIncomplete:
		s.Store.MarkIncomplete(r.Entry)
	case remove:
		s.Store.Remove(r.Entry, r.Links)
	}
	return number, file, err
}

func (s *Server) listen() (*os.File, error) {
	address, dir, err := s.Commands.socketAddress()
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	listener, err := net.ListenUnix("unix", address)
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	listener.SetUnlinkOnClose(false)
	return listener.File()
}

// keeper is the recorder's end of the connection. It implements [journal.Storage].
type keeper struct{ conn *os.File }

var errRefused = errors.New("the keeper could not carry out the journal request")

func (k keeper) send(r request) error {
	packet, _ := json.Marshal(r) // it always encodes
	if len(packet) > maxPacket {
		return unix.ENAMETOOLONG
	}
	_, err := k.conn.Write(packet)
	return err
}

func (k keeper) ask(r request) (number int64, file *os.File, err error) {
	if err := k.send(r); err != nil {
		return 0, nil, err
	}
	reply, control := make([]byte, 32), make([]byte, unix.CmsgSpace(4))
	n, controlSize := 0, 0
	for err = unix.EINTR; errors.Is(err, unix.EINTR); {
		n, controlSize, _, _, err = unix.Recvmsg(int(k.conn.Fd()), reply, control, unix.MSG_CMSG_CLOEXEC)
	}
	if err != nil {
		return 0, nil, err
	}
	if messages, _ := unix.ParseSocketControlMessage(control[:controlSize]); len(messages) > 0 {
		if fds, _ := unix.ParseUnixRights(&messages[0]); len(fds) > 0 {
			file = os.NewFile(uintptr(fds[0]), "journal")
		}
	}
	if number, err = strconv.ParseInt(string(reply[:n]), 10, 64); err != nil || number == failed {
		return 0, nil, errRefused
	}
	return number, file, nil
}

// file returns nil if the keeper could not open one. The methods of a nil file fail.
func (k keeper) file(r request) *os.File {
	_, file, _ := k.ask(r)
	return file
}

func (k keeper) Reserve(e journal.Entry, need, want int64, rebuildable bool) int64 {
	granted, _, _ := k.ask(request{Operation: reserve, Entry: e, Need: need, Want: want, Copy: journal.Copy{Rebuildable: rebuildable}})
	return granted
}

func (k keeper) CreatePack(e journal.Entry, c journal.Copy) (*os.File, error) {
	if file := k.file(request{Operation: createPack, Entry: e, Copy: c}); file != nil {
		return file, nil
	}
	return nil, errRefused
}

func (k keeper) Link(e journal.Entry, c journal.Copy, path string, inode uint64) error {
	_, _, err := k.ask(request{Operation: link, Entry: e, Copy: c, Path: []byte(path), Inode: inode})
	return err
}

func (k keeper) Unlink(e journal.Entry, c journal.Copy) {
	_, _, _ = k.ask(request{Operation: unlink, Entry: e, Copy: c})
}
