package tmuxsvc

import (
	"context"
	"crypto/rand"
)

// scratchPrefix starts the names of buffers that live only within one batch.
const scratchPrefix = "tmux-mcp-scratch-"

// File is a file for the tmux server to write, where it runs and as it sees it.
type File struct {
	Path    string
	Content string
}

// Deliver has the server write files, then puts input on the pane's terminal
// byte for byte. Unlike keys, input goes past copy-mode and is not copied to
// synchronized panes. Either part may be absent.
func (s *Server) Deliver(ctx context.Context, pane PaneID, input string, files ...File) error {
	c, err := s.connect(ctx)
	if err != nil {
		return err
	}
	scratch := scratchPrefix + rand.Text()[:8]
	var cmds []command
	for _, f := range files {
		cmds = append(cmds,
			command{"set-buffer", "-b", scratch, "--", f.Content},
			command{"save-buffer", "-b", scratch, escapeFormat(f.Path)},
			command{"delete-buffer", "-b", scratch})
	}
	if input != "" {
		paste := command{"paste-buffer", "-dr", "-b", scratch, "-t", pane.arg()}
		if c.version.atLeast(3, 7) {
			paste = append(paste, "-S") // or it would spell out control characters
		}
		cmds = append(cmds, command{"set-buffer", "-b", scratch, "--", input}, paste)
	}
	if _, err = s.do(ctx, cmds...); err != nil {
		_, _ = s.do(ctx, command{"delete-buffer", "-b", scratch})
	}
	return err
}
