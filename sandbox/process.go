package sandbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"runtime"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/spawn"
)

// One connection to the spawner carries one process: a byte with its standard
// streams attached, a spawnRequest, a spawnReply once it has started and another
// when it has ended. Any further byte from the caller kills it.

type spawnRequest struct {
	// Text travels as bytes because JSON strings cannot hold invalid UTF-8.
	Argv     [][]byte `json:"argv"`
	Env      [][]byte `json:"env,omitempty"`
	Dir      []byte   `json:"dir,omitempty"`
	Terminal bool     `json:"terminal,omitempty"`
}

type spawnReply struct {
	Error string `json:"error,omitempty"`
	Code  int    `json:"code,omitempty"`
}

const maxReplies = 64 << 10

// Start implements [spawn.Starter]. The process starts in the workspace, in a
// session of its own, with the sandbox's environment. Whatever it leaves
// running lives until the sandbox stops.
func (s *Sandbox) Start(ctx context.Context, cmd spawn.Command) (spawn.Process, error) {
	if len(cmd.Argv) == 0 {
		return nil, errors.New("no program to start")
	}
	conn, err := s.place.dial(ctx)
	if err != nil && ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if err != nil && !errors.Is(err, unix.ENOENT) && !errors.Is(err, unix.ECONNREFUSED) {
		return nil, fmt.Errorf("reach sandbox %s: %w", s.Name(), err)
	}
	if err != nil {
		return nil, s.stopped()
	}
	p := &process{sandbox: s, conn: conn, replies: json.NewDecoder(io.LimitReader(conn, maxReplies))}
	if err := p.start(ctx, cmd); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return p, nil
}

func (p place) dial(ctx context.Context) (*net.UnixConn, error) {
	return withShortPath(p.spawnSocket(), func(path string) (*net.UnixConn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, "unix", path)
		if err != nil {
			return nil, err
		}
		return conn.(*net.UnixConn), nil
	})
}

type process struct {
	sandbox *Sandbox
	conn    *net.UnixConn
	replies *json.Decoder
}

func (p *process) start(ctx context.Context, cmd spawn.Command) error {
	// A later sandbox of the same name may be confined differently.
	if !exists(p.sandbox.place.instance(p.sandbox.record.ID)) {
		return p.sandbox.stopped()
	}
	streams := []*os.File{cmd.Stdin, cmd.Stdout, cmd.Stderr}
	// The spawner fills in its own null device: ours could be changed through
	// the descriptor, which lies outside the sandbox's read-only mounts.
	var present byte
	var files []*os.File
	for i, stream := range streams {
		if stream != nil {
			present |= 1 << i
			files = append(files, stream)
		}
	}
	interrupt := context.AfterFunc(ctx, func() { _ = p.conn.SetDeadline(time.Now()) })
	var reply spawnReply
	err := sendFiles(p.conn, present, files...)
	if err == nil {
		err = send(p.conn, spawnRequest{Argv: toBytes(cmd.Argv), Env: toBytes(cmd.Env), Dir: []byte(cmd.Dir), Terminal: cmd.Terminal})
	}
	if err == nil {
		err = p.replies.Decode(&reply)
	}
	switch {
	case !interrupt():
		_ = p.conn.SetDeadline(time.Now().Add(time.Second))
		p.Kill()
		return context.Cause(ctx)
	case err != nil:
		return fmt.Errorf("%w (%w)", p.sandbox.stopped(), err)
	case reply.Error != "":
		return fmt.Errorf("in sandbox %s: %s", p.sandbox.Name(), reply.Error)
	}
	return nil
}

// Kill bounds the wait that follows: without a pid namespace, a command can
// stop the spawner, which would then never answer.
func (p *process) Kill() {
	const answerLimit = 5 * time.Second
	_, _ = p.conn.Write([]byte{'!'})
	_ = p.conn.SetReadDeadline(time.Now().Add(answerLimit))
}

func (p *process) Wait() error {
	defer p.conn.Close()
	var reply spawnReply
	if p.replies.Decode(&reply) != nil {
		// The spawner takes everything with it.
		return &spawn.ExitError{Code: 128 + int(unix.SIGKILL)}
	}
	if reply.Code != 0 {
		return &spawn.ExitError{Code: reply.Code}
	}
	return nil
}

// send writes a message with nothing after it, not even a newline.
func send(w io.Writer, message any) error {
	data, err := json.Marshal(message)
	if err == nil {
		_, err = w.Write(data)
	}
	return err
}

func sendFiles(conn *net.UnixConn, tag byte, files ...*os.File) error {
	var rights []byte
	if len(files) > 0 {
		fds := make([]int, len(files))
		for i, f := range files {
			fds[i] = int(f.Fd())
		}
		rights = unix.UnixRights(fds...)
	}
	_, _, err := conn.WriteMsgUnix([]byte{tag}, rights, nil)
	runtime.KeepAlive(files)
	return err
}

func toBytes(texts []string) [][]byte {
	all := make([][]byte, len(texts))
	for i, text := range texts {
		all[i] = []byte(text)
	}
	return all
}
