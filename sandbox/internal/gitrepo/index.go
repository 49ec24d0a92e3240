package gitrepo

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
)

// The index is parsed here, because `git ls-files` would run the core.fsmonitor
// of a repository that the sandbox can write, and go-git rejects split, sparse
// and SHA-256 indexes. See gitformat-index(5).

const (
	// MaxIndex is the size of the largest index that is read.
	MaxIndex        = 256 << 20
	indexHeaderSize = 12
)

var errBadIndex = errors.New("not a valid git index")

// indexEntry is what git knows of a tracked path.
type indexEntry struct {
	changedSeconds, changedNanos, inode uint32
	submodule                           bool
	hash                                []byte
}

// index maps paths, relative to the work tree, to their entries.
type index map[string]indexEntry

// readIndex reads a git directory's index. A missing one is empty.
func readIndex(gitDir string) (index, error) {
	names, _ := fs.Glob(os.DirFS(gitDir), "sharedindex.*")
	all := index{}
	for _, name := range append(names, "index") {
		data, err := paths.ReadRegular(os.OpenFile, filepath.Join(gitDir, name), MaxIndex)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		// The file does not say which hash it uses.
		if err == nil && !all.add(data, sha1.Size) && !all.add(data, sha256.Size) {
			err = errBadIndex
		}
		if err != nil {
			return nil, fmt.Errorf("read %s: %w", filepath.Join(gitDir, name), err)
		}
	}
	return all, nil
}

// add adds the entries of an index file, or none if it is not valid.
func (x index) add(data []byte, hashSize int) bool {
	var names []string
	var entries []indexEntry
	_, ok := readEntries(data, hashSize, func(name string, entry indexEntry, _ []byte) {
		names, entries = append(names, name), append(entries, entry)
	})
	if !ok {
		return false
	}
	for i, name := range names {
		if filepath.IsLocal(name) { // a split index has entries with no name
			x[filepath.Clean(name)] = entries[i]
		}
	}
	return true
}

// readEntries visits each entry of an index file, with its bytes, and returns what follows the last.
func readEntries(data []byte, hashSize int, visit func(name string, entry indexEntry, raw []byte)) (rest []byte, ok bool) {
	if len(data) < indexHeaderSize || string(data[:4]) != "DIRC" {
		return nil, false
	}
	r := indexReader{data: data[indexHeaderSize:], version: binary.BigEndian.Uint32(data[4:]), hashSize: hashSize}
	for total, count := 0, binary.BigEndian.Uint32(data[8:]); count > 0; count-- {
		raw := r.data
		entry, ok := r.next()
		// Compressed names could otherwise take any amount of memory.
		if total += len(r.name); !ok || total > MaxIndex {
			return nil, false
		}
		visit(r.name, entry, raw[:len(raw)-len(r.data)])
	}
	return r.data, true
}

type indexReader struct {
	data     []byte
	version  uint32
	hashSize int
	// name is that of the last entry read.
	name string
}

func (r *indexReader) next() (entry indexEntry, ok bool) {
	const statSize, extendedFlag, lengthMask, gitlinkMode = 40, 0x4000, 0xfff, 0o160000
	at := statSize + r.hashSize + 2
	if len(r.data) <= at+1 {
		return entry, false
	}
	field := func(i int) uint32 { return binary.BigEndian.Uint32(r.data[4*i:]) }
	entry = indexEntry{field(0), field(1), field(5), field(6) == gitlinkMode, slices.Clone(r.data[statSize : at-2])}
	flags := binary.BigEndian.Uint16(r.data[at-2:])
	if flags&extendedFlag != 0 {
		at += 2
	}
	kept := 0
	if r.version == 4 {
		dropped, size := offsetVarint(r.data[at:])
		kept, at = len(r.name)-dropped, at+size
	}
	rest, _, terminated := bytes.Cut(r.data[at:], []byte{0})
	end := at + len(rest) + 1
	if r.version < 4 {
		end = (end + 7) &^ 7
	}
	if !terminated || kept < 0 || end > len(r.data) || min(kept+len(rest), lengthMask) != int(flags&lengthMask) {
		return entry, false
	}
	r.name, r.data = r.name[:kept]+string(rest), r.data[end:]
	return entry, true
}

// offsetVarint decodes git's variable-length number, of at most three bytes.
func offsetVarint(data []byte) (value, size int) {
	value = -1
	for _, b := range data[:min(len(data), 3)] {
		value, size = (value+1)<<7|int(b&0x7f), size+1
		if b&0x80 == 0 {
			break
		}
	}
	return max(value, 0), size
}

// hasStatOf reports whether git recorded this very file. No process can choose a file's change time.
func (e indexEntry) hasStatOf(path string) bool {
	var stat unix.Stat_t
	return unix.Lstat(path, &stat) == nil && e.inode == uint32(stat.Ino) &&
		e.changedSeconds == uint32(stat.Ctim.Sec) && e.changedNanos == uint32(stat.Ctim.Nsec)
}

// hasContentOf reports whether the entry's blob is the file's content.
func (e indexEntry) hasContentOf(path string) bool {
	file, err := paths.OpenRegular(os.OpenFile, path, os.O_RDONLY|unix.O_NOFOLLOW)
	if err != nil {
		return false
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return false
	}
	sum := sha1.New()
	if len(e.hash) == sha256.Size {
		sum = sha256.New()
	}
	fmt.Fprintf(sum, "blob %d\x00", info.Size())
	_, err = io.Copy(sum, file)
	return err == nil && bytes.Equal(sum.Sum(nil), e.hash)
}
