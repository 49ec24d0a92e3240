package tracking

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
)

// segmentBytes is the size of each file of a spool. It is part of the format,
// as spools outlive us: a key's first character is the version.
const segmentBytes = 16 << 20

// spoolKey names a pane's spool and marks its markers. The pane carries it as
// its tag.
type spoolKey string

const (
	keyVersion = "1"
	keyLength  = 12
)

// newKey makes a key that also remembers whether we launched the pane's shell.
func newKey(launched bool) spoolKey {
	origin := "f"
	if launched {
		origin = "l"
	}
	return spoolKey(keyVersion + origin + rand.Text()[:keyLength-2])
}

// parseKey checks a tag, which a sandbox can set to anything.
func parseKey(tag string) (spoolKey, bool) {
	ok := len(tag) == keyLength && strings.HasPrefix(tag, keyVersion) &&
		!strings.ContainsFunc(tag, func(r rune) bool { return !isAlphanumeric(r) })
	return spoolKey(tag), ok
}

func (k spoolKey) launched() bool { return k[1] == 'l' }

// spool reads the ring of segments that spool.sh writes, by offsets that count
// from the pane's first byte. A sandbox can put anything in its place.
type spool struct {
	root *os.Root
	key  spoolKey
	// copied says that a mirror writes it, which may leave a segment unfinished.
	copied bool

	// file is the segment last read, which saves five system calls of six.
	mu      sync.Mutex
	file    *os.File
	segment int64
	closed  bool
}

// readBuffers holds what spools are read into, so idle panes cost none.
var readBuffers = sync.Pool{New: func() any { return new([128 << 10]byte) }}

func (s *spool) segmentName(n int64) string {
	return path.Join(string(s.key), strconv.FormatInt(n, 10))
}

// read fills buf from offset, as far as one segment goes. If the ring has
// dropped that offset, it reads from the oldest one left, and returns that.
func (s *spool) read(buf []byte, offset int64) (data []byte, at int64, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.copied || s.closed {
		defer s.closeFile()
	}
	for err = s.open(offset / segmentBytes); errors.Is(err, fs.ErrNotExist); err = s.open(offset / segmentBytes) {
		segments := s.segments()
		next, _ := slices.BinarySearch(segments, offset/segmentBytes+1)
		if next == len(segments) {
			return nil, offset, nil
		}
		offset = segments[next] * segmentBytes
	}
	if err != nil {
		return nil, offset, err
	}
	within := offset % segmentBytes
	// One read will do: whoever wants more comes back for it.
	n, err := syscall.Pread(int(s.file.Fd()), buf[:min(int64(len(buf)), segmentBytes-within)], within)
	return buf[:max(n, 0)], offset, os.NewSyscallError("pread", err)
}

func (s *spool) open(segment int64) (err error) {
	if s.file == nil || s.segment != segment {
		s.closeFile()
		s.file, err = openRegular(s.root, s.segmentName(segment), os.O_RDONLY)
		s.segment = segment
	}
	return err
}

func (s *spool) closeFile() {
	if s.file != nil {
		_ = s.file.Close()
		s.file = nil
	}
}

func (s *spool) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closeFile()
	s.closed = true
}

// copyRange calls use with the bytes from one offset to another, and returns
// how far it got. skipped is how many bytes before data the ring had dropped.
func (s *spool) copyRange(from, to int64, use func(data []byte, skipped int64) error) (int64, error) {
	buf := readBuffers.Get().(*[128 << 10]byte)
	defer readBuffers.Put(buf)
	for from < to {
		data, at, err := s.read(buf[:min(int64(len(buf)), to-from)], from)
		if err != nil {
			return from, err
		}
		if at >= to {
			at, data = to, nil
		} else if len(data) == 0 {
			return from, io.ErrUnexpectedEOF
		}
		data = data[:min(int64(len(data)), to-at)]
		skipped := at - from
		from = at + int64(len(data))
		if err := use(data, skipped); err != nil {
			return from, err
		}
	}
	return from, nil
}

// segments lists the numbers of the segments that exist, in order.
func (s *spool) segments() []int64 {
	var numbers []int64
	for _, name := range listNames(s.root, string(s.key)) {
		if n, err := strconv.ParseInt(name, 10, 32); err == nil {
			numbers = append(numbers, n)
		}
	}
	slices.Sort(numbers)
	return numbers
}

// trim deletes the segments that lie wholly before offset.
func (s *spool) trim(offset int64) {
	for _, n := range s.segments() {
		if (n+1)*segmentBytes <= offset {
			_ = s.root.Remove(s.segmentName(n))
		}
	}
}

// failed reports whether spool.sh gave up because it could not write.
func (s *spool) failed() bool {
	_, err := s.root.Lstat(s.failedName())
	return err == nil
}

func (s *spool) failedName() string { return path.Join(string(s.key), "failed") }

// openRegular opens a file that a sandbox may have swapped for a FIFO or a device.
func openRegular(root *os.Root, name string, flag int) (*os.File, error) {
	file, err := root.OpenFile(name, flag|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0o600)
	if err != nil {
		return nil, err
	}
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		_ = file.Close()
		return nil, fmt.Errorf("%s is not a regular file", file.Name())
	}
	return file, nil
}

// listNames lists a directory that a sandbox may have swapped or flooded.
func listNames(root *os.Root, name string) []string {
	dir, err := root.OpenFile(name, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(100_000)
	return names
}
