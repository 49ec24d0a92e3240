package tracking

import (
	"math"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

// keeper is a process that records untracked commands, which needs no tmux.
type keeper struct {
	t       *testing.T
	tracker *Tracker
}

func newKeeper(t *testing.T, stateDir string, limits Retention) keeper {
	tracker, err := New(Options{StateDir: stateDir, Retention: limits})
	must(t, err)
	t.Cleanup(tracker.Close)
	return keeper{t, tracker}
}

// add records a command, lets any pruning end, and makes the command look as old as age.
func (k keeper) add(id ID, age time.Duration) {
	k.t.Helper()
	_, err := (&Server{tracker: k.tracker}).Submit(k.t.Context(), tmuxsvc.Pane{}, Request{ID: id, Text: "true", Untracked: true})
	must(k.t, err)
	k.tracker.pruning.Wait()
	k.age(id, age)
}

func (k keeper) age(id ID, age time.Duration) {
	k.t.Helper()
	must(k.t, os.Chtimes(k.tracker.store.recordPath(id), time.Time{}, time.Now().Add(-age)))
}

func (k keeper) wantKept(want ...ID) {
	k.t.Helper()
	var got []ID
	for _, c := range k.tracker.pruner.survey() {
		got = append(got, c.id)
	}
	if !slices.Equal(got, want) {
		k.t.Errorf("kept %q, want %q", got, want)
	}
}

const oneDay = 24 * time.Hour

func TestAProcessPrunesOnlyItsOwnByItsLimits(t *testing.T) {
	t.Parallel()
	for name, strict := range map[string]Retention{"age": {Age: time.Hour}, "count": {Count: 1}, "bytes": {Bytes: 1}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			state := t.TempDir()
			newKeeper(t, state, Retention{}).add("for-ever", 900*oneDay)
			newKeeper(t, state, Retention{Age: math.MaxInt64, Count: math.MaxInt, Bytes: math.MaxInt64}).add("longest-heading", 800*oneDay)
			newKeeper(t, state, Retention{Age: 7 * oneDay}).add("for-a-week", 3*oneDay)
			newKeeper(t, state, strict).add("old", 2*oneDay)
			k := newKeeper(t, state, strict)
			k.add("new", 0)
			k.wantKept("for-ever", "longest-heading", "for-a-week", "new")
		})
	}
}

func TestOthersCommandsDoNotCrowdOursOut(t *testing.T) {
	t.Parallel()
	state := t.TempDir()
	ours, theirs := newKeeper(t, state, Retention{Count: 2}), newKeeper(t, state, Retention{Count: 3})
	ours.add("a", 4*oneDay)
	theirs.add("x", 3*oneDay)
	theirs.add("y", 2*oneDay)
	ours.add("b", oneDay)
	ours.wantKept("a", "x", "y", "b")
	ours.add("c", 0)
	ours.wantKept("x", "y", "b", "c")
}

func TestWhatAnEndedProcessLeftStillExpires(t *testing.T) {
	t.Parallel()
	state := t.TempDir()
	newKeeper(t, state, Retention{Age: time.Hour}).add("left", oneDay)
	k := newKeeper(t, state, Retention{Age: 7 * oneDay})
	must(t, os.WriteFile(k.tracker.store.recordPath("torn"), []byte(`{"reten`), 0o600))
	k.age("torn", 8*oneDay)
	k.add("new", 0)
	k.wantKept("new")
}
