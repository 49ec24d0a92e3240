// Package drain reads the pipe that a process writes to. A child that inherited
// the pipe could hold it open for ever, so reading ends soon after the process
// does, and yet gets all that the process wrote, however late the reader comes.
package drain

import (
	"errors"
	"io"
	"os"
	"syscall"
	"time"
)

// maxBuffered is the most that a pipe can be made to hold without privileges.
const maxBuffered = 1 << 20

// Reader reads a pipe from [os.Pipe].
type Reader struct {
	pipe  *os.File
	ended chan struct{}
	// waitLeft is how much of limit remains once the process has ended. Only
	// time spent blocked in Read counts.
	waitLeft, limit time.Duration
	// bytesAfterEnd counts the bytes read since the process ended.
	bytesAfterEnd int
	// rest is what is left to read once it has stopped waiting.
	rest io.Reader
}

// New returns a reader that waits for at most limit, in all, after [Reader.ProcessEnded].
func New(pipe *os.File, limit time.Duration) *Reader {
	return &Reader{pipe: pipe, ended: make(chan struct{}), waitLeft: limit, limit: limit}
}

// ProcessEnded starts the time limit. Call it once, from any goroutine.
func (r *Reader) ProcessEnded() {
	_ = r.pipe.SetReadDeadline(time.Now().Add(r.limit))
	close(r.ended)
}

func (r *Reader) Read(b []byte) (n int, err error) {
	if r.rest == nil && r.bytesAfterEnd > maxBuffered {
		r.stopWaiting() // a child that keeps the pipe full would never make Read block
	}
	if r.rest != nil {
		return r.rest.Read(b)
	}
	select {
	case <-r.ended:
		start := time.Now()
		_ = r.pipe.SetReadDeadline(start.Add(r.waitLeft))
		defer func() { r.waitLeft, r.bytesAfterEnd = r.waitLeft-time.Since(start), r.bytesAfterEnd+n }()
	default:
	}
	n, err = r.pipe.Read(b)
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		return n, err
	}
	// A read past its deadline fails even if data is waiting, as after this thread was descheduled.
	r.stopWaiting()
	return r.rest.Read(b)
}

func (r *Reader) stopWaiting() { r.rest = io.LimitReader(buffered{r.pipe}, maxBuffered) }

// Close closes the pipe.
func (r *Reader) Close() error { return r.pipe.Close() }

// buffered reads what a non-blocking pipe holds, and ends where it would wait.
type buffered struct{ pipe *os.File }

func (p buffered) Read(b []byte) (n int, err error) {
	raw, err := p.pipe.SyscallConn()
	if err == nil {
		err = raw.Control(func(fd uintptr) { n, _ = syscall.Read(int(fd), b) })
	}
	if err == nil && n <= 0 {
		return 0, io.EOF
	}
	return n, err
}
