package slot

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"
)

func TestAClientGetsItsNumberBack(t *testing.T) {
	dir := t.TempDir()
	take := func(server string, owner Owner, want int) Slot {
		t.Helper()
		s, err := Take(dir, server, owner)
		if err != nil || s.Number != want {
			t.Fatalf("%+v got %d, %v; want %d", owner, s.Number, err, want)
		}
		return s
	}
	owners := []Owner{{Name: "a", Parent: 1}, {Name: "a", Parent: 2}, {Name: "b", Parent: 3}}
	for _, s := range []Slot{take("s", owners[0], 0), take("s", owners[1], 1), take("s", owners[2], 2), take("other", owners[2], 0)} {
		s.Release()
	}
	take("s", owners[1], 1).Release()
	take("s", Owner{Name: "b", Parent: 4}, 2).Release()
	take("s", Owner{Name: "b", Parent: 4, Epoch: time.Now()}, 0).Release()
	take("s", Owner{Name: "new"}, 0).Release()
}

func TestOldFilesGoUnlessTheyAreHeld(t *testing.T) {
	dir := t.TempDir()
	held, _ := Take(dir, "held", Owner{})
	defer held.Release()
	gone, _ := Take(dir, "gone", Owner{})
	gone.Release()
	for _, s := range []Slot{held, gone} {
		if err := os.Chtimes(s.lock.Path(), time.Time{}, time.Now().Add(-2*maxAge)); err != nil {
			t.Fatal(err)
		}
	}
	fresh, _ := Take(dir, "new", Owner{})
	defer fresh.Release()
	if files, _ := filepath.Glob(filepath.Join(dir, "clients", "*")); len(files) != 2 || slices.Contains(files, gone.lock.Path()) {
		t.Errorf("%q are left", files)
	}
}
