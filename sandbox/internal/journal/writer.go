package journal

import (
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// Storage makes an entry's files. It is a [Store], which a broker reaches through the keeper.
type Storage interface {
	// Reserve makes room for need bytes, and grants up to want if that drops nothing more. Zero is a refusal.
	Reserve(e Entry, need, want int64, rebuildable bool) (granted int64)
	CreatePack(e Entry, c Copy) (*os.File, error)
	// Link gives the file at a path a name in the entry, if it still has this inode.
	Link(e Entry, c Copy, path string, inode uint64) error
	Unlink(e Entry, c Copy)
}

// MinLinked is the size from which a link, with its round trip to the keeper, costs less than a copy.
const MinLinked = 128 << 10

// Writer writes one entry. It is not safe for concurrent use.
type Writer struct {
	Entry   Entry
	storage Storage
	log     *os.File
	// pending are the records that [Writer.Flush] will write.
	pending []byte
	steps   int
	// flushed counts the bytes of the earlier records.
	flushed int64
	// err is the first failure to write the log, after which nothing is added to it.
	err               error
	kept, rebuildable pack
	links             int64
	// cannotLink says that the workspace is on another file system.
	cannotLink bool
}

type pack struct {
	file *os.File
	size int64
	// room is what is left of the bytes that were granted, and used what has been taken of them.
	room, used int64
	// refused is the smallest need that was refused, or zero.
	refused int64
}

// NewWriter takes over an empty log, which is nil if it could not be made.
func NewWriter(storage Storage, log *os.File, h Header) *Writer {
	return &Writer{Entry: Entry{ID: h.ID, Time: h.Time}, storage: storage, log: log, pending: AppendHeader(nil, h)}
}

// Start adds a step and returns its number. [Writer.Flush] must follow before the change is made.
func (w *Writer) Start(s *Step) (number int) {
	w.pending = AppendBefore(w.pending, s)
	w.steps++
	return w.steps - 1
}

// Update adds a step's outcome.
func (w *Writer) Update(number int, s *Step) { w.pending = AppendAfter(w.pending, number, s) }

// Flush writes what was added, and returns the first failure so far.
func (w *Writer) Flush() error {
	if w.err == nil && len(w.pending) > 0 {
		_, w.err = w.log.Write(w.pending)
	}
	w.flushed, w.pending = w.LogSize(), w.pending[:0]
	return w.err
}

// MaxLog is the size from which a log takes no more steps: several hundred thousand. It is well below
// the bound on all logs, so that one command cannot push out the others.
const MaxLog = maxLogBytes / 2

// LogSize returns the size of the log once it is flushed.
func (w *Writer) LogSize() int64 { return w.flushed + int64(len(w.pending)) }

// IsFull reports whether the log has reached [MaxLog].
func (w *Writer) IsFull() bool { return w.LogSize() >= MaxLog }

// Close ends the entry.
func (w *Writer) Close() error {
	w.pending = AppendEnd(w.pending)
	err := w.Flush()
	_, _, _ = w.log.Close(), w.kept.file.Close(), w.rebuildable.file.Close()
	return err
}

// Keep saves a file's content if there is room, and returns its version with the hash and the place.
// isUnlinking says that the file is about to lose its only name, so that it can be kept as it is.
func (w *Writer) Keep(path string, f File, v Version, isUnlinking bool) Version {
	c, p := Copy{Rebuildable: IsRebuildable(path)}, &w.kept
	if c.Rebuildable {
		p = &w.rebuildable
	}
	if v.Size == 0 || !w.reserve(p, v.Size, c.Rebuildable) {
		return f.Hash(path, v)
	}
	if isUnlinking && v.Size >= MinLinked && w.link(path, f, &v, c) {
		if c.Rebuildable {
			return v // reading it would cost more than removing it
		}
		return f.Hash(path, v)
	}
	if p.file == nil {
		var err error
		if p.file, err = w.storage.CreatePack(w.Entry, c); err != nil {
			return f.Hash(path, v)
		}
	}
	if v.Size >= MinLinked {
		const block = 4096 // a file system shares only whole blocks between files
		p.size = (p.size + block - 1) / block * block
	}
	c.In, c.At = Pack, p.size
	v, err := p.add(path, f, v)
	if err != nil {
		_ = p.file.Truncate(p.size) // give a full disk its space back
		return v
	}
	v.Copy, p.size = c, c.At+v.Size
	return v
}

// MinGrant is the least room that a writer asks for.
const MinGrant = 64 << 10

// Grant gives the writer room that was reserved for it, for content that is not rebuildable.
func (w *Writer) Grant(room int64) { w.kept.room += room }

// reserve asks for more each time, so that a command needs few round trips however many files it changes.
func (w *Writer) reserve(p *pack, size int64, rebuildable bool) bool {
	const maxGrant = 32 << 20
	if p.room < size && (p.refused == 0 || size < p.refused) {
		granted := w.storage.Reserve(w.Entry, size, max(size, min(max(p.used, MinGrant), maxGrant)), rebuildable)
		if p.room += granted; granted == 0 {
			p.refused = size
		}
		w.kept.closeIfDropped()
		w.rebuildable.closeIfDropped()
	}
	if p.room < size {
		return false
	}
	p.room, p.used = p.room-size, p.used+size
	return true
}

// closeIfDropped frees the space of a pack that was removed to make room.
func (p *pack) closeIfDropped() {
	var stat unix.Stat_t
	if p.file != nil && unix.Fstat(int(p.file.Fd()), &stat) == nil && stat.Nlink == 0 {
		_ = p.file.Close()
		p.room, p.refused = 0, 1
	}
}

func (w *Writer) link(path string, f File, v *Version, c Copy) bool {
	if w.cannotLink {
		return false
	}
	// Whoever has it open could change the earlier version.
	if hasWriters, known := f.HasWriters(); hasWriters || !known {
		return false
	}
	c.In, c.At = Linked, w.links
	if w.cannotLink = w.storage.Link(w.Entry, c, path, v.Inode) != nil; w.cannotLink {
		return false
	}
	v.Copy, w.links = c, w.links+1
	return true
}

// Links returns the number of linked files.
func (w *Writer) Links() int64 { return w.links }

// Discard drops the saved version of a file whose removal failed.
func (w *Writer) Discard(v Version) {
	if v.Copy.In == Linked {
		w.storage.Unlink(w.Entry, v.Copy)
	}
}

// add copies a file to the end of the pack, and returns its version with the hash of that copy.
func (p *pack) add(path string, f File, v Version) (Version, error) {
	buffer := buffers.Get().(*[64 << 10]byte)
	defer buffers.Put(buffer)
	if v.Size <= int64(len(buffer)) {
		n, err := f.ReadAt(buffer[:v.Size], 0)
		if err != nil && !errors.Is(err, io.EOF) {
			return v, err
		}
		v.Size, v.Hash = int64(n), HashBytes(path, buffer[:n])
		_, err = p.file.WriteAt(buffer[:n], p.size)
		return v, err
	}
	at := p.size
	copied := copyRange(f, int(p.file.Fd()), at, v.Size)
	rest, err := io.CopyBuffer(io.NewOffsetWriter(p.file, at+copied), io.NewSectionReader(f, copied, v.Size-copied), buffer[:])
	if err != nil {
		return v, err
	}
	if v.Size = copied + rest; v.isHashable(path) {
		v.Hash, err = HashOf(path, io.NewSectionReader(p.file, at, v.Size))
	}
	return v, err
}
