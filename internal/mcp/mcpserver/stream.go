package mcpserver

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
)

const (
	// maxPending bounds the requests that one stream has in progress. It is far
	// above the limit on pending waits, so those never starve other calls.
	maxPending = 1024

	// cancelGrace is how long cancelled handlers get to return.
	cancelGrace = 5 * time.Second
)

var (
	errCancelled = errors.New("the client cancelled the request")
	errStopping  = errors.New("tmux-mcp is stopping")
)

// ServeStream serves one client on a pair of streams, such as stdin and stdout,
// until the input or the context ends. When the input ends, the requests
// already received get [Options.Grace] to finish. A read of in may still be
// pending on return.
//
// mcp-go's own stdio transport serves one client in a process, has no limit on
// a message's size, and parses each message many times over.
func (s *Server) ServeStream(ctx context.Context, in io.Reader, out io.Writer) error {
	return s.serveStream(ctx, in, out, 0)
}

// A stream is one connection that carries a message on each line.
type stream struct {
	*client
	lines lineReader
	turn  chan struct{} // hands the reading to the idle goroutine
	spare sync.Mutex    // held by that goroutine
	ended chan error    // why the input or the output ended
	last  chan struct{} // closed once the latest InOrder call is queued

	writing     sync.Mutex
	out         io.Writer
	unreadLarge semaphore // see [request.unreadLarge]

	mu       sync.Mutex
	pending  map[string]pendingRequest // by id
	draining bool
	handlers sync.WaitGroup

	// questions maps the id of each of our own requests to the channel for its result.
	questions sync.Map

	// unanswered counts pending requests, and replies that are not yet written.
	unanswered atomic.Int32
}

type pendingRequest struct {
	cancel context.CancelCauseFunc
	listen bool // subscriptions/listen, which runs until it is cancelled
}

// serveStream lets requests run for up to drain after ctx has ended.
func (s *Server) serveStream(ctx context.Context, in io.Reader, out io.Writer, drain time.Duration) error {
	st := &stream{
		lines:   lineReader{bufio.NewReaderSize(in, 32<<10), s.options.MaxMessage},
		turn:    make(chan struct{}),
		ended:   make(chan error, 1),
		out:     out,
		pending: map[string]pendingRequest{},

		unreadLarge: newSemaphore(),
	}
	st.client = s.join(context.WithoutCancel(ctx), st.send)
	st.stream = st
	defer st.leave()
	go st.work()

	var err error
	grace := drain
	select {
	case <-ctx.Done():
	case err = <-st.ended:
		grace = 0
		switch {
		case errors.Is(err, io.EOF):
			grace, err = s.options.Grace, nil
		case errors.Is(err, syscall.EPIPE), errors.Is(err, syscall.ECONNRESET):
			err = nil // a client may quit at any time
		}
	}
	st.drain(ctx, grace, drain)
	return err
}

// drain waits up to grace for the pending requests, but no longer than
// afterStop once ctx has ended, and then cancels them.
func (st *stream) drain(ctx context.Context, grace, afterStop time.Duration) {
	st.stop(func(p pendingRequest) bool { return p.listen })
	finished := make(chan struct{})
	go func() {
		st.handlers.Wait()
		close(finished)
	}()
	expired, expire := context.WithTimeout(context.Background(), grace)
	defer expire()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(afterStop, expire) })()
	select {
	case <-finished:
		return
	case <-expired.Done():
	}
	st.stop(func(pendingRequest) bool { return true })
	select {
	case <-finished:
	case <-time.After(cancelGrace):
	}
}

// stop refuses new requests and cancels some of the pending ones.
func (st *stream) stop(which func(pendingRequest) bool) {
	st.mu.Lock()
	defer st.mu.Unlock()
	st.draining = true
	for _, p := range st.pending {
		if which(p) {
			p.cancel(errStopping)
		}
	}
}

// work reads one request, hands the reading to another goroutine, and answers the
// request itself. So no request waits for a thread to wake, or blocks later ones.
func (st *stream) work() {
	for {
		answer := st.nextRequest()
		if answer == nil {
			return
		}
		select {
		case st.turn <- struct{}{}:
		default:
			go st.work()
		}
		answer()
		if !st.awaitTurn() {
			return
		}
	}
}

// awaitTurn keeps one idle goroutine, with its grown stack, for a later request.
// It returns false if the caller should exit.
func (st *stream) awaitTurn() bool {
	if !st.spare.TryLock() {
		return false
	}
	defer st.spare.Unlock()
	select {
	case <-st.turn:
		return true
	case <-st.ctx.Done():
		return false
	}
}

