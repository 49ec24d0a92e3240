package drain_test

import (
	"io"
	"os"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/tmux-mcp/tmux-mcp/internal/drain"
)

func TestReaderThatIsLateGetsEverything(t *testing.T) {
	pipe, inherited, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer inherited.Close()
	r := drain.New(pipe, 0)
	defer r.Close()
	want := strings.Repeat("last words ", 100)
	if _, err := inherited.WriteString(want); err != nil {
		t.Fatal(err)
	}
	r.ProcessEnded()
	if got, err := io.ReadAll(iotest.HalfReader(r)); string(got) != want || err != nil {
		t.Errorf("got %d bytes of %d, %v", len(got), len(want), err)
	}
}
