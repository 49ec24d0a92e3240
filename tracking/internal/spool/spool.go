package spool

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/tmux-mcp/tmux-mcp/tracking/internal/notify"
)

const (
	// SegmentBytes is the size of each file of a spool. It is part of the format.
	SegmentBytes = 16 << 20
	// watchLinger is how long a spool stays watched after its last reader.
	watchLinger = 5 * time.Second
)

// Spool reads a pane's output, by offsets that count from its first byte. It has
// no goroutine while nobody reads it. It is safe for concurrent use.
type Spool struct {
	dir *Dir
	key Key
	// mirror is nil unless the spool is on another machine.
	mirror  *mirror
	changed notify.Signal

	mu sync.Mutex
	// file is the segment last read. Keeping it open cuts a read from six system calls to one.
	file    *os.File
	segment int64

	watching, sleeping, closed bool
	lastWatch                  time.Time
	err                        error
}

// Spool opens the spool with a key, which need not have begun.
func (d *Dir) Spool(key Key) (*Spool, error) {
	if err := d.root.Mkdir(string(key), 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	s := &Spool{dir: d, key: key}
	if d.remote {
		s.mirror = newMirror(s)
	}
	return s, nil
}

// Changed returns a channel that closes when there may be more to read or, given a
// pause, after that long. Call it before reading, or a write in between is missed.
func (s *Spool) Changed(pause time.Duration) <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.mirror != nil {
		s.mirror.start()
	}
	s.lastWatch = time.Now()
	switch {
	case s.closed:
	case pause > 0 && !s.sleeping:
		s.unwatch()
		s.sleeping = true
		time.AfterFunc(pause, s.wake)
	case pause == 0 && !s.watching:
		err := s.dir.cfg.Watcher.Add(s.localPath(), s.wake)
		s.watching = err == nil
		if err != nil {
			s.err = fmt.Errorf("the pane's output cannot be followed: %w", err)
		}
	}
	return s.changed.Next()
}

func (s *Spool) wake() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sleeping = false
	if time.Since(s.lastWatch) > watchLinger {
		s.unwatch()
	}
	s.changed.Broadcast()
}

func (s *Spool) localPath() string { return filepath.Join(s.dir.cfg.Local, string(s.key)) }

func (s *Spool) unwatch() {
	if s.watching {
		s.dir.cfg.Watcher.Remove(s.localPath())
		s.watching = false
	}
}

// CatchUp waits until the mirror of a remote spool has copied all that existed when it
// started. For a local spool it returns at once.
func (s *Spool) CatchUp(ctx context.Context) error {
	if s.mirror == nil {
		return nil
	}
	return s.mirror.catchUp(ctx)
}

// Err says why the spool has ended, if it has no closing marker.
func (s *Spool) Err() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.err
}

// SetErr sets or clears [Spool.Err], and wakes all who wait.
func (s *Spool) SetErr(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.err = err
	s.changed.Broadcast()
}

// Close releases the spool, and ends this process's tap of it. What is on the disk can still be read.
func (s *Spool) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	s.unwatch()
	s.closeFile()
	if s.mirror != nil {
		s.mirror.stop()
	}
	tap, _ := s.dir.taps.Load(s.key)
	if stop, ok := tap.(func()); ok {
		go stop() // [Dir.Close] waits for it
	}
}

var buffers = sync.Pool{New: func() any { return new([128 << 10]byte) }}

// ToEnd is the end of a range that reads all that there is.
const ToEnd = -1

// Read calls use with the bytes from one offset to another, and returns how far it
// got. skipped is how many bytes before data the ring had dropped. data is valid
// only during the call.
func (s *Spool) Read(from, to int64, use func(data []byte, skipped int64)) (int64, error) {
	buf := buffers.Get().(*[128 << 10]byte)
	defer buffers.Put(buf)
	toEnd := to == ToEnd
	if toEnd {
		to = from + 1<<50
	}
	// Limit the bytes read in one call, so that a sandbox that keeps writing cannot block us for
	// ever. The limit is more than a spool holds by default.
	for budget := 32 * SegmentBytes; from < to; {
		data, at, err := s.readSegment(buf[:min(int64(len(buf)), to-from)], from)
		atEnd := len(data) < len(buf) && (at+int64(len(data)))%SegmentBytes != 0
		switch {
		case err != nil, len(data) == 0 && toEnd:
			return from, err
		case at >= to:
			at, data = to, nil
		case len(data) == 0:
			return from, io.ErrUnexpectedEOF
		}
		data = data[:min(int64(len(data)), to-at)]
		use(data, at-from)
		from, budget = at+int64(len(data)), budget-len(data)
		enough := atEnd || budget <= 0
		if toEnd && enough {
			break
		}
	}
	return from, nil
}

// readSegment fills buf from offset, as far as one segment goes. If the ring has
// dropped that offset, it reads from the oldest one left, and returns that.
func (s *Spool) readSegment(buf []byte, offset int64) (data []byte, at int64, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	// A mirror may delete a segment that it never finished.
	if s.mirror != nil || s.closed {
		defer s.closeFile()
	}
	for err = s.open(offset / SegmentBytes); errors.Is(err, fs.ErrNotExist); err = s.open(offset / SegmentBytes) {
		segments := s.segments()
		next, _ := slices.BinarySearch(segments, offset/SegmentBytes+1)
		if next == len(segments) {
			return nil, offset, nil
		}
		offset = segments[next] * SegmentBytes
	}
	if err != nil {
		return nil, offset, err
	}
	within := offset % SegmentBytes
	// ReadAt would make a second system call to find the end.
	n, err := syscall.Pread(int(s.file.Fd()), buf[:min(int64(len(buf)), SegmentBytes-within)], within)
	return buf[:max(n, 0)], offset, os.NewSyscallError("pread", err)
}

func (s *Spool) segmentName(n int64) string {
	return path.Join(string(s.key), strconv.FormatInt(n, 10))
}

func (s *Spool) open(segment int64) (err error) {
	if s.file == nil || s.segment != segment {
		s.closeFile()
		s.file, err = s.dir.openRegular(s.segmentName(segment), os.O_RDONLY)
		s.segment = segment
	}
	return err
}

func (s *Spool) closeFile() {
	_ = s.file.Close() // a nil file is an error
	s.file = nil
}

// segments lists the numbers of the segments that exist, in order.
func (s *Spool) segments() (numbers []int64) {
	for _, name := range s.dir.list(string(s.key)) {
		if n, err := strconv.ParseInt(name, 10, 32); err == nil {
			numbers = append(numbers, n)
		}
	}
	slices.Sort(numbers)
	return numbers
}

// End is the offset up to which the spool can be read now.
func (s *Spool) End() int64 {
	segments := s.segments()
	if len(segments) == 0 {
		return 0
	}
	last := segments[len(segments)-1]
	info, err := s.dir.root.Stat(s.segmentName(last))
	if err != nil {
		return last * SegmentBytes
	}
	return last*SegmentBytes + info.Size()
}

// Trim deletes the segments that lie wholly before offset.
func (s *Spool) Trim(offset int64) {
	for _, n := range s.segments() {
		if (n+1)*SegmentBytes <= offset {
			_ = s.dir.root.Remove(s.segmentName(n))
		}
	}
}
