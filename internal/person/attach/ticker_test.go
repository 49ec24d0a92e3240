package attach

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"
)

func TestRefreshTicker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newRefreshTicker()
		defer p.Stop()
		var gaps []time.Duration
		for _, drew := range []bool{false, false, false, false, false, true, true, false, false, false} {
			start := time.Now()
			if drew {
				p.speedUp()
				time.Sleep(fastInterval / 2)
				p.speedUp() // steady output must not put the tick off
			}
			<-p.C
			p.ticked()
			gaps = append(gaps, time.Since(start))
		}
		if got, want := fmt.Sprint(gaps), "[200ms 200ms 200ms 1s 1s 200ms 200ms 200ms 200ms 1s]"; got != want {
			t.Errorf("ticks came after %s, want %s", got, want)
		}
	})
}
