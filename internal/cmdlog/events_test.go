package cmdlog

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"
)

func bothFiles(t *testing.T) Files {
	dir := t.TempDir()
	return Files{Events: File{Path: dir + "/events.log"}, Commands: File{Path: dir + "/commands.log"}}
}

func TestEachCommandIsReadOnceFromEitherFile(t *testing.T) {
	files := bothFiles(t)
	must(t, os.WriteFile(files.Commands.Path, []byte("2026-03-04T12:00:04+0700\tRUN\tc1\t%0\t-\t-\t/w\tfrom the first release\n"), 0o600))
	log := New(files, Origin{Workspace: "/w", Sandbox: "box", Client: Person})
	log.Record(Entry{Time: noon.Add(time.Second), Event: OK, CommandID: "c1", Client: "agent", Command: "two\nlines\x1b", Elapsed: time.Second})
	log.Record(Entry{Time: noon, Event: Block, Kind: "file", Text: "logged late"})

	entries, err := files.Read(all)
	must(t, err)
	var got []string
	for _, e := range entries {
		got = append(got, fmt.Sprint(e.Event, "|", e.Workspace, "|", e.Sandbox, "|", e.Client, "|", e.Elapsed, "|", e.Command, e.Text))
	}
	want := []string{"RUN||||0s|from the first release", "BLOCK|/w|box|cli|0s|logged late", "OK|/w|box|agent|1s|two\nlines?"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
	if plain, _ := os.ReadFile(files.Commands.Path); strings.Count(string(plain), "\n") != 2 {
		t.Errorf("the command log has more than commands:\n%s", plain)
	}
}

func TestAFloodIsBounded(t *testing.T) {
	files := bothFiles(t)
	throttle := NewThrottle(New(files, Origin{}))
	for i := range 10 * maxPerWindow {
		throttle.Record(Entry{Time: noon, Event: Block, Text: fmt.Sprint(i/2, strings.Repeat("x", 5000))})
	}
	throttle.Record(Entry{Time: noon.Add(throttleWindow + 1), Event: Block, Text: "later"})
	entries, err := files.Read(all)
	must(t, err)
	if len(entries) != maxPerWindow+2 {
		t.Fatalf("%d entries", len(entries))
	}
	if second := entries[1].Text; second[0] != '1' || len(second) > maxThrottled || entries[maxPerWindow].Kind != KindOverflow || entries[maxPerWindow+1].Text != "later" {
		t.Errorf("the second is %q, and the last are %+v", second, entries[maxPerWindow:])
	}
}
