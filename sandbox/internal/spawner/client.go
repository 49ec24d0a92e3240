package spawner

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/spawn"
)

// ErrGone means that the spawner ended before it answered.
var ErrGone = errors.New("the sandbox's first process is gone")

type process struct {
	conn    *net.UnixConn
	replies *json.Decoder
}

// Start has the spawner at the other end of conn start a process. It takes conn over.
func Start(ctx context.Context, conn *net.UnixConn, cmd spawn.Command) (spawn.Process, error) {
	const maxReplies = 64 << 10
	p := &process{conn, json.NewDecoder(io.LimitReader(conn, maxReplies))}
	if err := p.start(ctx, cmd); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return p, nil
}

func (p *process) start(ctx context.Context, cmd spawn.Command) error {
	// The spawner fills in its own null device: ours could be changed through
	// the descriptor, which lies outside the sandbox's read-only mounts.
	var present byte
	var files []*os.File
	for i, stream := range []*os.File{cmd.Stdin, cmd.Stdout, cmd.Stderr} {
		if stream != nil {
			present |= 1 << i
			files = append(files, stream)
		}
	}
	stopInterrupt := context.AfterFunc(ctx, func() { _ = p.conn.SetDeadline(time.Now()) })
	var started reply
	err := sendFiles(p.conn, present, files...)
	if err == nil {
		err = send(p.conn, request{convert[[]byte](cmd.Argv), convert[[]byte](cmd.Env), []byte(cmd.Dir), cmd.Terminal, cmd.Tied})
	}
	if err == nil {
		err = p.replies.Decode(&started)
	}
	switch {
	case !stopInterrupt():
		_ = p.conn.SetDeadline(time.Now().Add(time.Second))
		p.Kill()
		return context.Cause(ctx)
	case err != nil:
		return fmt.Errorf("%w: %w", ErrGone, err)
	case started.Error != "":
		return errors.New(started.Error)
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
	var ended reply
	if p.replies.Decode(&ended) != nil {
		// When the spawner ends, every process in the sandbox is killed.
		return &spawn.ExitError{Code: 128 + int(unix.SIGKILL)}
	}
	if ended.Code != 0 {
		return &spawn.ExitError{Code: ended.Code}
	}
	return nil
}
