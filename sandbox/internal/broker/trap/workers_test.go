package trap

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

func TestASlowCallHoldsUpNoOther(t *testing.T) {
	calls := make(chan func())
	var receiving atomic.Int32
	startWorkers(func() func() {
		if receiving.Add(1) > 1 {
			t.Error("two workers receive at once")
		}
		defer receiving.Add(-1)
		return <-calls
	}, func(call func()) { call() })
	send := func(call func()) {
		select {
		case calls <- call:
		case <-time.After(testenv.Patience):
			t.Fatal("no worker receives")
		}
	}
	// Each worker has its turn at being the slow one.
	for range 20 {
		release := make(chan struct{})
		send(func() { <-release })
		for range 100 {
			send(func() {})
		}
		close(release)
	}
}
