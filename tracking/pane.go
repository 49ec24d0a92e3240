package tracking

import (
	"context"
	"fmt"
	"path/filepath"
	"sync"
	"time"

	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

const (
	// Past floodBytes of unbroken output a spool is read after pauses, which grow
	// with the flood: waking for each write would take the processor that tmux needs.
	floodBytes    = 128 << 10
	minFloodPause = 4 * time.Millisecond
	maxFloodPause = 32 * time.Millisecond
	// watchLinger is how long a spool stays watched after anyone cared.
	watchLinger = 5 * time.Second
)

// pane follows one spool. It has no goroutine: whoever waits for something
// reads what is new, on behalf of all.
type pane struct {
	server *Server
	site   *site
	id     tmuxsvc.PaneID
	key    spoolKey
	spool  *spool
	prefix []byte
	mirror *mirror
	// firstSeen is when this process began to follow the pane.
	firstSeen time.Time

	mu    sync.Mutex
	state paneState
	// scanned is how far markers have been read, and partial what follows it.
	scanned int64
	partial []byte
	// oldest is where reading went on after the ring had dropped unread bytes.
	oldest int64
	// printed is the end of the last byte that was not one of our sync markers.
	printed   int64
	printedAt time.Time
	burst     int64
	synced    int64
	// failure says why nothing more will come, when no marker could.
	failure string

	grown    chan struct{}
	watching bool
	ticking  bool
	wanted   time.Time

	info      tmuxsvc.Pane
	checkedAt time.Time
	tap       *tap
	typed     typing
	lastLook  activity
	// lastJob is the last command that this process queued.
	lastJob ID
	// readers counts those who follow the raw spool, and need it kept.
	readers int

	adopting sync.Mutex
}

// view is a pane's state at one moment.
type view struct {
	// shell is the innermost one with hooks; it is the zero shell if there is none.
	shell   shell
	span    span
	hasSpan bool
	cwd     string
	answer  marker

	oldest, scanned, printed, synced int64
	lastStart, brokenAt              int64
	printedAt                        time.Time
	typed                            typing

	// starting says that a shell with hooks is on its way.
	starting bool
	closed   bool
	failure  string
	// grown closes when there may be more to see.
	grown <-chan struct{}
}

func (v *view) ended() bool { return v.closed || v.failure != "" }

// look reads what is new in the spool and returns the state, with id's span.
func (p *pane) look(id ID) view {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.wanted = time.Now()
	if p.mirror != nil && !p.state.closed {
		p.mirror.start()
	}
	// Watch before reading, or a write in between would wake nobody.
	if p.flooding() {
		p.tick()
	} else if !p.watching {
		p.watch()
	}
	if err := p.scan(); err != nil {
		p.failure = fmt.Sprintf("the pane's output cannot be read: %v", err)
	}
	v := view{
		oldest: p.oldest, scanned: p.scanned, printed: p.printed, synced: p.synced,
		lastStart: p.state.lastStart, brokenAt: p.state.brokenAt, closed: p.state.closed, cwd: p.state.cwd,
		answer: p.state.answer, printedAt: p.printedAt, typed: p.typed, failure: p.failure, grown: p.grown,
	}
	if top := p.state.top(); top != nil {
		v.shell = *top
	} else {
		v.starting = p.state.restarting || p.key.launched() && len(p.state.shells) == 0 && p.oldest == 0 && p.state.brokenAt == 0
	}
	if sp := p.state.spans[id]; sp != nil {
		v.span, v.hasSpan = *sp, true
	}
	return v
}

func (p *pane) scan() error {
	buf := readBuffers.Get().(*[128 << 10]byte)
	defer readBuffers.Put(buf)
	// The bound is more than a ring holds, and stops a sandbox feeding us for ever.
	for until := p.scanned + 32*segmentBytes; p.scanned < until; {
		kept := copy(buf[:], p.partial)
		end := p.scanned + int64(kept)
		data, at, err := p.spool.read(buf[kept:], end)
		if len(data) == 0 {
			return err
		}
		more := kept+len(data) == len(buf) || (at+int64(len(data)))%segmentBytes == 0
		if at == end {
			data = buf[:kept+len(data)]
		} else {
			p.scanned, p.oldest = at, at
		}
		p.consume(data)
		if !more {
			break
		}
	}
	return nil
}

// consume applies the markers in data, which starts at p.scanned.
func (p *pane) consume(data []byte) {
	printed, after, prompted := p.printed, p.scanned, false
	settled := scanMarkers(data, p.prefix, p.scanned, func(m marker) {
		if m.kind != markSync {
			p.state.apply(m)
			prompted = prompted || m.kind == markPrompt || m.kind == markIdle
			if p.typed.start == 0 && p.state.lastStart > p.typed.offset {
				p.typed.start = p.state.lastStart
			}
			return
		}
		if m.start > after {
			printed = m.start
		}
		p.synced, after = m.n, m.end
	})
	p.partial = append(p.partial[:0], data[settled:]...)
	if p.scanned += int64(settled); p.scanned > after {
		printed = p.scanned
	}
	if printed != p.printed {
		if time.Since(p.printedAt) > 2*p.floodPause() {
			p.burst = 0
		}
		p.burst += int64(settled)
		p.printed, p.printedAt = printed, time.Now()
	}
	if prompted {
		p.burst = 0
	}
}

func (p *pane) floodPause() time.Duration {
	return min(minFloodPause*time.Duration(1+p.burst>>20), maxFloodPause)
}

func (p *pane) flooding() bool {
	return p.burst > floodBytes && time.Since(p.printedAt) < 2*p.floodPause()
}

func (p *pane) watchedDir() string { return filepath.Join(p.site.readDir, string(p.key)) }

func (p *pane) watch() {
	err := p.server.tracker.watcher.add(p.watchedDir(), func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if time.Since(p.wanted) > watchLinger {
			p.unwatch()
		}
		p.wakeLocked()
	})
	if p.watching = err == nil; err != nil {
		p.failure = fmt.Sprintf("the pane's output cannot be followed: %v", err)
	}
}

func (p *pane) unwatch() {
	if p.watching {
		p.server.tracker.watcher.remove(p.watchedDir())
		p.watching = false
	}
}

func (p *pane) tick() {
	p.unwatch()
	if !p.ticking {
		p.ticking = true
		time.AfterFunc(p.floodPause(), func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.ticking = false
			p.wakeLocked()
		})
	}
}

func (p *pane) wakeLocked() {
	close(p.grown)
	p.grown = make(chan struct{})
}

// fail tells everyone who waits on the pane that nothing more will come.
func (p *pane) fail(reason string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.failure = reason
	p.wakeLocked()
}

// await waits until done accepts the state, for at most limit.
func (p *pane) await(ctx context.Context, id ID, limit time.Duration, done func(*view) bool) (view, bool) {
	timeout := time.NewTimer(limit)
	defer timeout.Stop()
	for {
		v := p.look(id)
		if done(&v) {
			return v, true
		}
		select {
		case <-v.grown:
		case <-timeout.C:
			return v, false
		case <-ctx.Done():
			return v, false
		}
	}
}

// remember keeps what tmux last said of the pane.
func (p *pane) remember(info tmuxsvc.Pane) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.info, p.checkedAt = info, time.Now()
}

func (p *pane) known() tmuxsvc.Pane {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.info
}

func (p *pane) close() {
	p.mu.Lock()
	p.unwatch()
	t := p.tap
	p.mu.Unlock()
	if t != nil {
		t.stop()
	}
	if p.mirror != nil {
		p.mirror.stop()
	}
	p.spool.close()
}
