package store

import (
	"math"
	"os"
	"slices"
	"testing"
	"time"
)

const day = 24 * time.Hour

// finish stores a finished command, prunes, and makes the command look as old as age.
func finish(t *testing.T, s *Store, id ID, age time.Duration) {
	t.Helper()
	add(t, s, id, Completed)
	s.Prune(id)
	backdate(t, s, id, age)
}

func backdate(t *testing.T, s *Store, id ID, age time.Duration) {
	t.Helper()
	must(t, os.Chtimes(s.recordPath(id), time.Time{}, time.Now().Add(-age)))
}

func wantKept(t *testing.T, s *Store, want ...ID) {
	t.Helper()
	var got []ID
	for _, c := range s.list() {
		got = append(got, c.id)
	}
	if !slices.Equal(got, want) {
		t.Errorf("kept %q, want %q", got, want)
	}
}

func TestACommandIsKeptByItsOwnLimits(t *testing.T) {
	for _, strict := range []Retention{{Age: time.Hour}, {Count: 1}, {Bytes: 1}} {
		dir := t.TempDir()
		finish(t, open(t, dir, Retention{}), "for-ever", 900*day)
		finish(t, open(t, dir, Retention{Age: math.MaxInt64, Count: math.MaxInt, Bytes: math.MaxInt64}), "longest-header", 800*day)
		finish(t, open(t, dir, Retention{Age: 7 * day}), "for-a-week", 3*day)
		s := open(t, dir, strict)
		finish(t, s, "old", 2*day)
		finish(t, s, "new", 0)
		wantKept(t, s, "for-ever", "longest-header", "for-a-week", "new")
	}
}

func TestCommandsWithOtherLimitsDoNotCount(t *testing.T) {
	dir := t.TempDir()
	ours, theirs := open(t, dir, Retention{Count: 2}), open(t, dir, Retention{Count: 3})
	finish(t, ours, "a", 4*day)
	finish(t, theirs, "x", 3*day)
	finish(t, theirs, "y", 2*day)
	finish(t, ours, "b", day)
	wantKept(t, ours, "a", "x", "y", "b")
	finish(t, ours, "c", 0)
	wantKept(t, ours, "x", "y", "b", "c")
}

func TestWhatAnEndedProcessLeftStillExpires(t *testing.T) {
	dir := t.TempDir()
	finish(t, open(t, dir, Retention{Age: time.Hour}), "left", day)
	s := open(t, dir, Retention{Age: 7 * day})
	must(t, os.WriteFile(s.recordPath("torn"), []byte(`{"reten`), 0o600))
	backdate(t, s, "torn", 8*day)
	add(t, s, "abandoned", Running)
	backdate(t, s, "abandoned", 8*day)
	finish(t, s, "new", 0)
	wantKept(t, s, "new")
}

// Pruning looks at every record, so a process must not pay for it just by starting.
func TestPruningIsDueByAllProcessesTogether(t *testing.T) {
	dir, due := t.TempDir(), 0
	for range 250 {
		if open(t, dir, Retention{Age: day, Count: 1000}).PruneDue(0) {
			due++
		}
	}
	if due != 3 {
		t.Errorf("it was due %d times, want at the first command and then at each hundredth", due)
	}
}
