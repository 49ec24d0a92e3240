package cli

import (
	"context"
	"encoding/json"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"golang.org/x/term"

	"github.com/tmux-mcp/tmux-mcp/internal/term/termtext"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

func isTerminal(stream any) bool {
	f, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// watchSize gives a terminal's size after it changes, until ctx ends.
func watchSize(ctx context.Context, fd int) <-chan tmuxsvc.Resize {
	changed, sizes := make(chan os.Signal, 1), make(chan tmuxsvc.Resize)
	signal.Notify(changed, syscall.SIGWINCH)
	go func() {
		defer signal.Stop(changed)
		var size tmuxsvc.Resize
		var pending chan<- tmuxsvc.Resize // nil while there is nothing new
		for {
			select {
			case <-changed:
				size.Width, size.Height, _ = term.GetSize(fd)
				pending = sizes
			case pending <- size:
				pending = nil
			case <-ctx.Done():
				return
			}
		}
	}()
	return sizes
}

func visible(text string) string { return termtext.Visible(text) }

// oneLine is visible for a cell of a table.
func oneLine(text string) string {
	return strings.ReplaceAll(strings.ReplaceAll(visible(text), "\n", `\n`), "\t", `\t`)
}

// jsonLines returns an encoder that writes a value on each line.
func jsonLines(w io.Writer) *json.Encoder {
	enc := json.NewEncoder(w)
	enc.SetEscapeHTML(false)
	return enc
}
