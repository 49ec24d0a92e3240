package e2e

import (
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

// Equal fails the test unless the values are deeply equal.
func Equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s = %.2000s, want %.2000s", what, fmt.Sprintf("%#v", got), fmt.Sprintf("%#v", want))
	}
}

// Contains fails the test for each part that the text lacks.
func Contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%.2000s", part, text)
		}
	}
}

// Absent fails the test if there is anything at the path.
func Absent(t testing.TB, path string) {
	t.Helper()
	if _, err := os.Lstat(path); err == nil {
		t.Errorf("%s exists", path)
	}
}

// Shows waits until a pane, as read returns it, has the text.
//
// A terminal passes on a line and its newline one after the other, so the caret
// may still be at the end of the text. [Tmux.Await] can wait for it to move.
func Shows(t testing.TB, pane, text string, read func() string) {
	t.Helper()
	var screen string
	defer func() {
		if !strings.Contains(screen, text) {
			t.Logf("pane %s:\n%s", pane, screen)
		}
	}()
	testenv.Eventually(t, fmt.Sprintf("%q in pane %s", text, pane), func() bool {
		screen = read()
		return strings.Contains(screen, text)
	})
}

// Grows returns a check that waits for a file to grow, and wants what was added
// since the last check to be exactly the text.
func Grows(t testing.TB, file string) func(text string) {
	seen := 0
	return func(text string) {
		t.Helper()
		var all []byte
		testenv.Eventually(t, fmt.Sprintf("%q in %s", text, file), func() bool {
			all, _ = os.ReadFile(file) // it may not exist yet
			return len(all) >= seen+len(text)
		})
		if added := string(all[seen:]); added != text {
			t.Errorf("%s grew by %q, want %q", file, added, text)
		}
		seen = len(all)
	}
}
