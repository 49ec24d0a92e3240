package mcpserver

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"sync/atomic"
)

const (
	// largeResult is the size from which results are built one at a time.
	largeResult = 256 << 10

	// Replies that wait for their clients are kept in memory up to maxBacklogMemory
	// in all, and then in files up to maxBacklogDisk.
	maxBacklogMemory = 4 << 20
	maxBacklogDisk   = 1 << 30

	// smallReply is the size up to which a reply always stays in memory.
	smallReply = 4 << 10
)

// A backlog bounds the memory taken by replies that clients have yet to read.
// It moves them to files, so that one stalled client does not block the others.
type backlog struct {
	dir          string
	memory, disk atomic.Int64

	// building is held from ReserveResult until the reply is in the backlog.
	building semaphore
}

// A queuedReply is a reply in the backlog.
type queuedReply struct {
	writeTo func(io.Writer) error
	free    func()
}

// add takes over a response, and the request's result if it has one.
func (b *backlog) add(req *request, response []byte) (queuedReply, error) {
	defer req.doneBuilding()
	r := reply{response, req.result}
	req.result = nil
	size := r.size()
	if b.memory.Add(size) <= maxBacklogMemory || size <= smallReply {
		return queuedReply{r.writeTo, func() { b.memory.Add(-size) }}, nil
	}
	b.memory.Add(-size)
	file, err := b.spill(r, size)
	if size > maxBacklogMemory {
		runtime.GC() // or the heap would grow to twice the peak of building this result
	}
	if err != nil {
		return queuedReply{}, fmt.Errorf("the request was carried out, but its reply of %d bytes cannot be stored: %w", size, err)
	}
	return queuedReply{
		writeTo: func(w io.Writer) error {
			_, err := io.Copy(w, file)
			return err
		},
		free: func() {
			_ = file.Close()
			b.disk.Add(-size)
		},
	}, nil
}

// spill writes a reply to an unlinked file, and returns that rewound.
func (b *backlog) spill(r reply, size int64) (file *os.File, err error) {
	defer func() {
		if err != nil {
			_ = file.Close()
			b.disk.Add(-size)
		}
	}()
	if b.disk.Add(size) > maxBacklogDisk {
		return nil, fmt.Errorf("clients have left %d MB of replies unread", maxBacklogDisk>>20)
	}
	file, err = os.CreateTemp(b.dir, "reply")
	if err != nil {
		return nil, err
	}
	err = errors.Join(os.Remove(file.Name()), r.writeTo(file))
	if err == nil {
		_, err = file.Seek(0, io.SeekStart)
	}
	return file, err
}

// ReserveResult must precede the building of a result that may reach size bytes.
// For a large one it waits until no other is being built, and until the client
// has read the previous one on the same stream. Do not wait for anything slow
// after it.
func ReserveResult(ctx context.Context, size int64) error {
	req := requestOf(ctx)
	if size < largeResult || req.client == nil || req.holdsBuilding {
		return nil
	}
	if req.unreadLarge != nil && !req.holdsUnread {
		if err := req.unreadLarge.acquire(ctx); err != nil {
			return err
		}
		req.holdsUnread = true
	}
	err := req.client.server.backlog.building.acquire(ctx)
	req.holdsBuilding = err == nil
	return err
}

// doneBuilding lets the next large result be built.
func (req *request) doneBuilding() {
	if req.holdsBuilding {
		req.holdsBuilding = false
		req.client.server.backlog.building.release()
	}
}

// doneSending releases all that ReserveResult acquired.
func (req *request) doneSending() {
	req.doneBuilding()
	if req.holdsUnread {
		req.holdsUnread = false
		req.unreadLarge.release()
	}
}

// A semaphore is a mutex whose wait can be cancelled.
type semaphore chan struct{}

func newSemaphore() semaphore { return make(semaphore, 1) }

func (s semaphore) acquire(ctx context.Context) error {
	select {
	case s <- struct{}{}:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (s semaphore) release() { <-s }
