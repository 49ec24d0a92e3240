package undo

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/journal"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func treeOf(t *testing.T, dir string) map[string]string {
	t.Helper()
	tree := map[string]string{}
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		info, statErr := entry.Info()
		data, _ := os.ReadFile(filepath.Join(dir, path))
		tree[path] = fmt.Sprint(info.Mode(), " ", string(data))
		return errors.Join(err, statErr)
	}))
	return tree
}

// changed returns a workspace whose journal has one entry, and its files before that.
func changed(t *testing.T) (w Workspace, before map[string]string) {
	t.Helper()
	dir := t.TempDir()
	w = Workspace{&journal.Store{Journal: journal.Journal{Dir: t.TempDir(), Tree: dir}, Max: 1 << 20}, filepath.Join(t.TempDir(), "lock")}
	write := func(name, text string) error { return os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644) }
	must(t, errors.Join(os.Mkdir(dir+"/gone", 0o750), write("gone/file", "gone"), write("edited", "old")))
	before = treeOf(t, dir)

	h := journal.Header{ID: "cmd_1", Origin: journal.Command, Time: time.Now()}
	log, err := w.Store.CreateLog(w.Store.Entry(h.ID, h.Time))
	must(t, err)
	writer := journal.NewWriter(w.Store, log, h)
	lstat := func(path string) journal.Version {
		v, _, _ := journal.Lstat(unix.AT_FDCWD, filepath.Join(dir, path))
		if file, err := journal.Open(unix.AT_FDCWD, filepath.Join(dir, path), v); err == nil {
			defer file.Close()
			return writer.Keep(path, file, v, false)
		}
		return v
	}
	var steps []journal.Step
	for _, path := range []string{"gone", "gone/file", "edited", "made", "made/file"} {
		steps = append(steps, journal.Step{Path: path, Before: lstat(path), Settled: true})
	}
	must(t, errors.Join(os.RemoveAll(dir+"/gone"), write("edited", "new"), os.Mkdir(dir+"/made", 0o755), write("made/file", "made")))
	for _, s := range steps {
		s.After = lstat(s.Path)
		writer.Update(writer.Start(&s), &s)
	}
	must(t, writer.Close())
	return w, before
}

// interrupt stops an undo as a kill would: after some renames, of which the last may not have been noted.
func interrupt(t *testing.T, w Workspace, renames int, noted bool) (total int) {
	t.Helper()
	entries, err := w.Store.Entries()
	must(t, err)
	s, err := choose(entries, 0, Request{})
	must(t, err)
	tx, err := w.begin(s.records)
	must(t, err)
	p, err := makePlan(tx, s, Request{})
	must(t, err)
	must(t, p.prepare(t.Context(), journal.Header{ID: "undo_1", Origin: journal.Undo, Time: time.Now()}, nil))
	if renames >= 0 {
		must(t, errors.Join(tx.save(), tx.advance(committing, 0)))
	}
	for i := range renames {
		must(t, tx.move(tx.Renames[i]))
		if noted || i < renames-1 {
			must(t, tx.advance(committing, i+1))
		}
	}
	tx.tree.close()
	must(t, tx.file.Close())
	return len(tx.Renames)
}

func TestAnUndoKilledAtAnyPointIsAllOrNothing(t *testing.T) {
	for renames, total := -1, 0; renames <= total; renames++ {
		for _, noted := range []bool{true, false} {
			w, want := changed(t)
			entries := 2
			if renames < 0 {
				want, entries = treeOf(t, w.Store.Tree), 1
			}
			total = interrupt(t, w, renames, noted)
			must(t, w.Recover())
			all, _ := w.Store.Entries()
			if got := treeOf(t, w.Store.Tree); !maps.Equal(got, want) || len(all) != entries {
				t.Errorf("after %d renames: got %v and %d entries, want %v and %d", renames, got, len(all), want, entries)
			}
		}
	}
}

func TestWhatIsWrittenAfterAKillIsNotLost(t *testing.T) {
	for renames, total := 0, 0; renames <= total; renames++ {
		w, undone := changed(t)
		untouched := treeOf(t, w.Store.Tree)
		total = interrupt(t, w, renames, true)
		must(t, os.WriteFile(w.Store.Tree+"/edited", []byte("the user's"), 0o644))
		_ = w.Recover() // it may have to leave the sandbox's version in the staging directory
		got := treeOf(t, w.Store.Tree)
		if want := "-rw-r--r-- the user's"; got["edited"] != want {
			t.Errorf("after %d renames: got %q, want %q", renames, got["edited"], want)
		}
		maps.DeleteFunc(got, func(path, _ string) bool { return journal.Covers(StagingDir, path) })
		undone["edited"], untouched["edited"] = got["edited"], got["edited"]
		if !maps.Equal(got, undone) && !maps.Equal(got, untouched) {
			t.Errorf("after %d renames the other files are half undone: %v", renames, got)
		}
	}
}

