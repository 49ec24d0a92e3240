package tracking

import (
	"context"
	"time"
)

// wakeup says when a wait checks again: when any non-nil channel fires, or at a non-zero time.
type wakeup struct {
	// output fires on pane output, record on a change of the command's record, and other on anything else.
	output, record, other <-chan struct{}
	at                    time.Time
}

// by makes the wait look again no later than t, unless that is zero.
func (w *wakeup) by(t time.Time) {
	earlier := w.at.IsZero() || t.Before(w.at)
	if earlier && !t.IsZero() {
		w.at = t
	}
}

// waitFor is the loop behind every wait. It calls check, and again on each wakeup
// that check asks for, until check is done or ctx ends.
func waitFor(ctx context.Context, check func(next *wakeup) (done bool)) error {
	timer := time.NewTimer(time.Hour)
	defer timer.Stop()
	for {
		var next wakeup
		if check(&next) {
			return nil
		}
		timer.Stop()
		if !next.at.IsZero() {
			timer.Reset(time.Until(next.at))
		}
		select {
		case <-next.output:
		case <-next.record:
		case <-next.other:
		case <-timer.C:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func passed(t time.Time) bool { return !time.Now().Before(t) }
