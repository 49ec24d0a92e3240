package journal

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"iter"
	"path/filepath"
	"slices"
	"time"
)

// A log is a line of JSON with the [Header], and then records: each has its length, a kind and
// fields. Records are binary because one is written for each trapped call, and paths need not
// be UTF-8. A record that a crash cut short is ignored.

// formatVersion is the version of a log.
const formatVersion = 1

const (
	// beforeRecord starts a step. It is written before the change is made.
	beforeRecord = 'b'
	// afterRecord completes the step with a given number. A later one replaces it.
	afterRecord = 'a'
	endRecord   = 'e'
)

// Header is what is known of an entry when it begins.
type Header struct {
	Version int `json:"version"`
	// ID is the command's, or one made for an entry of another origin.
	ID     string    `json:"id"`
	Origin Origin    `json:"origin"`
	Time   time.Time `json:"time"`
	// Sandbox made the changes. Client asked for an undo.
	Sandbox string `json:"sandbox,omitempty"`
	Client  string `json:"client,omitempty"`
	// GitDirs are the git directories outside the workspace. Paths in them are absolute.
	GitDirs []string `json:"git_dirs,omitempty"`
	// Undoes has the ids of the entries that an [Undo] took back whole.
	Undoes []string `json:"undoes,omitempty"`
}

// AppendHeader encodes the start of a log.
func AppendHeader(log []byte, h Header) []byte {
	h.Version = formatVersion
	line, _ := json.Marshal(h) // strings and a time always encode
	return append(append(log, line...), '\n')
}

func parseHeader(line []byte) (h Header, err error) {
	if err := json.Unmarshal(line, &h); err != nil {
		return h, err
	}
	if h.Version != formatVersion {
		return h, fmt.Errorf("it has version %d, which a later release of tmux-mcp wrote", h.Version)
	}
	return h, nil
}

// AppendBefore encodes the start of a step. Steps are numbered from zero, in the order of these records.
func AppendBefore(log []byte, s *Step) []byte {
	return appendRecord(log, beforeRecord, func(c *codec) { c.before(s) })
}

// AppendAfter encodes the outcome of a step.
func AppendAfter(log []byte, number int, s *Step) []byte {
	return appendRecord(log, afterRecord, func(c *codec) {
		integer(c, &number)
		c.after(s)
	})
}

// AppendEnd encodes that the entry gets no more steps.
func AppendEnd(log []byte) []byte { return appendRecord(log, endRecord, func(*codec) {}) }

func appendRecord(log []byte, kind byte, fields func(*codec)) []byte {
	c := codec{data: append(log, 0, 0, 0, 0, kind)}
	fields(&c)
	binary.LittleEndian.PutUint32(c.data[len(log):], uint32(len(c.data)-len(log)-4))
	return c.data
}

func parseLog(log []byte) (r Record, err error) {
	line, rest, _ := bytes.Cut(log, []byte{'\n'})
	if r.Header, err = parseHeader(line); err != nil {
		return r, err
	}
	steps := 0
	for kind := range records(rest) {
		if kind == beforeRecord {
			steps++
		}
	}
	r.Steps = slices.Grow(r.Steps, min(steps, len(rest)/minStepSize))
	for kind, fields := range records(rest) {
		if !r.parse(kind, &codec{data: fields, decoding: true}) {
			break
		}
	}
	return r, nil
}

// minStepSize is less than the size of a real [beforeRecord].
const minStepSize = 16

// records yields the kind and the fields of each whole record.
func records(log []byte) iter.Seq2[byte, []byte] {
	return func(yield func(byte, []byte) bool) {
		for rest := log; len(rest) > 4; {
			size := int(binary.LittleEndian.Uint32(rest))
			if size == 0 || size > len(rest)-4 || !yield(rest[4], rest[5:4+size]) {
				return
			}
			rest = rest[4+size:]
		}
	}
}

func (r *Record) parse(kind byte, c *codec) (ok bool) {
	var s Step
	switch kind {
	case beforeRecord:
		c.before(&s)
		if c.failed || !isPath(s.Path) {
			return false
		}
		r.Steps = append(r.Steps, s)
	case afterRecord:
		var number int
		if integer(c, &number); number < 0 || number >= len(r.Steps) {
			return false
		}
		s = r.Steps[number]
		if c.after(&s); c.failed {
			return false
		}
		r.Steps[number] = s
	case endRecord: // it has no fields
	default:
		return false
	}
	return true
}

func isPath(path string) bool {
	return filepath.Clean(path) == path && (filepath.IsLocal(path) || filepath.IsAbs(path))
}

// codec encodes or decodes, so that each record's fields are listed once.
type codec struct {
	data             []byte
	decoding, failed bool
}

func (c *codec) before(s *Step) {
	c.text(&s.Path)
	integer(c, &s.Time)
	c.flag(&s.Guarded)
	c.version(&s.Before)
}

func (c *codec) after(s *Step) {
	c.flag(&s.Settled)
	c.flag(&s.Shared)
	c.flag(&s.Rewritten)
	c.version(&s.After)
}

func (c *codec) version(v *Version) {
	if integer(c, &v.Mode); v.Mode == 0 {
		if c.decoding {
			*v = Version{}
		}
		return
	}
	integer(c, &v.Size)
	integer(c, &v.ModTime)
	integer(c, &v.Inode)
	integer(c, &v.UID)
	integer(c, &v.GID)
	c.text(&v.Target)
	c.hash(&v.Hash)
	integer(c, &v.Copy.In)
	integer(c, &v.Copy.At)
	c.flag(&v.Copy.Rebuildable)
	c.text(&v.Copy.Path)
}

func integer[T ~int | ~int64 | ~uint8 | ~uint32 | ~uint64](c *codec, n *T) {
	if !c.decoding {
		c.data = binary.AppendUvarint(c.data, uint64(*n))
		return
	}
	value, size := binary.Uvarint(c.data)
	*n, c.data, c.failed = T(value), c.data[max(size, 0):], c.failed || size <= 0
}

func (c *codec) flag(b *bool) {
	n := 0
	if *b {
		n = 1
	}
	integer(c, &n)
	*b = n != 0
}

func (c *codec) text(s *string) {
	if decoded := c.bytes([]byte(*s)); c.decoding {
		*s = string(decoded)
	}
}

func (c *codec) hash(h *Hash) { copy(h[:], c.bytes(h[:])) }

// bytes encodes a field, or returns the decoded one.
func (c *codec) bytes(field []byte) (decoded []byte) {
	size := len(field)
	switch integer(c, &size); {
	case !c.decoding:
		c.data = append(c.data, field...)
	case size < 0 || size > len(c.data):
		c.failed = true
	default:
		decoded, c.data = c.data[:size], c.data[size:]
	}
	return decoded
}