func TestAnUnrecordedCommandIsNotPassedOver(t *testing.T) {
	w, _ := changed(t)
	lost := w.Store.Entry("cmd_2", time.Now())
	log, err := w.Store.CreateLog(lost)
	must(t, errors.Join(err, log.Close()))
	w.Store.MarkIncomplete(lost)
	_, err = w.Undo(t.Context(), Request{})
	if _, ok := errors.AsType[*NotKeptError](err); !ok {
		t.Errorf("got %v, want a refusal", err)
	}
}

func TestAnUnreadableEntryIsNotPassedOver(t *testing.T) {
	w, _ := changed(t)
	before := treeOf(t, w.Store.Tree)
	log, err := w.Store.CreateLog(w.Store.Entry("cmd_2", time.Now()))
	must(t, err)
	_, err = log.WriteString(`{"version":99}` + "\n")
	must(t, errors.Join(err, log.Close()))
	if _, err := w.Undo(t.Context(), Request{}); err == nil || !maps.Equal(treeOf(t, w.Store.Tree), before) {
		t.Errorf("got %v and %v, want a refusal", err, treeOf(t, w.Store.Tree))
	}
}

func TestADryRunFinishesNoInterruptedUndo(t *testing.T) {
	w, _ := changed(t)
	interrupt(t, w, 1, true)
	before := treeOf(t, w.Store.Tree)
	if _, err := w.Undo(t.Context(), Request{DryRun: true}); err == nil || !maps.Equal(treeOf(t, w.Store.Tree), before) {
		t.Errorf("got %v and %v, want a refusal", err, treeOf(t, w.Store.Tree))
	}
}

func TestADisplacedFileIsKeptAndNamed(t *testing.T) {
	for _, isKilledAgain := range []bool{false, true} {
		w, _ := changed(t)
		interrupt(t, w, 3, false) // the third rename moves "edited" away
		must(t, os.WriteFile(w.Store.Tree+"/edited", []byte("the user's"), 0o644))
		if isKilledAgain { // once it has rolled back what it can
			tx, err := w.readPending()
			must(t, err)
			if tx.goForward() == nil {
				t.Fatal("it went on over the user's file")
			}
			tx.tree.close()
			must(t, tx.file.Close())
		}
		err := w.Recover()
		got := treeOf(t, w.Store.Tree)
		if !slices.Contains(slices.Collect(maps.Values(got)), "-rw-r--r-- new") {
			t.Errorf("killed again: %t: the displaced file is gone: %v", isKilledAgain, got)
		}
		if text := fmt.Sprint(err); !strings.Contains(text, StagingDir) || strings.Contains(text, "nothing was undone") {
			t.Errorf("killed again: %t: the error is %v", isKilledAgain, err)
		}
	}
}

func TestRecoveryLosesNothingThatIsStaged(t *testing.T) {
	for name, meanwhile := range map[string]func(dir string) error{
		"an edited file's directory has moved": func(dir string) error {
			return errors.Join(os.WriteFile(dir+"/"+StagingDir+"/old4", []byte("made, and edited"), 0o644), os.Rename(dir+"/made", dir+"/moved"))
		},
		"its directory has become a file": func(dir string) error {
			return errors.Join(os.Remove(dir+"/made"), os.WriteFile(dir+"/made", nil, 0o644))
		},
	} {
		w, _ := changed(t)
		interrupt(t, w, 1, false) // the first rename moves "made/file" away
		must(t, meanwhile(w.Store.Tree))
		err := w.Recover()
		got := treeOf(t, w.Store.Tree)
		if !strings.HasPrefix(got[StagingDir+"/old4"], "-rw-r--r-- made") || !strings.Contains(fmt.Sprint(err), "made/file is at "+StagingDir+"/old4") {
			t.Errorf("%s: got %v and %v", name, err, got)
		}
		if entries, _ := w.Store.Entries(); len(entries) != 1 {
			t.Errorf("%s: the undo that failed has an entry", name)
		}
	}
}

func TestAnEditOfWhatWasPutBackIsNoFailure(t *testing.T) {
	w, _ := changed(t)
	interrupt(t, w, 1, true)
	tx, err := w.readPending()
	must(t, err)
	r := tx.Renames[0]
	must(t, errors.Join(tx.advance(rollingBack, 1), tx.move(rename{From: r.To, To: r.From, What: r.What}), tx.file.Close()))
	tx.tree.close()
	must(t, os.WriteFile(w.Store.Tree+"/made/file", []byte("the user's"), 0o644))
	must(t, w.Recover())
	if got := treeOf(t, w.Store.Tree); got["made/file"] != "-rw-r--r-- the user's" || got[StagingDir] != "" {
		t.Errorf("got %v", got)
	}
}
