package spool

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// write runs the writer, with a ring of three segments of 10,000 bytes, and returns what it kept.
func write(t *testing.T, dir, input, serverSegments string) (kept string) {
	t.Helper()
	script, _ := filepath.Abs("scripts/spool.sh")
	writer := exec.CommandContext(t.Context(), "/bin/sh", script, dir, "0", "10000", "3", serverSegments)
	writer.Stdin = strings.NewReader(input)
	if out, err := writer.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	for n := range len(input)/10_000 + 1 {
		segment, _ := os.ReadFile(filepath.Join(dir, fmt.Sprint(n)))
		kept += string(segment)
	}
	return kept
}

func TestASpoolIsARing(t *testing.T) {
	var all strings.Builder
	for n := range 20_000 {
		fmt.Fprintln(&all, n)
	}
	kept := write(t, filepath.Join(t.TempDir(), "1key"), all.String(), "100")
	if want := fmt.Sprintf("%s\x1b]7770;1key;closed;;%d;;;\a\n", all.String()[80_000:], all.Len()); kept != want {
		t.Errorf("%d bytes were kept, and want the last %d", len(kept), len(want))
	}
}

func TestAServersSpoolsShareABound(t *testing.T) {
	const panes, bound = 6, 4
	dir := t.TempDir()
	for n := range panes {
		write(t, filepath.Join(dir, fmt.Sprint("1key", n)), strings.Repeat("x", 25_000), fmt.Sprint(bound))
	}
	full, _ := filepath.Glob(filepath.Join(dir, "*", "[01]"))
	last, _ := filepath.Glob(filepath.Join(dir, "*", "2"))
	// A segment counts as full once the next one exists.
	if len(full) < bound || len(full) > bound+1 || len(last) != panes {
		t.Errorf("kept the full segments %q, and the last ones %q", full, last)
	}
}
