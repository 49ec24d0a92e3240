package tracking

import (
	"bytes"
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
	"github.com/tmux-mcp/tmux-mcp/tracking/internal/shell"
	"github.com/tmux-mcp/tmux-mcp/tracking/internal/spool"
)

// After floodBytes of continuous output, reads of the spool are batched with growing pauses:
// waking for each write would take CPU time from tmux.
const (
	floodBytes    = 128 << 10
	minFloodPause = 4 * time.Millisecond
	maxFloodPause = 32 * time.Millisecond
)

// pane reads the markers in one spool. It has no goroutine: whoever takes a
// snapshot reads what is new, on behalf of all.
type pane struct {
	server *Server
	dir    *spool.Dir
	spool  *spool.Spool
	key    spool.Key
	id     tmuxsvc.PaneID
	// firstSeen is when this process began to follow the pane.
	firstSeen time.Time
	// readers counts those who need the spool kept whole.
	readers atomic.Int32
	// confirming is set while [pane.verify] makes sure that the pane has ended.
	confirming atomic.Bool
	probes     probes

	mu      sync.Mutex
	markers *shell.State
	progress
	// partial follows what has been scanned, and may be the start of a marker.
	partial []byte
	// burst is the length of the latest unbroken output.
	burst int64
	typed typedInput

	// info is what tmux said of the pane at checkedAt.
	info       tmuxsvc.Pane
	checkedAt  time.Time
	lastSample sample
	// lastQueued is the last command that this process queued.
	lastQueued ID
}

// progress is how far a spool has been read.
type progress struct {
	scanned int64
	// oldest is where reading resumed after the ring had dropped unread bytes.
	oldest int64
	// printed is the end of the last byte that was not a sync marker, which was read at printedAt.
	printed   int64
	printedAt time.Time
	// synced is the number of the last sync marker.
	synced int64
}

func newPane(s *Server, dir *spool.Dir, key spool.Key, id tmuxsvc.PaneID) (*pane, error) {
	sp, err := dir.Spool(key)
	return &pane{server: s, dir: dir, spool: sp, key: key, id: id, firstSeen: time.Now(), markers: shell.NewState()}, err
}

// snapshot is a pane's state at one moment.
type snapshot struct {
	shell.Summary
	progress
	shell shell.Shell
	// span is that of the command that the snapshot was taken for.
	span  shell.Span
	typed typedInput
	// starting says that a shell with hooks is on its way.
	starting bool
	// err says why the spool has ended, if it has no closing marker.
	err error
	// changed closes when there may be more to see.
	changed <-chan struct{}
}

func (v *snapshot) ended() bool { return v.Closed || v.err != nil }

// quietFor is the time since the last output or input.
func (v *snapshot) quietFor() time.Duration {
	return min(time.Since(v.printedAt), time.Since(v.typed.at))
}

// snapshot reads what is new in the spool and returns the state, with a command's span.
func (p *pane) snapshot(id ID) snapshot {
	p.mu.Lock()
	defer p.mu.Unlock()
	var pause time.Duration
	if p.burst > floodBytes && p.inBurst() {
		pause = p.floodPause()
	}
	changed := p.spool.Changed(pause)
	if p.scanned == 0 && len(p.partial) == 0 && !p.markers.HasPins() {
		p.skipHistory()
	}
	if _, err := p.spool.Read(p.scanned+int64(len(p.partial)), spool.ToEnd, p.scan); err != nil && p.spool.Err() == nil {
		p.spool.SetErr(fmt.Errorf("the pane's output cannot be read: %w", err))
	}
	v := snapshot{
		Summary: p.markers.Summary, progress: p.progress, shell: p.markers.Shell(), span: p.markers.Span(string(id)),
		typed: p.typed, err: p.spool.Err(), changed: changed,
	}
	firstShellDue := p.key.Launched() && !p.markers.HadShell() && p.oldest == 0 && v.GapAt == 0
	shellDue := firstShellDue || v.Restarting
	v.starting = shellDue && !v.shell.Hooked()
	return v
}

