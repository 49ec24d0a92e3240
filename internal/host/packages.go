package host

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"sync/atomic"
	"time"
	"unicode"

	"github.com/tmux-mcp/tmux-mcp/sandbox"
)

// installation is the install of a sandbox's packages, which new work waits for. A nil one is done.
type installation struct {
	done chan struct{}
	// line is the latest of its output.
	line atomic.Pointer[string]
	// failure is taken by the first work that waited. Later work goes on without the packages.
	failure atomic.Pointer[error]
}

// startInstallation returns at once, so that it delays neither initialize nor calls that only read.
func startInstallation(box *sandbox.Sandbox, log io.Writer) *installation {
	if !box.Packages().Pending() || box.Stale() != nil { // a stale one restarts first
		return nil
	}
	i := &installation{done: make(chan struct{})}
	i.line.Store(new("starting"))
	go func() {
		defer close(i.done)
		err := box.Packages().Install(context.Background(), func(line string) {
			line = strings.Join(strings.FieldsFunc(line, unicode.IsControl), " ") // the log may be a terminal
			i.line.Store(&line)
			fmt.Fprintln(log, "tmux-mcp: packages:", line)
		})
		if err != nil {
			slog.Warn("cannot install packages", "error", err)
			i.failure.Store(&err)
		}
	}()
	return i
}

// await calls progress, unless it is nil, each second.
func (i *installation) await(ctx context.Context, progress func(message string)) error {
	if i == nil {
		return nil
	}
	for {
		select {
		case <-i.done:
			if err := i.failure.Swap(nil); err != nil {
				return fmt.Errorf("%w\nThis call did nothing. The sandbox works without them, so you can repeat it", *err)
			}
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(time.Second):
			if progress != nil {
				progress("installing packages: " + *i.line.Load())
			}
		}
	}
}
