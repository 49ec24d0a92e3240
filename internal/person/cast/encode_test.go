package cast

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
	"github.com/tmux-mcp/tmux-mcp/tracking"
)

// play returns the output and the markers of a recording, every line of which must parse.
func play(t rapid.TB, file []byte) (printed string, markers []string) {
	t.Helper()
	header, events, _ := bytes.Cut(file, []byte("\n"))
	if !json.Valid(header) {
		t.Fatalf("header %q", header)
	}
	for line := range bytes.Lines(events) {
		var kind, text string
		if err := json.Unmarshal(line, &[]any{new(float64), &kind, &text}); err != nil {
			t.Fatalf("line %q: %v", line, err)
		}
		switch kind {
		case "o":
			printed += text
		case "m":
			markers = append(markers, text)
		}
	}
	return printed, markers
}

func TestEveryPageEndsWithALine(t *testing.T) {
	testenv.Property(t, func(t *rapid.T) {
		var e encoder
		e.header(size{80, 24}, time.Now(), rapid.String().Draw(t, "title"), true)
		var printed strings.Builder
		var labels []string
		for range rapid.IntRange(1, 30).Draw(t, "events") {
			text := strings.Repeat(rapid.StringN(1, 5, 10).Draw(t, "text"), rapid.IntRange(1, 60).Draw(t, "times"))
			if rapid.Bool().Draw(t, "marker") {
				e.unsplit(1000*time.Hour, marker, text)
				labels = append(labels, text)
			} else {
				e.output(time.Second, []byte(strings.Repeat(text, 9)))
				printed.WriteString(strings.Repeat(text, 9))
			}
		}
		for end := pageSize; end <= len(e.buf); end += pageSize {
			if e.buf[end-1] != '\n' {
				t.Fatalf("a line crosses offset %d", end)
			}
		}
		if got, markers := play(t, e.buf); got != printed.String() || strings.Join(markers, "|") != strings.Join(labels, "|") {
			t.Fatalf("played %q with markers %q", got, markers)
		}
	})
}

func TestResumingDropsWhatNoCheckpointCovers(t *testing.T) {
	dir := t.TempDir()
	var position tracking.Position
	if err := position.UnmarshalText([]byte("1lABCDEFGHIJ.7")); err != nil {
		t.Fatal(err)
	}
	record := func(text string) *writer {
		t.Helper()
		w, err := openWriter(Options{Dir: dir}, filepath.Join(dir, "checkpoint"), "box ../a b %1", size{80, 24})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(w.close)
		w.print([]byte(text))
		if err := w.commit(position); err != nil {
			t.Fatal(err)
		}
		return w
	}
	played := func(w *writer) string {
		t.Helper()
		file, err := os.ReadFile(w.saved.Path)
		if err != nil {
			t.Fatal(err)
		}
		printed, _ := play(t, file)
		return printed
	}

	first := record("caf\xc3")
	if _, err := first.file.WriteAt([]byte(strings.Repeat(`[9,"o","twice"]`+"\n", 9)+`[9,"o","to`), first.saved.Length); err != nil {
		t.Fatal(err)
	}
	second := record("\xa9 au lait")
	if got := played(second); got != "café au lait" || !strings.HasSuffix(second.saved.Path, "Z-box-a-b-1.cast") {
		t.Errorf("%s plays %q", second.saved.Path, got)
	}

	if err := os.Remove(second.saved.Path); err != nil {
		t.Fatal(err)
	}
	if got := played(record("mo\x1b[6nre")); got != "more" {
		t.Errorf("after the file was collected, a new one plays %q", got)
	}
}