// skipHistory starts reading near the spool's end if nothing before matters, so that
// a pane which has run many commands is as quick to open as a new one.
func (p *pane) skipHistory() {
	const smallest, largest = 128 << 10, 2 << 20
	end := p.spool.End()
	for size := int64(smallest); size <= min(largest, end/2); size *= 4 {
		var tail []byte
		_, err := p.spool.Read(end-size, end, func(data []byte, _ int64) { tail = append(tail, data...) })
		if err != nil || int64(len(tail)) != size {
			return
		}
		if at, ok := shell.ResumePoint(tail, string(p.key), end-size); ok {
			p.scanned = at
			return
		}
	}
}

// scan applies the markers in the next piece of the spool.
func (p *pane) scan(data []byte, skipped int64) {
	if skipped > 0 {
		p.scanned += int64(len(p.partial)) + skipped
		p.oldest = p.scanned
	} else if len(p.partial) > 0 {
		data = append(p.partial, data...)
	}
	printed, afterSync, prompted := p.printed, p.scanned, false
	n := shell.Scan(data, string(p.key), p.scanned, func(m shell.Marker) {
		if m.Kind == shell.MarkSync {
			if m.Start > afterSync {
				printed = m.Start
			}
			p.synced, afterSync = m.N, m.End
			return
		}
		p.markers.Apply(m)
		prompted = prompted || m.Kind == shell.MarkPrompt || m.Kind == shell.MarkIdle
		if p.typed.start == 0 && p.markers.LastStart > p.typed.offset {
			p.typed.start = p.markers.LastStart
		}
	})
	p.partial = bytes.Clone(data[n:])
	p.scanned += int64(n)
	if p.scanned > afterSync {
		printed = p.scanned
	}
	if printed != p.printed {
		if !p.inBurst() {
			p.burst = 0
		}
		p.burst += int64(n)
		p.printed, p.printedAt = printed, time.Now()
	}
	if prompted {
		p.burst = 0
	}
}

func (p *pane) floodPause() time.Duration {
	return min(minFloodPause*time.Duration(1+p.burst>>20), maxFloodPause)
}

func (p *pane) inBurst() bool { return time.Since(p.printedAt) < 2*p.floodPause() }

// await waits until done accepts a snapshot, for at most timeout, and returns the last one.
func (p *pane) await(ctx context.Context, timeout time.Duration, done func(*snapshot) bool) (v snapshot, met bool) {
	deadline := time.Now().Add(timeout)
	_ = waitFor(ctx, func(next *wakeup) bool { // met says enough
		v = p.snapshot("")
		met, next.output, next.at = done(&v), v.changed, deadline
		return met || passed(deadline)
	})
	return v, met
}

// atPrompt reports whether the markers alone show a shell that is ready for a command.
func (p *pane) atPrompt(v *snapshot) bool {
	return v.shell.Phase == shell.Ready && !v.shell.Outdated && !v.ended() && !p.lineEntered(v)
}

// awaitPrompt gives a shell that is between a command and its next prompt a moment to get there.
func (p *pane) awaitPrompt(ctx context.Context, v snapshot) snapshot {
	const slowPrompt = 250 * time.Millisecond
	arrived := func(v *snapshot) bool { return !v.shell.Hooked() || v.shell.Phase != shell.Prompting || v.ended() }
	if !arrived(&v) {
		v, _ = p.await(ctx, slowPrompt, arrived)
	}
	return v
}

// lineEntered reports whether a POSIX shell's last prompt may have been answered. Such
// a shell prints no marker when a person starts a command, but the Enter is echoed.
func (p *pane) lineEntered(v *snapshot) (entered bool) {
	if v.shell.Family != shell.POSIX {
		return false
	} else if v.printed-v.shell.ReadyAt > shell.MaxPrompt {
		return true
	}
	_, err := p.spool.Read(v.shell.ReadyAt, v.printed, func(data []byte, _ int64) {
		entered = entered || bytes.IndexByte(data, '\n') >= 0
	})
	return entered || err != nil
}

// pin keeps a command's span until unpin is called.
func (p *pane) pin(id ID) (unpin func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.markers.Pin(string(id))
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.markers.Unpin(string(id))
	}
}

// hold keeps the spool from being trimmed or deleted until release is called.
func (p *pane) hold() (release func()) {
	p.readers.Add(1)
	return func() { p.readers.Add(-1) }
}

func (p *pane) setInfo(info tmuxsvc.Pane) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.info, p.checkedAt = info, time.Now()
}

func (p *pane) lastInfo() tmuxsvc.Pane {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.info
}
