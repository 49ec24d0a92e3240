package tmuxsvc

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
)

// scratchPrefix starts the names of buffers that live only within one batch.
const scratchPrefix = "tmux-mcp-scratch-"

// File is a file for the tmux server to write, where it runs and as it sees it.
type File struct {
	Path    string
	Content string
}

// Deliver has the server write files, then puts input on the pane's terminal
// byte for byte. Unlike keys, input goes past copy-mode (or, before tmux 3.2,
// ends it) and is not copied to
// synchronized panes. Either part may be absent, and no input is sent unless
// the files were written.
func (s *Server) Deliver(ctx context.Context, pane PaneID, input string, files ...File) error {
	if err := s.writeFiles(ctx, files); err != nil || input == "" {
		return err
	}
	version, err := s.Version(ctx)
	if err != nil {
		return err
	}
	if !version.atLeast(3, 2) {
		// Copy-mode holds up the pane's input and output.
		if err := s.ExitMode(ctx, pane); err != nil {
			return err
		}
	}
	scratch := newScratch()
	err = s.run(ctx, append([]command{{"set-buffer", "-b", scratch, "--", input}}, pasteCommands(version, pane, scratch, "-dr")...)...)
	if err != nil {
		s.dropScratch(ctx, scratch)
	}
	return explainPaste(pane, err)
}

// writeFiles is a batch of its own, since a failed write does not stop one.
func (s *Server) writeFiles(ctx context.Context, files []File) error {
	if len(files) == 0 {
		return nil
	}
	scratch := newScratch()
	var cmds []command
	for _, f := range files {
		var b batch
		cmds = append(cmds, command{"set-buffer", "-b", scratch, "--", f.Content})
		cmds = append(cmds, b.around(command{"save-buffer", "-b", scratch, b.literal(f.Path)})...)
	}
	err := s.run(ctx, append(cmds, command{"delete-buffer", "-b", scratch})...)
	if err != nil {
		s.dropScratch(ctx, scratch)
	}
	return err
}

func newScratch() string { return scratchPrefix + rand.Text()[:8] }

func (s *Server) dropScratch(ctx context.Context, scratch string) {
	_ = s.run(context.WithoutCancel(ctx), dropBuffer(scratch)...)
}

// deadPane is no tmux command, so running it fails a batch.
const deadPane = "pane-has-exited"

// pasteCommands paste a buffer as it is. A paste into a dead pane crashes tmux before 3.4.
func pasteCommands(version Version, pane PaneID, buffer string, flags ...string) []command {
	paste := append(command{"paste-buffer", "-b", buffer, "-t", pane.arg()}, flags...)
	if version.atLeast(3, 7) {
		paste = append(paste, "-S") // or it would spell out control characters
	}
	return []command{{"if-shell", "-F", "-t", pane.arg(), "#{pane_dead}", deadPane}, paste}
}

func explainPaste(pane PaneID, err error) error {
	refusal, ok := errors.AsType[*Error](err)
	if ok && (strings.HasSuffix(refusal.Message, deadPane) || strings.HasSuffix(refusal.Message, "pane has exited")) {
		return fmt.Errorf("pane %s: %w", pane, ErrPaneDead)
	}
	return err
}
