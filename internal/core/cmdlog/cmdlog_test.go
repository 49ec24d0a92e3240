package cmdlog

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

var noon = time.Date(2026, 3, 4, 12, 0, 5, 0, time.FixedZone("", 7*3600))

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func TestFormat(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "commands.log")
	log := New(path, 0, func(err error) { t.Error(err) })
	log.Record(Entry{Time: noon, Event: Run, CommandID: "c1", Pane: "%0", Dir: "/a\tb", Command: "x\ny\x1b[2J\u202e"})
	log.Record(Entry{Time: noon, Event: OK, CommandID: "c1", Pane: "%0", ExitCode: new(0), Elapsed: 234 * time.Millisecond, Command: "é"})
	log.Record(Entry{Time: noon, Event: Fail, CommandID: "c2", Pane: "%1", Elapsed: time.Minute, Command: "-"})
	got, err := os.ReadFile(path)
	info, statErr := os.Stat(path)
	must(t, err, statErr)
	const want = "2026-03-04T12:00:05+0700\tRUN\tc1\t%0\t-\t-\t/a b\tx y?[2J?\n" +
		"2026-03-04T12:00:05+0700\tOK\tc1\t%0\t0\t0.23s\t-\té\n" +
		"2026-03-04T12:00:05+0700\tFAIL\tc2\t%1\t-\t60.00s\t-\t-\n"
	if string(got) != want || info.Mode() != 0o600 {
		t.Errorf("mode %v, text:\n%s", info.Mode(), got)
	}

	var entries []Entry
	must(t, Read(path, func(e Entry) error { entries = append(entries, e); return nil }))
	encoded, err := json.Marshal(entries[1])
	if want := `{"time":"2026-03-04T12:00:05+07:00","event":"OK","command_id":"c1","pane":"%0","exit_code":0,"duration_ms":230,"command":"é"}`; string(encoded) != want {
		t.Errorf("got %s, %v", encoded, err)
	}
}

