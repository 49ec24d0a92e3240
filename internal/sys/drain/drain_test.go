package drain_test

import (
	"errors"
	"io"
	"os"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/drain"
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

func TestAWriterThatNeverStopsIsLeft(t *testing.T) {
	pipe, inherited, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer inherited.Close()
	r := drain.New(pipe, time.Hour)
	defer r.Close()
	go func() {
		for flood := make([]byte, 64<<10); ; {
			if _, err := inherited.Write(flood); err != nil {
				return
			}
		}
	}()
	r.ProcessEnded()
	if n, err := io.CopyN(io.Discard, r, 16<<20); !errors.Is(err, io.EOF) {
		t.Errorf("read %d bytes, and then: %v", n, err)
	}
}
