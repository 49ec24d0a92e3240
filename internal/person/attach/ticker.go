package attach

import "time"

const (
	// fastInterval limits how often the status lines are refreshed.
	fastInterval = 200 * time.Millisecond
	// fastTicks follow each output, since a command's record is written after it.
	fastTicks = 3
	// idleInterval is for changes that draw nothing, as in a hidden window.
	idleInterval = time.Second
)

// refreshTicker ticks fast while the person's screen changes, and slowly otherwise.
// The screen changes when a command starts or ends, or another pane is selected.
type refreshTicker struct {
	*time.Ticker
	fastLeft int
}

func newRefreshTicker() *refreshTicker {
	return &refreshTicker{time.NewTicker(fastInterval), fastTicks}
}

func (t *refreshTicker) speedUp() {
	if t.fastLeft == 0 {
		t.Reset(fastInterval)
	}
	t.fastLeft = fastTicks
}

// ticked must be called after each receive from the ticker.
func (t *refreshTicker) ticked() {
	if t.fastLeft == 1 {
		t.Reset(idleInterval)
	}
	t.fastLeft = max(0, t.fastLeft-1)
}