func TestAnyTextIsOneHarmlessLine(t *testing.T) {
	testenv.Property(t, func(t *rapid.T) {
		text := rapid.String().Draw(t, "text") + string(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes"))
		text = strings.Repeat(text, rapid.SampledFrom([]int{1, 2000}).Draw(t, "times"))
		line := Entry{Time: noon, Event: Run, Dir: text, Command: text}.String()
		if strings.Count(line, "\t") != 7 || len(line) > 3*maxField || !utf8.ValidString(line) ||
			strings.ContainsFunc(line, func(r rune) bool { return r != '\t' && unicode.IsControl(r) }) {
			t.Fatalf("line %q", line)
		}
		if e, err := Parse(line); err != nil || e.String() != line {
			t.Fatalf("read back as %q, %v", e, err)
		}
	})
}

func TestRefusesAnythingButItsOwnFile(t *testing.T) {
	dir := t.TempDir()
	canary := dir + "/canary"
	must(t, os.WriteFile(canary, nil, 0o600), os.Symlink(canary, dir+"/link"), os.Symlink(dir+"/made", dir+"/dangling"),
		os.Link(canary, dir+"/hard"), syscall.Mkfifo(dir+"/fifo", 0o600))
	for _, name := range []string{"link", "dangling", "hard", "fifo", ".", "canary/below"} {
		warnings := 0
		log := New(dir+"/"+name, 0, func(error) { warnings++ })
		log.Record(Entry{Event: Run})
		log.Record(Entry{Event: Run})
		if warnings != 1 {
			t.Errorf("%s: %d warnings", name, warnings)
		}
	}
	text, _ := os.ReadFile(canary)
	if _, err := os.Stat(dir + "/made"); len(text) > 0 || err == nil {
		t.Error("wrote through a link")
	}
	if err := Read(dir+"/fifo", nil); err == nil {
		t.Error("read a FIFO")
	}
	New("", 0, nil).Record(Entry{Event: Run})
}

func TestWritersDoNotInterleave(t *testing.T) {
	path := t.TempDir() + "/log"
	var writers sync.WaitGroup
	for _, letter := range []string{"a", "b", "c", "d"} {
		writers.Go(func() {
			log := New(path, 0, func(err error) { t.Error(err) })
			for range 50 {
				log.Record(Entry{Event: Run, CommandID: letter, Command: strings.Repeat(letter, maxField)})
			}
		})
	}
	writers.Wait()
	whole := 0
	must(t, Read(path, func(e Entry) error {
		if e.Command == strings.Repeat(e.CommandID, maxField) {
			whole++
		}
		return nil
	}))
	if whole != 200 {
		t.Errorf("%d whole lines", whole)
	}
}

func TestRotation(t *testing.T) {
	const limit, writers, each = 20_000, 4, 500
	path := t.TempDir() + "/log"
	commands := func() (all []string) {
		must(t, Read(path, func(e Entry) error { all = append(all, e.Command); return nil }))
		return all
	}
	// A log that is already past the limit survives its first rotation whole.
	must(t, os.WriteFile(path, []byte(strings.Repeat(Entry{Event: Run, Command: "old"}.String()+"\n", 1000)), 0o600))
	New(path, limit, func(err error) { t.Error(err) }).Record(Entry{Event: Run, Command: "new"})
	if all := commands(); len(all) != 1001 || DroppedNote(path) != "" {
		t.Errorf("%d entries, and the note %q", len(all), DroppedNote(path))
	}

	var running sync.WaitGroup
	for w := range writers {
		running.Go(func() {
			log := New(path, limit, func(err error) { t.Error(err) })
			for i := range each {
				log.Record(Entry{Event: Run, Command: fmt.Sprint(w, " ", i)})
			}
		})
	}
	running.Wait()
	for i := range each {
		New(path, limit, nil).Record(Entry{Event: Run, Command: fmt.Sprint(i)})
	}
	all := commands()
	size := len(all) * len(Entry{Event: Run, Command: "100"}.String()+"\n")
	if size < limit/2 || size > limit+100 || DroppedNote(path) == "" {
		t.Fatalf("%d bytes are kept, with the note %q", size, DroppedNote(path))
	}
	for i, command := range all {
		if want := fmt.Sprint(each - len(all) + i); command != want {
			t.Fatalf("entry %d is %s, want %s", i, command, want)
		}
	}
}

func TestFollow(t *testing.T) {
	path := t.TempDir() + "/log"
	ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
	defer cancel()
	seen, done := make(chan string, 8), make(chan error, 1)
	go func() { done <- Follow(ctx, path, func(e Entry) error { seen <- e.Command; return nil }) }()
	expect := func(want string) {
		t.Helper()
		select {
		case got := <-seen:
			if got != want {
				t.Fatalf("got %q, want %q", got, want)
			}
		case err := <-done:
			t.Fatalf("ended with %v before %q", err, want)
		}
	}
	log := New(path, 0, func(err error) { t.Error(err) })
	line := func(command string) string { return Entry{Time: noon, Event: Run, Command: command}.String() }

	must(t, log.append("damaged\n"+line("first")+"\n"+line("ha")))
	expect("first")
	must(t, log.append("lf\n"))
	expect("half")
	must(t, log.append(line("last")+"\n"), os.Rename(path, path+".1"), log.append(line("rotated")+"\n"))
	expect("last")
	expect("rotated")
	must(t, os.Truncate(path, 0), log.append(line("new")+"\n"))
	expect("new")
	must(t, log.append("v2\tanything\n"))
	if err := <-done; !errors.Is(err, ErrNewerFormat) {
		t.Errorf("got %v", err)
	}
}

func FuzzParse(f *testing.F) {
	f.Add("2026-03-04T12:00:05+0700\tOK\tc1\t%0\t0\t0.23s\t-\tls\r\n")
	f.Fuzz(func(t *testing.T, line string) {
		e, err := Parse(line)
		unsafe := strings.Count(e.String(), "\t") != 7 || strings.ContainsAny(e.String(), "\n\x1b")
		if err == nil && unsafe {
			t.Errorf("shown as %q", e)
		}
	})
}

func BenchmarkRecord(b *testing.B) {
	log := New(b.TempDir()+"/log", 0, func(err error) { b.Error(err) })
	for b.Loop() {
		log.Record(Entry{Event: Run, CommandID: "c1", Pane: "%0", Dir: "/repo", Command: "go test ./..."})
	}
}
