package tmuxsvc

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/spawn"
)

// MinMaxLine is the least [Terminal.MaxLine] of any system.
const MinMaxLine = 1023

// Terminal is how a pane's terminal treats input now.
type Terminal struct {
	// Canonical says that the kernel collects whole lines, and drops what is past MaxLine bytes.
	Canonical bool
	MaxLine   int
	// Signals says that Ctrl-C interrupts. Line editors keep that on; ssh and vim do not.
	Signals bool
}

// Terminal reads the modes of a [PaneDetail.TTY]. tmux does not know them, so this starts a process.
func (s *Server) Terminal(ctx context.Context, tty string) (Terminal, error) {
	var out strings.Builder
	if err := spawn.Run(ctx, s.cfg.Starter, []string{"sh", "-c", `uname; stty -a <"$1"`, "sh", tty}, nil, &out); err != nil {
		return Terminal{}, fmt.Errorf("read the modes of %s with stty: %w", tty, err)
	}
	words := strings.Fields(out.String())
	t := Terminal{Canonical: !slices.Contains(words, "-icanon"), Signals: !slices.Contains(words, "-isig"), MaxLine: MinMaxLine}
	if slices.Contains(words, "Linux") {
		t.MaxLine = 4095
	}
	return t, nil
}
