package tracking

import (
	"context"
	"os"
	"sync"
)

// job is a command that this process follows. It drives the command once it
// holds the lock on the record; until then another process does.
type job struct {
	id     ID
	pane   *pane
	ctx    context.Context
	cancel context.CancelFunc
	// settled closes once the record reflects all that was known at the start.
	settled chan struct{}
	settle  func()

	mu      sync.Mutex
	rec     record
	file    *os.File
	applied int64
	driving bool
	unsaved bool
	changed chan struct{}
	// stored is how much of the spool is in the output file.
	stored int64
	// reported is the last prompt that ended a wait early.
	reported promptID
}

func newJob(ctx context.Context, rec record, p *pane) *job {
	j := &job{id: rec.ID, pane: p, rec: rec, settled: make(chan struct{}), changed: make(chan struct{})}
	j.ctx, j.cancel = context.WithCancel(ctx)
	j.settle = sync.OnceFunc(func() { close(j.settled) })
	return j
}

// current returns the record, and a channel that closes when this process
// next changes it.
func (j *job) current() (record, <-chan struct{}) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if !j.driving || j.rec.Status == Queued {
		j.reloadLocked()
	}
	return j.rec, j.changed
}

// reload returns the record with what other processes appended, such as a
// request to cancel.
func (j *job) reload() record {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.reloadLocked()
	return j.rec
}

func (j *job) reloadLocked() {
	if j.file == nil || j.unsaved {
		return
	}
	info, err := j.file.Stat()
	if err != nil || info.Size() <= j.applied {
		return
	}
	// Our own lines may be interleaved with theirs, so take them all again.
	lines := make([]byte, info.Size())
	if _, err := j.file.ReadAt(lines, 0); err == nil {
		j.rec.apply(lines)
		j.applied = info.Size()
	}
}

// update appends a change to the record. It holds in this process even if it
// could not be written.
func (j *job) update(change record) (record, error) {
	line := change.encode()
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.rec.Status.Final() || j.file == nil {
		return j.rec, nil
	}
	n, err := j.file.Write(line)
	j.applied += int64(n)
	j.unsaved = j.unsaved || err != nil
	j.rec.apply(line)
	return j.rec, err
}

// announce wakes whoever waits for a change.
func (j *job) announce() {
	j.mu.Lock()
	defer j.mu.Unlock()
	close(j.changed)
	j.changed = make(chan struct{})
}

func (j *job) isDriving() bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.driving
}

func (j *job) noteStored(offset int64) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.stored = offset
}

// hasStored reports whether the output file has the spool up to offset. Another
// process's driver is taken to have kept up.
func (j *job) hasStored(offset int64) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return !j.driving || j.stored >= offset
}

// firstSight reports whether prompt has yet to end a wait early.
func (j *job) firstSight(prompt promptID, remember bool) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	first := j.reported != prompt
	if remember {
		j.reported = prompt
	}
	return first
}

// release unlocks the record.
func (j *job) release() {
	j.mu.Lock()
	j.reloadLocked()
	_ = j.file.Close()
	j.file = nil
	j.mu.Unlock()
	j.cancel()
	j.settle()
	j.announce()
}
