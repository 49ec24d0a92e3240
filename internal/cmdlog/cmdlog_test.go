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

func all(Entry) bool { return true }

func plainFiles(path string) Files { return Files{Commands: File{Path: path}} }

// plainLog writes only a command log, as the first release did.
func plainLog(path string, limit int64, warn func(error)) *Log {
	log := New(Files{Commands: File{path, limit}}, Origin{})
	log.warn = warn
	return log
}

// readPlain visits a command log's entries in the order of its lines.
func readPlain(path string, visit func(Entry) error) error {
	r := reader{path: path, parse: parsePlain, visit: visit}
	defer r.close()
	return r.catchUp()
}

func TestFormat(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "commands.log")
	log := plainLog(path, 0, func(err error) { t.Error(err) })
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
	must(t, readPlain(path, func(e Entry) error { entries = append(entries, e); return nil }))
	encoded, err := json.Marshal(entries[1])
	if want := `{"version":1,"time":"2026-03-04T12:00:05+07:00","event":"OK","command_id":"c1","pane":"%0","exit_code":0,"command":"é","duration_ms":230}`; string(encoded) != want {
		t.Errorf("got %s, %v", encoded, err)
	}
}

func TestAnyTextIsOneHarmlessLine(t *testing.T) {
	testenv.Property(t, func(t *rapid.T) {
		text := rapid.String().Draw(t, "text") + string(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes"))
		text = strings.Repeat(text, rapid.SampledFrom([]int{1, 2000}).Draw(t, "times"))
		line := Entry{Time: noon, Event: Run, Dir: text, Command: text}.plainLine()
		if strings.Count(line, "\t") != 7 || len(line) > 3*maxField || !utf8.ValidString(line) ||
			strings.ContainsFunc(line, func(r rune) bool { return r != '\t' && unicode.IsControl(r) }) {
			t.Fatalf("line %q", line)
		}
		if e, err := parsePlain([]byte(line)); err != nil || e.plainLine() != line {
			t.Fatalf("read back as %q, %v", e.plainLine(), err)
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
		log := plainLog(dir+"/"+name, 0, func(error) { warnings++ })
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
	if err := readPlain(dir+"/fifo", nil); err == nil {
		t.Error("read a FIFO")
	}
	New(Files{}, Origin{}).Record(Entry{Event: Run})
}

func TestWritersDoNotInterleave(t *testing.T) {
	path := t.TempDir() + "/log"
	var writers sync.WaitGroup
	for _, letter := range []string{"a", "b", "c", "d"} {
		writers.Go(func() {
			log := plainLog(path, 0, func(err error) { t.Error(err) })
			for range 50 {
				log.Record(Entry{Event: Run, CommandID: letter, Command: strings.Repeat(letter, maxField)})
			}
		})
	}
	writers.Wait()
	whole := 0
	must(t, readPlain(path, func(e Entry) error {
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
		must(t, readPlain(path, func(e Entry) error { all = append(all, e.Command); return nil }))
		return all
	}
	// A log that is already past the limit survives its first rotation whole.
	must(t, os.WriteFile(path, []byte(strings.Repeat(Entry{Event: Run, Command: "old"}.plainLine()+"\n", 1000)), 0o600))
	plainLog(path, limit, func(err error) { t.Error(err) }).Record(Entry{Event: Run, Command: "new"})
	if all := commands(); len(all) != 1001 || plainFiles(path).DroppedNote() != "" {
		t.Errorf("%d entries, and the note %q", len(all), plainFiles(path).DroppedNote())
	}

	var running sync.WaitGroup
	for w := range writers {
		running.Go(func() {
			log := plainLog(path, limit, func(err error) { t.Error(err) })
			for i := range each {
				log.Record(Entry{Event: Run, Command: fmt.Sprint(w, " ", i)})
			}
		})
	}
	running.Wait()
	for i := range each {
		plainLog(path, limit, nil).Record(Entry{Event: Run, Command: fmt.Sprint(i)})
	}
	all := commands()
	size := len(all) * len(Entry{Event: Run, Command: "100"}.plainLine()+"\n")
	if size < limit/2 || size > limit+100 || plainFiles(path).DroppedNote() == "" {
		t.Fatalf("%d bytes are kept, with the note %q", size, plainFiles(path).DroppedNote())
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
	go func() {
		done <- Files{Events: File{Path: path}}.Follow(ctx, all, func(e Entry) error { seen <- e.Command; return nil })
	}()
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
	log := appender{File: File{Path: path}}
	line := func(command string) string { return `{"version":1,"event":"RUN","command":"` + command + `"}` }

	must(t, log.append("damaged\n"+line("first")+"\n"+line("half")[:20]))
	expect("first")
	must(t, log.append(line("half")[20:]+"\n"))
	expect("half")
	must(t, log.append(line("last")+"\n"), os.Rename(path, path+".1"), log.append(line("rotated")+"\n"))
	expect("last")
	expect("rotated")
	must(t, os.Truncate(path, 0), log.append(line("new")+"\n"))
	expect("new")
	must(t, log.append(`{"version":2,"event":[]}`+"\n"))
	if err := <-done; !errors.Is(err, ErrNewerFormat) {
		t.Errorf("got %v", err)
	}
}

func FuzzParse(f *testing.F) {
	f.Add("2026-03-04T12:00:05+0700\tOK\tc1\t%0\t0\t0.23s\t-\tls\r\n")
	f.Fuzz(func(t *testing.T, line string) {
		e, err := parsePlain([]byte(line))
		unsafe := strings.Count(e.plainLine(), "\t") != 7 || strings.ContainsAny(e.plainLine(), "\n\x1b")
		if err == nil && unsafe {
			t.Errorf("shown as %q", e.plainLine())
		}
	})
}

func BenchmarkRecord(b *testing.B) {
	log := plainLog(b.TempDir()+"/log", 0, func(err error) { b.Error(err) })
	for b.Loop() {
		log.Record(Entry{Event: Run, CommandID: "c1", Pane: "%0", Dir: "/repo", Command: "go test ./..."})
	}
}
