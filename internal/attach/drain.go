package attach

import (
	"io"
	"os"
	"time"
)

const (
	// drainQuiet is the silence that ends a client's output once it has ended itself.
	drainQuiet = 200 * time.Millisecond
	// drainReads is more than it takes to empty a pty or a pipe.
	drainReads = 100
)

// drain reads a client's output to its end, which cannot be told by end-of-file
// alone: the server has the descriptor too, and may keep it or write to it.
type drain struct {
	file  *os.File
	ended <-chan struct{}
	// reads counts those since the client ended.
	reads int
}

func newDrain(file *os.File, ended <-chan struct{}) *drain {
	go func() {
		<-ended
		_ = file.SetReadDeadline(time.Now().Add(drainQuiet)) // for a read that is waiting now
	}()
	return &drain{file: file, ended: ended}
}

func (d *drain) Read(buf []byte) (int, error) {
	select {
	case <-d.ended:
	default:
		return d.file.Read(buf)
	}
	if d.reads++; d.reads > drainReads {
		return 0, io.EOF
	}
	// Each read gets its own time, so a slow terminal loses nothing.
	_ = d.file.SetReadDeadline(time.Now().Add(drainQuiet))
	return d.file.Read(buf)
}