// nextRequest reads up to the next request and returns the function that
// answers it, or nil at the end of the input.
func (st *stream) nextRequest() func() {
	for {
		line, err := st.lines.next()
		if tooLong, ok := errors.AsType[*tooLongError](err); ok {
			st.refuse(tooLong.id, &rpcError{mcp.INVALID_REQUEST, tooLong.Error()})
			continue
		}
		if err != nil {
			st.end(err)
			return nil
		}
		m, invalid := parseMessage(line)
		switch {
		case invalid != nil:
			st.refuse(nil, invalid)
		case m.isRequest():
			if answer := st.admit(m); answer != nil {
				return answer
			}
		case m.Method == mcp.MethodNotificationCancelled:
			st.cancel(m.Params.RequestID)
		case m.Method == "" && st.takeReply(m):
		default:
			st.writeLine(st.server.dispatch(st.ctx, m, &request{client: st.client}))
		}
	}
}

// admit registers a request before the next line is read, which may cancel it.
func (st *stream) admit(m *message) (answer func()) {
	id := m.ID
	ctx, cancel := context.WithCancelCause(st.ctx)
	if err := st.register(id, pendingRequest{cancel, m.Method == mcp.MethodSubscriptionsListen}); err != nil {
		cancel(err)
		st.refuse(id, err)
		return nil
	}
	req := &request{client: st.client, notify: st.notify, unreadLarge: st.unreadLarge}
	var previous chan struct{}
	tool, known := st.server.tools[m.Params.Name]
	if known && tool.InOrder && m.isValidToolCall() {
		queued := make(chan struct{})
		previous, st.last = st.last, queued
		req.queued = sync.OnceFunc(func() { close(queued) })
	}
	return func() {
		defer st.handlers.Done()
		defer st.unanswered.Add(-1)
		defer req.doneSending()
		if previous != nil {
			<-previous
		}
		response := st.server.dispatch(ctx, m, req)
		m = nil // it may be large, and the client slow to read
		if req.queued != nil {
			req.queued()
		}
		cancelled := errors.Is(context.Cause(ctx), errCancelled)
		cancel(nil)
		st.unregister(id)
		if !cancelled && response != nil {
			st.respond(id, req, response)
		}
	}
}

func (st *stream) respond(id json.RawMessage, req *request, response []byte) {
	queued, err := st.server.backlog.add(req, append(response, '\n'))
	if err != nil {
		st.refuse(id, &rpcError{mcp.INTERNAL_ERROR, err.Error()})
		return
	}
	defer queued.free()
	st.write(queued.writeTo)
}

func (st *stream) register(id json.RawMessage, p pendingRequest) *rpcError {
	st.mu.Lock()
	defer st.mu.Unlock()
	_, taken := st.pending[string(id)]
	switch {
	case st.draining:
		return &rpcError{mcp.INTERNAL_ERROR, errStopping.Error() + "; connect again"}
	case taken:
		return &rpcError{mcp.INVALID_REQUEST, "a request with this id is still in progress"}
	case st.unanswered.Load() >= maxPending:
		return &rpcError{mcp.INTERNAL_ERROR, fmt.Sprintf("%d requests are in progress; wait for some answers", maxPending)}
	}
	st.pending[string(id)] = p
	st.handlers.Add(1)
	st.unanswered.Add(1)
	return nil
}

func (st *stream) unregister(id json.RawMessage) {
	st.mu.Lock()
	defer st.mu.Unlock()
	delete(st.pending, string(id))
}

func (st *stream) cancel(id json.RawMessage) {
	st.mu.Lock()
	defer st.mu.Unlock()
	if p, ok := st.pending[string(id)]; ok {
		p.cancel(errCancelled)
	}
}

func (st *stream) refuse(id json.RawMessage, e *rpcError) {
	st.server.log.Warn("refused a message", "reason", e.Message)
	st.writeLine(errorResponse(id, e))
}

func (st *stream) send(_ context.Context, n mcp.JSONRPCNotification) {
	line, err := appendJSON(nil, n)
	if err != nil {
		st.server.log.Error("cannot encode a notification", "method", n.Method, "error", err)
		return
	}
	st.writeLine(line)
}

func (st *stream) writeLine(line []byte) {
	if line != nil {
		st.write(reply{message: append(line, '\n')}.writeTo)
	}
}

func (st *stream) write(writeTo func(io.Writer) error) {
	st.writing.Lock()
	defer st.writing.Unlock()
	if err := writeTo(st.out); err != nil {
		st.end(fmt.Errorf("cannot write to the client: %w", err))
	}
}

func (st *stream) end(cause error) {
	select {
	case st.ended <- cause:
	default:
	}
}
