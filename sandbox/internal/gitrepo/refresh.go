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
	const headerSize, modeAt, statSize, extendedBit = 12, 24, 40, 0x40
	if len(data) < headerSize+hashSize || string(data[:4]) != "DIRC" {
		return digest, false
	}
	r := indexReader{data: data[headerSize : len(data)-hashSize], version: binary.BigEndian.Uint32(data[4:]), hashSize: hashSize}
	sum := sha256.New()
	kept := append([]byte("index\x00"), data[8:headerSize]...)
	for total, count := 0, binary.BigEndian.Uint32(data[8:]); count > 0; count-- {
		raw := r.data
		if _, ok := r.next(); !ok || total > maxIndex {
			return digest, false
		}
		total += len(r.name)
		flagsEnd := statSize + hashSize + 2
		if raw[flagsEnd-2]&extendedBit != 0 {
			flagsEnd += 2
		}
		sum.Write(kept)
		kept = append(append(kept[:0], raw[modeAt:modeAt+4]...), raw[statSize:flagsEnd]...)
		kept = append(append(kept, r.name...), 0)
	}
	sum.Write(kept)
	for rest := r.data; len(rest) > 0; {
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
