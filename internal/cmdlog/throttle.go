package cmdlog

import (
	"fmt"
	"sync"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/term/termtext"
)

const (
	throttleWindow = 10 * time.Minute
	maxPerWindow   = 200
	maxThrottled   = 300 // bytes of text
)

// Throttle records entries of one event, which a sandbox can cause at will, and keeps them
// from pushing its commands out of the log. In each window it records no entry twice, and
// only so many. It is safe for concurrent use. A nil Throttle records nothing.
type Throttle struct {
	log *Log

	mu   sync.Mutex
	ends time.Time
	seen map[string]bool
}

// KindOverflow is the [Entry.Kind] of the note that stands for what a [Throttle] left out.
const KindOverflow = "overflow"

// NewThrottle returns a throttle that writes to log, which may be nil.
func NewThrottle(log *Log) *Throttle { return &Throttle{log: log} }

// Record is [Log.Record], unless the entry is a repeat or over the limit.
func (t *Throttle) Record(e Entry) {
	if t == nil {
		return
	}
	if e.Time.IsZero() {
		e.Time = time.Now()
	}
	e.Text = termtext.Head(e.Text, maxThrottled)
	key := e.CommandID + e.Text
	t.mu.Lock()
	defer t.mu.Unlock()
	if e.Time.After(t.ends) {
		t.ends, t.seen = e.Time.Add(throttleWindow), map[string]bool{}
	}
	if t.seen[key] || len(t.seen) > maxPerWindow {
		return
	}
	t.seen[key] = true
	if len(t.seen) > maxPerWindow {
		note := fmt.Sprintf("over %d in %.0f minutes; the rest of those are not logged", maxPerWindow, throttleWindow.Minutes())
		e = Entry{Time: e.Time, Event: e.Event, Kind: KindOverflow, Text: note}
	}
	t.log.Record(e)
}
