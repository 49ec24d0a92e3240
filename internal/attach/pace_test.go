package attach

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"
)

func TestPace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPace()
		defer p.Stop()
		var gaps []time.Duration
		for _, stirred := range []bool{false, false, false, false, false, true, true, false, false, false} {
			start := time.Now()
			if stirred {
				p.stir()
				time.Sleep(briskEvery / 2)
				p.stir() // steady output must not put the tick off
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
