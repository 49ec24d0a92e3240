package trap

import (
	"sync/atomic"
	"time"
)

// Workers is the number of goroutines that answer calls. With two, one slow disk operation holds up no connection.
const Workers = 2

// slowCall is how long a call may take before another worker receives the next.
const slowCall = 10 * time.Millisecond

// workers has one goroutine receive at a time, since the kernel wakes every thread that waits for a call.
type workers[T any] struct {
	receive func() T
	handle  func(T)
	// progress is odd while the receiving worker handles a call.
	progress atomic.Uint64
	// began has a value once a call has begun, so that the other worker sleeps while none does.
	began chan struct{}
}

func startWorkers[T any](receive func() T, handle func(T)) {
	w := &workers[T]{receive: receive, handle: handle, began: make(chan struct{}, 1)}
	for i := range Workers {
		go func() {
			for receives := i == 0; ; receives = !receives {
				if receives {
					w.serveUntilReplaced()
				} else {
					w.awaitSlowCall()
				}
			}
		}()
	}
}

func (w *workers[T]) serveUntilReplaced() {
	for {
		call := w.receive()
		busy := w.progress.Add(1)
		select {
		case w.began <- struct{}{}:
		default:
		}
		w.handle(call)
		if !w.progress.CompareAndSwap(busy, busy+1) {
			return
		}
	}
}

// awaitSlowCall returns once it has replaced the receiving worker.
func (w *workers[T]) awaitSlowCall() {
	for range w.began {
		seen := w.progress.Load()
		time.Sleep(slowCall)
		if seen%2 == 1 && w.progress.CompareAndSwap(seen, seen+1) {
			return
		}
	}
}
