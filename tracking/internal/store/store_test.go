package store

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, dir string, limits Retention) *Store {
	t.Helper()
	s, err := Open(dir, limits)
	must(t, err)
	return s
}

// add stores a command, as a process that has since ended.
func add(t *testing.T, s *Store, id ID, status Status) {
	t.Helper()
	file, err := s.Create(Record{Command: Command{ID: id, Status: status}})
	must(t, err)
	file.Close()
	must(t, s.Publish(id))
}

func TestTheFirstReleasesRecordsOpen(t *testing.T) {
	const id = "cmd_35a9ca16397c"
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS("testdata/first-release")))
	s := open(t, dir, Retention{})
	add(t, s, "new", Completed)
	if got := slices.Collect(s.NewestFirst()); !slices.Equal(got, []ID{"new", id}) {
		t.Errorf("the index has %q", got)
	}
	rec, err := s.Load(id)
	must(t, err)
	cmd := s.NoteDeletedOutput(rec)
	got := fmt.Sprint(cmd.Text, "|", cmd.Status, "|", *cmd.ExitCode, "|", cmd.Pane, "|", cmd.Duration(), "|", cmd.Notes, "|", s.retentionOf(id).Count)
	if want := "sh -c 'echo hi; exit 3'|completed|3|%0|9.317779ms|[]|10000"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	out, err := s.Output(id)
	must(t, err)
	defer out.Close()
	if text, _, err := out.Page(0, 100); text != "hi\n" {
		t.Errorf("the output is %q, %v", text, err)
	}
}

func TestWhichChangesHold(t *testing.T) {
	for name, c := range map[string]struct {
		lines string
		want  Status
	}{
		"after a torn line":         {`{"status":"compl` + "\n" + `{"status":"running"}`, Running},
		"the driver's":              {`{"status":"running","by":"a"}`, Running},
		"not a former driver's":     {`{"driver":"b","by":"a"}` + "\n" + `{"status":"running","by":"a"}`, Queued},
		"only the first takeover":   {`{"driver":"b","by":"a"}` + "\n" + `{"driver":"c","by":"a"}` + "\n" + `{"status":"lost","by":"c"}`, Queued},
		"no start after a cancel":   {`{"cancel_asked":true}` + "\n" + `{"status":"running","by":"a"}`, Queued},
		"nothing after the outcome": {`{"status":"lost"}` + "\n" + `{"status":"completed"}`, Lost},
	} {
		rec := Record{Command: Command{Status: Queued}, Driver: "a"}
		rec.apply([]byte(c.lines))
		if rec.Status != c.want {
			t.Errorf("%s: got %s, want %s", name, rec.Status, c.want)
		}
	}
}

func TestANewerRecordIsRefused(t *testing.T) {
	s := open(t, t.TempDir(), Retention{})
	must(t, os.WriteFile(s.recordPath("a"), []byte(`{"version":2,"id":"a"}`+"\n"), 0o600))
	if _, err := s.Load("a"); !errors.Is(err, errNewerRelease) {
		t.Errorf("got %v", err)
	}
}

func TestALogSurvivesErasingAndATornEntry(t *testing.T) {
	log := Log(filepath.Join(t.TempDir(), "log"))
	var want []ID
	for n := range 500 {
		id := ID(fmt.Sprint("c", n))
		previous, _, err := log.Append(id)
		if must(t, err); n > 0 && previous != ID(fmt.Sprint("c", n-1)) {
			t.Fatalf("%s came after %q", id, previous)
		}
		if n == 250 {
			file, err := os.OpenFile(string(log), os.O_WRONLY|os.O_APPEND, 0)
			must(t, err)
			_, err = file.WriteString("tor")
			must(t, errors.Join(err, file.Close()))
		}
		if n%200 > 190 || n == 499 {
			want = slices.Insert(want, 0, id)
		}
	}
	log.Erase(func(id ID) bool { return !slices.Contains(want[1:], id) })
	if got := slices.Collect(log.NewestFirst()); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
