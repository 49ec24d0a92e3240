package store

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/tmux-mcp/tmux-mcp/tracking/internal/lease"
)

// Retention says which finished commands to keep. The oldest go first, and a
// zero field sets no limit.
//
// A command is kept by the Retention of the process that submitted it, whichever
// process prunes, and counts only against commands that have the same one.
type Retention struct {
	Age   time.Duration `json:"age,omitzero"`
	Count int           `json:"count,omitzero"`
	// Bytes is the disk space of their records and outputs together.
	Bytes int64 `json:"bytes,omitzero"`
}

// header is the first line of a record's file. It is a line of its own so that
// pruning need not read the rest.
type header struct {
	Retention *Retention `json:"retention"`
}

const maxHeaderBytes = 128

func (r Retention) encode() []byte {
	line, _ := json.Marshal(header{&r}) // every field can be marshalled
	return line
}

// PruneDue counts a finished command with outputBytes of output, and reports whether the
// caller should now call [Store.Prune].
//
// Pruning looks at every record, so it is due only once the commands of all
// processes together have used a tenth of a limit. The count is the size of a file,
// which each command extends by its share. The file starts with the time of the last pass.
func (s *Store) PruneDue(outputBytes int64) bool {
	const full, clockFormat = 64 << 10, time.RFC3339
	r, share := s.retention, 0.0
	if r.Count > 0 {
		share = 10 / float64(r.Count)
	}
	if r.Bytes > 0 {
		share = max(share, 10*float64(outputBytes+diskBlock)/float64(r.Bytes))
	}
	file, err := openFile(filepath.Join(s.dir, "usage"), os.O_RDWR|os.O_APPEND|os.O_CREATE)
	if err != nil {
		return true // the disk may be full
	}
	defer file.Close()
	now := time.Now().UTC()
	clock := make([]byte, len(now.Format(clockFormat)))
	_, _ = file.ReadAt(clock, 0)
	lastPass, clockErr := time.Parse(clockFormat, string(clock))
	_, err = file.Write(make([]byte, int(math.Ceil(min(share, 1)*full))))
	size, _ := file.Seek(0, io.SeekEnd)
	aged := r.Age > 0 && now.Sub(lastPass).Abs() > r.Age/10
	if err == nil && clockErr == nil && size < full && !aged {
		return false
	}
	_ = file.Truncate(0)
	_, _ = file.WriteString(now.Format(clockFormat))
	return true
}

// stored is one command's files.
type stored struct {
	id      ID
	changed time.Time
	bytes   int64
	// outputs holds the output's file, and any copy that a killed driver left.
	outputs []string
}

// Prune removes whatever is over its limits, except one command, whose result has
// yet to be read. It reports whether it removed any.
func (s *Store) Prune(except ID) bool {
	groups := map[Retention][]stored{}
	for _, c := range s.list() {
		limits := s.retentionOf(c.id)
		groups[limits] = append(groups[limits], c)
	}
	gone := map[ID]bool{}
	for limits, commands := range groups {
		count, total := len(commands), int64(0)
		for _, c := range commands {
			total += c.bytes
		}
		for _, c := range commands {
			expired := limits.Age > 0 && time.Since(c.changed) > limits.Age
			tooMany := limits.Count > 0 && count > limits.Count
			tooLarge := limits.Bytes > 0 && total > limits.Bytes
			if !expired && !tooMany && !tooLarge {
				break
			}
			if c.id != except && s.remove(c, expired) {
				gone[c.id] = true
				count, total = count-1, total-c.bytes
			}
		}
	}
	if len(gone) > 0 {
		s.index.Erase(func(id ID) bool { return gone[id] })
	}
	return len(gone) > 0
}

// list returns the commands, least recently changed first.
func (s *Store) list() (all []stored) {
	entries, _ := os.ReadDir(s.dir)
	for _, entry := range entries {
		info, err := entry.Info()
		if err != nil {
			continue
		}
		// ReadDir sorts by name, so an output comes straight after its record.
		last := len(all) - 1
		if id, ok := strings.CutSuffix(entry.Name(), recordSuffix); ok {
			all = append(all, stored{id: ID(id), changed: info.ModTime(), bytes: diskUse(info)})
		} else if last >= 0 && strings.HasPrefix(entry.Name(), string(all[last].id)+outputSuffix) {
			all[last].bytes += diskUse(info)
			all[last].outputs = append(all[last].outputs, entry.Name())
		}
	}
	slices.SortFunc(all, func(a, b stored) int { return a.changed.Compare(b.changed) })
	return all
}

// retentionOf reads a record's header. One that has none, as after a crash, gets our limits.
func (s *Store) retentionOf(id ID) Retention {
	file, err := openFile(s.recordPath(id), os.O_RDONLY)
	if err != nil {
		return Retention{} // its limits are unknown, so keep it
	}
	defer file.Close()
	start := make([]byte, maxHeaderBytes)
	n, _ := file.Read(start)
	line, _, _ := bytes.Cut(start[:n], []byte("\n"))
	var h header
	if json.Unmarshal(line, &h) != nil || h.Retention == nil {
		return s.retention
	}
	return *h.Retention
}

// diskUse leaves out the hole in an output whose middle was dropped.
func diskUse(info os.FileInfo) int64 {
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		return stat.Blocks * 512
	}
	return info.Size()
}

// remove deletes a finished command, or an expired one that has no driver.
func (s *Store) remove(c stored, expired bool) bool {
	rec, err := s.Load(c.id)
	finished := rec.Status.Final() || rec.Untracked
	abandoned := !finished && expired && lease.Check(s.recordPath(c.id)) == lease.Free
	removable := finished || abandoned
	if !removable || errors.Is(err, errNewerRelease) {
		return false
	}
	// The command may have printed since it was listed.
	for _, name := range append(c.outputs, string(c.id)+outputSuffix) {
		_ = os.Remove(filepath.Join(s.dir, name))
	}
	return os.Remove(s.recordPath(c.id)) == nil
}
