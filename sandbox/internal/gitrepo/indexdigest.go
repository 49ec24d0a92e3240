package gitrepo

import (
	"crypto/sha1"
	"crypto/sha256"
	"encoding/binary"
)

// IndexDigest returns a hash of what an index file stages. It leaves out what `git status`
// may rewrite: the files' times and inodes, and git's caches.
func IndexDigest(data []byte) (digest [sha256.Size]byte, ok bool) {
	// The file does not say which hash it uses.
	if digest, ok = indexDigest(data, sha1.Size); !ok {
		digest, ok = indexDigest(data, sha256.Size)
	}
	return digest, ok
}

// cacheExtensions are the parts of an index that git can work out again.
var cacheExtensions = map[string]bool{"TREE": true, "UNTR": true, "FSMN": true, "EOIE": true, "IEOT": true}

func indexDigest(data []byte, hashSize int) (digest [sha256.Size]byte, ok bool) {
	const countAt, modeAt, statSize, extendedBit = 8, 24, 40, 0x40
	if len(data) < indexHeaderSize+hashSize {
		return digest, false
	}
	sum := sha256.New()
	kept := append([]byte("index\x00"), data[countAt:indexHeaderSize]...)
	sum.Write(kept)
	rest, ok := readEntries(data[:len(data)-hashSize], hashSize, func(name string, _ indexEntry, raw []byte) {
		flagsEnd := statSize + hashSize + 2
		if raw[flagsEnd-2]&extendedBit != 0 {
			flagsEnd += 2
		}
		kept = append(append(kept[:0], raw[modeAt:modeAt+4]...), raw[statSize:flagsEnd]...)
		kept = append(append(kept, name...), 0)
		sum.Write(kept)
	})
	if !ok {
		return digest, false
	}
	for len(rest) > 0 {
		if len(rest) < 8 || int(binary.BigEndian.Uint32(rest[4:])) > len(rest)-8 {
			return digest, false
		}
		end := 8 + int(binary.BigEndian.Uint32(rest[4:]))
		if !cacheExtensions[string(rest[:4])] {
			sum.Write(rest[:end])
		}
		rest = rest[end:]
	}
	sum.Sum(digest[:0])
	return digest, true
}
