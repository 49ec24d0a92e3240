package e2e

import (
	"fmt"
	"os"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testenv"
)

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
