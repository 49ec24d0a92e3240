package tracking

import (
	"bytes"
	"encoding/json"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

// Retention says which finished commands to keep. The oldest go first, and a
// zero field sets no limit.
//
// A command lives by the Retention of the process that submitted it, whichever
// process prunes, and counts only against commands that have the same one.
type Retention struct {
	Age   time.Duration `json:"age,omitzero"`
	Count int           `json:"count,omitzero"`
	// Bytes is the disk space of their records and outputs together.
	Bytes int64 `json:"bytes,omitzero"`
}

// heading is the first line of a record's file. It stands alone so that pruning
// need not read the rest.
type heading struct {
	Retention *Retention `json:"retention"`
}

// maxHeading is in bytes.
const maxHeading = 128

// begin makes the first contents of a record's file.
func (r Retention) begin(rec *record) []byte {
	line, _ := json.Marshal(heading{&r}) // every field can be marshalled
	return append(line, rec.encode()...)
}

// pruner enforces retentions in the background. A pass looks at every record, so
// one is run only after new commands have used a tenth of one of our own limits.
type pruner struct {
	store  store
	limits Retention

	mu       sync.Mutex
	running  bool
	lastPass time.Time
	commands int
	bytes    int64
}

// due counts a finished command, and reports whether the caller should run a pass.
func (p *pruner) due(size int64) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.commands++
	p.bytes += size
	overCount := p.limits.Count > 0 && p.commands > p.limits.Count/10
	overBytes := p.limits.Bytes > 0 && p.bytes > p.limits.Bytes/10
	overAge := p.limits.Age > 0 && time.Since(p.lastPass) > p.limits.Age/10
	if p.running || !overCount && !overBytes && !overAge && !p.lastPass.IsZero() {
		return false
	}
	p.running, p.lastPass, p.commands, p.bytes = true, time.Now(), 0, 0
	return true
}

// stored is one command's files.
type stored struct {
	id      ID
	changed time.Time
	bytes   int64
}

// pass prunes everything over its limits but the command that just finished,
// whose result has yet to be read. It reports whether anything went.
func (p *pruner) pass(spare ID) bool {
	peers := map[Retention][]stored{}
	for _, c := range p.survey() {
		limits := p.retentionOf(c.id)
		peers[limits] = append(peers[limits], c)
	}
	gone := map[ID]bool{}
	for limits, commands := range peers {
		p.enforce(limits, commands, spare, gone)
	}
	if len(gone) > 0 {
		p.compactIndex(gone)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.running = false
	return len(gone) > 0
}

// enforce removes commands from the front until the rest are within limits, and adds them to gone.
func (p *pruner) enforce(limits Retention, commands []stored, spare ID, gone map[ID]bool) {
	count, total := len(commands), int64(0)
	for _, c := range commands {
		total += c.bytes
	}
	for _, c := range commands {
		expired := limits.Age > 0 && time.Since(c.changed) > limits.Age
		crowded := limits.Count > 0 && count > limits.Count || limits.Bytes > 0 && total > limits.Bytes
		if !expired && !crowded {
			return
		}
		if c.id != spare && p.remove(c.id, expired) {
			gone[c.id] = true
			count, total = count-1, total-c.bytes
		}
	}
}

// survey lists the commands, least recently changed first.
func (p *pruner) survey() (all []stored) {
	entries, _ := os.ReadDir(p.store.dir)
	for _, entry := range entries {
		info, err := entry.Info()
		if err != nil {
			continue
		}
		// ReadDir sorts by name, so an output comes straight after its record.
		if id, ok := strings.CutSuffix(entry.Name(), recordSuffix); ok {
			all = append(all, stored{ID(id), info.ModTime(), diskUse(info)})
		} else if last := len(all) - 1; last >= 0 && entry.Name() == string(all[last].id)+outputSuffix {
			all[last].bytes += diskUse(info)
		}
	}
	slices.SortFunc(all, func(a, b stored) int { return a.changed.Compare(b.changed) })
	return all
}

// retentionOf reads a record's heading. One that has none, as after a crash, gets our limits.
func (p *pruner) retentionOf(id ID) Retention {
	file, err := openFile(p.store.recordPath(id), os.O_RDONLY)
	if err != nil {
		return Retention{} // it may be another's, so keep it
	}
	defer file.Close()
	start := make([]byte, maxHeading)
	n, _ := file.Read(start)
	line, _, _ := bytes.Cut(start[:n], []byte("\n"))
	var h heading
	if json.Unmarshal(line, &h) != nil || h.Retention == nil {
		return p.limits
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

// remove deletes a finished command, or an expired one that nobody drives.
func (p *pruner) remove(id ID, expired bool) bool {
	file, err := openFile(p.store.recordPath(id), os.O_RDONLY)
	if err != nil {
		return false
	}
	defer file.Close()
	rec, err := p.store.load(id)
	if rec.Version > recordVersion {
		return false
	}
	finished := err == nil && (rec.Status.Final() || rec.Untracked)
	if !finished && (!expired || !tryLock(file)) {
		return false
	}
	_ = os.Remove(p.store.outputPath(id))
	return os.Remove(file.Name()) == nil
}

func (p *pruner) compactIndex(gone map[ID]bool) {
	file, err := openLocked(p.store.indexPath(), os.O_RDWR)
	if err != nil {
		return
	}
	defer file.Close()
	var lines []byte
	for _, id := range slices.Backward(slices.Collect(p.store.newestFirst())) {
		if !gone[id] {
			lines = append(lines, indexLine(id)...)
		}
	}
	if _, err := file.WriteAt(lines, 0); err == nil {
		_ = file.Truncate(int64(len(lines)))
	}
}
