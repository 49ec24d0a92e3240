package tracking

import (
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

// Retention says which finished commands to keep. The oldest go first, and a
// zero field sets no limit.
type Retention struct {
	Age   time.Duration
	Count int
	// Bytes is the disk space of all records and outputs together.
	Bytes int64
}

// pruner enforces a Retention in the background. A pass looks at every record,
// so one is run only after a tenth of a limit's worth of new commands.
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
func (p *pruner) due(bytes int64) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.commands++
	p.bytes += bytes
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

// pass prunes everything over the limits but the command that just finished,
// whose result has yet to be read. It reports whether anything went.
func (p *pruner) pass(spare ID) bool {
	all, total := p.survey()
	count := len(all)
	gone := map[ID]bool{}
	for _, c := range all {
		expired := p.limits.Age > 0 && time.Since(c.changed) > p.limits.Age
		crowded := p.limits.Count > 0 && count > p.limits.Count || p.limits.Bytes > 0 && total > p.limits.Bytes
		if !expired && !crowded {
			break
		}
		if c.id != spare && p.remove(c.id, expired) {
			gone[c.id] = true
			count, total = count-1, total-c.bytes
		}
	}
	if len(gone) > 0 {
		p.compactIndex(gone)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.running = false
	return len(gone) > 0
}

// survey lists the commands, least recently changed first.
func (p *pruner) survey() (all []stored, total int64) {
	entries, _ := os.ReadDir(p.store.dir)
	for _, entry := range entries {
		info, err := entry.Info()
		if err != nil {
			continue
		}
		bytes := diskUse(info)
		total += bytes
		// ReadDir sorts by name, so an output comes straight after its record.
		if id, ok := strings.CutSuffix(entry.Name(), recordSuffix); ok {
			all = append(all, stored{ID(id), info.ModTime(), bytes})
		} else if last := len(all) - 1; last >= 0 && entry.Name() == string(all[last].id)+outputSuffix {
			all[last].bytes += bytes
		}
	}
	slices.SortFunc(all, func(a, b stored) int { return a.changed.Compare(b.changed) })
	return all, total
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
