package service

import (
	"bufio"
	"context"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/accept"
)

const (
	// maxCalls run at once. Further callers wait in the socket's backlog.
	maxCalls     = 128
	headerLimit  = 10 * time.Second
	pingInterval = 250 * time.Millisecond
)

// Call is one call of a service. All of it comes from the sandbox, and is untrusted.
type Call struct {
	Args []string
	// Pane is what the caller gives as its pane, for spec.Blocked, or zero.
	Pane           int
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// Handler is a service.
type Handler struct {
	// Run serves a call. Its context ends when the caller goes away or the sandbox stops.
	// An error other than an [ExitError] is printed, and gives exit code 1.
	Run func(context.Context, *Call) error
	// MaxInput is how many bytes Stdin gives before it fails.
	MaxInput int64
}

// Server serves a sandbox's calls.
type Server struct {
	Key      string
	Handlers map[string]Handler
}

// Serve accepts calls until ctx ends, and then closes the listener.
func (s Server) Serve(ctx context.Context, listener net.Listener) {
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	slots := make(chan struct{}, maxCalls)
	slots <- struct{}{}
	for conn := range accept.All(ctx, listener.Accept) {
		go func() {
			s.serve(ctx, conn)
			<-slots
		}()
		slots <- struct{}{} // for the next call, which stays in the backlog until then
	}
}

func (s Server) serve(ctx context.Context, conn net.Conn) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	frames := &frameWriter{conn: conn}
	err := s.run(ctx, cancel, conn, frames)
	code, isCode := errors.AsType[ExitError](err)
	if err != nil && !isCode {
		code = 1
		fmt.Fprintln(stream{frames, frameStderr}, "tmux-mcp:", err)
	}
	_ = frames.send(frameExit, []byte{byte(code)})
}

func (s Server) run(ctx context.Context, cancel func(), conn net.Conn, frames *frameWriter) error {
	input := bufio.NewReaderSize(conn, maxHeader)
	_ = conn.SetReadDeadline(time.Now().Add(headerLimit))
	line, err := input.ReadSlice('\n')
	_ = conn.SetReadDeadline(time.Time{})
	if errors.Is(err, bufio.ErrBufferFull) {
		return fmt.Errorf("the arguments are longer than %d KB", maxHeader>>10)
	}
	var h header
	if err != nil || json.Unmarshal(line, &h) != nil || subtle.ConstantTimeCompare([]byte(h.Key), []byte(s.Key)) != 1 {
		return errors.New("this is not a call from this sandbox")
	}
	handler, known := s.Handlers[h.Name]
	if !known {
		return fmt.Errorf("the sandbox has no service %.100q", h.Name)
	}
	go func() {
		defer cancel()
		for ctx.Err() == nil && frames.send(framePing, nil) == nil {
			time.Sleep(pingInterval)
		}
	}()
	stdin := &callInput{from: input, limit: handler.MaxInput, request: sync.OnceFunc(func() { _ = frames.send(frameRead, nil) })}
	return handler.Run(ctx, &Call{h.Args, h.Pane, stdin, stream{frames, frameStdout}, stream{frames, frameStderr}})
}

// callInput is the caller's standard input.
type callInput struct {
	from        io.Reader
	limit, read int64
	request     func()
}

func (in *callInput) Read(buffer []byte) (int, error) {
	in.request()
	n, err := in.from.Read(buffer)
	if in.read += int64(n); in.read > in.limit {
		return 0, fmt.Errorf("the input is longer than %d bytes", in.limit)
	}
	return n, err
}
