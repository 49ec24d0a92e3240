package hold

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

var started = time.Date(2026, 1, 2, 3, 4, 5, 6, time.UTC)

func pane(n, pid int) tmuxsvc.Pane {
	id, _ := tmuxsvc.ParsePaneID(fmt.Sprintf("%%%d", n))
	return tmuxsvc.Pane{ID: id, PID: pid}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func holdOn(t *testing.T, b *Store, p tmuxsvc.Pane) (Hold, bool) {
	t.Helper()
	holds, err := b.Read()
	must(t, err)
	return holds.On(p)
}

func TestOnlyAnUnansweredRequestCanBeWithdrawn(t *testing.T) {
	dir, p := t.TempDir(), pane(0, 10)
	agent, relay := Open(dir, "box", started), Open(dir, "box", started)

	must(t, agent.Ask(p, "log in"))
	must(t, agent.Withdraw(p))
	if h, held := holdOn(t, relay, p); held {
		t.Fatalf("after Withdraw: %+v", h)
	}

	must(t, agent.Ask(p, "log in"))
	must(t, relay.Take(p))
	must(t, agent.Ask(p, "as alice"))
	if err := agent.Withdraw(p); !errors.Is(err, ErrTaken) {
		t.Errorf("Withdraw of a taken pane = %v", err)
	}
	if h, _ := holdOn(t, agent, p); !h.Taken || h.Message != "as alice" {
		t.Errorf("hold = %+v", h)
	}

	must(t, relay.Return(p))
	if _, err := os.Stat(agent.path); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("a store with no holds keeps its file: %v", err)
	}
}

func TestAHoldIsOnOnePaneOnly(t *testing.T) {
	dir, p := t.TempDir(), pane(0, 10)
	store := Open(dir, "box", started)
	must(t, store.Take(p))
	for name, c := range map[string]struct {
		store *Store
		pane  tmuxsvc.Pane
	}{
		"another pane":          {store, pane(1, 10)},
		"a new tmux server's":   {store, pane(0, 11)},
		"a restarted sandbox's": {Open(dir, "box", started.Add(time.Millisecond)), p},
		"another server's":      {Open(dir, "other", started), p},
	} {
		if _, held := holdOn(t, c.store, c.pane); held {
			t.Errorf("%s is held too", name)
		}
	}

	stale, err := store.Read()
	must(t, err)
	must(t, store.Take(pane(0, 11)))
	must(t, store.Take(pane(1, 12)))
	_, err = store.Prune(append(stale, Hold{Pane: pane(1, 12).ID, PID: 12}), nil)
	must(t, err)
	if holds, _ := store.Read(); len(holds) != 1 || !holds[0].Covers(pane(0, 11)) {
		t.Errorf("holds = %+v", holds)
	}
}

func TestConcurrentChangesAreAllKept(t *testing.T) {
	dir := t.TempDir()
	var wg sync.WaitGroup
	for n := range 20 {
		wg.Go(func() {
			if err := Open(dir, "box", started).Take(pane(n, n)); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	if holds, err := Open(dir, "box", started).Read(); len(holds) != 20 {
		t.Errorf("%d holds, %v", len(holds), err)
	}
}

func TestAwaitWakesEveryWaiter(t *testing.T) {
	dir, p := t.TempDir(), pane(0, 10)
	agent, relay := Open(dir, "box", started), Open(dir, "box", started)
	must(t, relay.Take(p))

	brief, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if err := agent.Await(brief, p); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("Await on a held pane = %v", err)
	}

	const waiters = 200 // more than a user has inotify instances
	ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
	defer cancel()
	results := make(chan error)
	for range waiters {
		go func() { results <- agent.Await(ctx, p) }()
	}
	testenv.Eventually(t, "all wait", func() bool {
		agent.mu.Lock()
		defer agent.mu.Unlock()
		return agent.watch != nil && len(agent.watch.waiters) == waiters
	})
	must(t, relay.Return(p))
	for range waiters {
		must(t, <-results)
	}
}

func TestAnUnreadableStoreIsAnError(t *testing.T) {
	store := Open(t.TempDir(), "box", started)
	must(t, store.Take(pane(0, 10)))
	for content, want := range map[string]string{`{"version":2,"holds":{}}`: "newer", `{"vers`: "damaged"} {
		must(t, os.WriteFile(store.path, []byte(content), 0o600))
		if _, err := store.Read(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Read of %s = %v", content, err)
		}
	}
}

func BenchmarkReadWithNoHolds(b *testing.B) {
	store := Open(b.TempDir(), "box", started)
	for b.Loop() {
		_, _ = store.Read()
	}
}

func TestASuspendedWriterBlocksAndOverwritesNobody(t *testing.T) {
	dir := t.TempDir()
	suspended, resume, done := make(chan struct{}), make(chan struct{}), make(chan error)
	stall := sync.OnceFunc(func() {
		close(suspended)
		<-resume
	})
	go func() {
		done <- Open(dir, "box", started).update(func(hs Holds) (Holds, error) {
			stall()
			return hs.with(pane(1, 1), func(*Hold) {}), nil
		})
	}()
	<-suspended
	other := Open(dir, "box", started)
	must(t, other.Take(pane(2, 2)))
	close(resume)
	must(t, <-done)
	if holds, err := other.Read(); len(holds) != 2 {
		t.Errorf("holds %v, %v; want both", holds, err)
	}
}
