package journal

import (
	"encoding/binary"
	"errors"
	"io"
	"os"
)

// Written is the content that an entry left in some files, so that its diff can be shown once the
// user has edited them. Each has its hash, its size in four bytes, and its bytes.
type Written []byte

const writtenHeaderSize = len(Hash{}) + 4

// The bounds on [Written]. A person reads no longer diff.
const (
	maxWrittenFiles = 256
	maxWrittenFile  = 1 << 20
	maxWrittenBytes = 4 << 20
)

// ReadWritten returns those of an entry's files that a diff shows, and that are still as it left them.
func (j Journal) ReadWritten(record Record) (written Written) {
	contents, grouper, files := j.Contents(), NewGrouper(j.Tree), 0
	for _, c := range Changes(record) {
		v := c.After()
		fits := v.Size <= maxWrittenFile && int64(len(written))+v.Size <= maxWrittenBytes
		if !v.IsHashed() || v.Size == 0 || !fits || grouper.Group(c.Path, false) != "" {
			continue
		}
		if files++; files > maxWrittenFiles {
			break
		}
		file, err := contents.openCurrent(c.Path)
		if err != nil {
			continue
		}
		data := make([]byte, v.Size)
		_, err = io.ReadFull(file, data)
		if errors.Join(err, file.Close()) == nil && HashBytes(c.Path, data) == v.Hash {
			written = binary.LittleEndian.AppendUint32(append(written, v.Hash[:]...), uint32(v.Size))
			written = append(written, data...)
		}
	}
	return written
}

// KeepWritten adds them to their entry if there is room. It drops nothing for them.
func (s *Store) KeepWritten(e Entry, written Written) {
	size := int64(len(written))
	if size == 0 || size > s.Max {
		return
	}
	if size > s.free {
		s.makeRoom(e, 0, false) // counts the room again
	}
	if size <= s.free {
		s.free -= size
		_ = os.WriteFile(s.inStore(e).file(writtenSuffix), written, 0o600) // a file that is cut short is not kept
	}
}

// openWritten opens a version among the entry's [Written] files.
func (e Entry) openWritten(v Version) (io.ReadCloser, error) {
	file, err := os.Open(e.file(writtenSuffix))
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	var header [writtenHeaderSize]byte
	for at := int64(0); err == nil; {
		_, err = file.ReadAt(header[:], at)
		start, size := at+int64(len(header)), int64(binary.LittleEndian.Uint32(header[len(v.Hash):]))
		if at = start + size; err == nil && Hash(header[:len(v.Hash)]) == v.Hash && at <= info.Size() {
			return section{io.NewSectionReader(file, start, size), file}, nil
		}
	}
	return nil, errors.Join(ErrNotKept, file.Close())
}
