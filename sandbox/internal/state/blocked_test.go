package state

import (
	"os"
	"slices"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
)

func TestARefusalBelongsToTheCommandThatMetIt(t *testing.T) {
	stateDir := t.TempDir()
	dir := DirOf(stateDir, "box")
	if err := os.MkdirAll(string(dir.Commands()), 0o700); err != nil {
		t.Fatal(err)
	}
	log := NewBlockedLog(dir, spec.Spec{StateDir: stateDir})
	const pane, otherPane = 7, 8
	log.Add(spec.Blocked{What: "in no pane"})
	log.Add(spec.Blocked{What: "in another pane", Pane: otherPane})
	// The second begins before anybody has ended the first.
	for _, id := range []string{"first", "second"} {
		if err := dir.Commands().Begin(t.TempDir(), pane, id); err != nil {
			t.Fatal(err)
		}
		log.Add(spec.Blocked{What: "by " + id, Pane: pane})
	}
	for _, id := range []string{"first", "second"} {
		var got []string
		for _, b := range dir.BlockedSince(0, pane, id) {
			got = append(got, b.What)
		}
		if want := []string{"in no pane", "by " + id}; !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
