package tmuxsvc

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// scratchPrefix starts the names of buffers that live only within one batch.
const scratchPrefix = "tmux-mcp-scratch-"

// File is a file for the tmux server to write, where it runs and as it sees it.
type File struct {
	Path    string
	Content string
	// Unchecked saves a round trip: the input is sent even if this write fails.
	Unchecked bool
}

// Deliver has the server write files, then puts input on the pane's terminal
// byte for byte. Unlike keys, input goes past copy-mode (or, before tmux 3.2,
// ends it) and is not copied to synchronized panes. Either part may be absent,
// and no input is sent unless the files were written.
func (s *Server) Deliver(ctx context.Context, pane PaneID, input string, files ...File) error {
	return s.deliverUnless(ctx, isDead, pane, input, files)
}

// DeliverTagged is Deliver for a pane that must still have a tag, from a sender that
// has not been revoked. Both are made of letters and digits. Otherwise the pane is
// dead to the caller: a server that has restarted gives the same ids to other panes.
func (s *Server) DeliverTagged(ctx context.Context, pane PaneID, tag, sender, input string, files ...File) error {
	if !isWord(tag + sender) {
		return fmt.Errorf("the tag %q or the sender %q is not made of letters and digits", tag, sender)
	}
	retagged := "#{!=:#{" + s.tagOption() + "}," + tag + "}"
	revoked := "#{m:*." + sender + ".*,#{" + s.revokedOption() + "}}"
	return s.deliverUnless(ctx, "#{||:"+isDead+",#{||:"+retagged+","+revoked+"}}", pane, input, files)
}

// Revoke refuses all later input from a sender of [Server.DeliverTagged] to a pane.
func (s *Server) Revoke(ctx context.Context, pane PaneID, sender string) error {
	return s.run(ctx, command{"set-option", "-pa", "-t", pane.arg(), s.revokedOption(), "." + sender + "."})
}

func (s *Server) revokedOption() string { return s.tagOption() + "-revoked" }

func isWord(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

func (s *Server) deliverUnless(ctx context.Context, gone string, pane PaneID, input string, files []File) error {
	scratch := newScratch()
	err := s.deliver(ctx, gone, scratch, pane, input, files)
	if err != nil {
		s.dropScratch(ctx, scratch)
	}
	return explainPaste(pane, err)
}

func (s *Server) deliver(ctx context.Context, gone, scratch string, pane PaneID, input string, files []File) error {
	cmds := writeCommands(scratch, files)
	// A failed write does not stop its batch, so checked files go in a batch of their own.
	writeFirst := input == "" || slices.ContainsFunc(files, func(f File) bool { return !f.Unchecked })
	if writeFirst && len(files) > 0 {
		if err := s.run(ctx, cmds...); err != nil {
			return err
		}
		cmds = nil
	}
	version, err := s.Version(ctx)
	if err != nil || input == "" {
		return err
	}
	if !version.atLeast(3, 2) {
		// Copy-mode blocks the pane's input and output.
		if err := s.ExitMode(ctx, pane); err != nil {
			return err
		}
	}
	cmds = append(cmds, command{"set-buffer", "-b", scratch, "--", input})
	return s.run(ctx, append(cmds, pasteCommands(version, gone, pane, scratch, "-dr")...)...)
}

func writeCommands(scratch string, files []File) (cmds []command) {
	for _, f := range files {
		var b batch
		cmds = append(cmds, command{"set-buffer", "-b", scratch, "--", f.Content})
		cmds = append(cmds, b.around(command{"save-buffer", "-b", scratch, b.literal(f.Path)})...)
		cmds = append(cmds, command{"delete-buffer", "-b", scratch})
	}
	return cmds
}

func newScratch() string { return scratchPrefix + rand.Text()[:8] }

func (s *Server) dropScratch(ctx context.Context, scratch string) {
	_ = s.run(context.WithoutCancel(ctx), dropBuffer(scratch)...)
}

// deadPane is an unknown tmux command, run to abort a batch.
const deadPane = "pane-has-exited"

const isDead = "#{pane_dead}"

// pasteCommands paste a buffer as it is, unless the format gone is true of the
// pane. A paste into a dead one crashes tmux before 3.4.
func pasteCommands(version Version, gone string, pane PaneID, buffer string, flags ...string) []command {
	paste := append(command{"paste-buffer", "-b", buffer, "-t", pane.arg()}, flags...)
	if version.atLeast(3, 7) {
		paste = append(paste, "-S") // or tmux would escape control characters
	}
	return []command{{"if-shell", "-F", "-t", pane.arg(), gone, deadPane}, paste}
}

func explainPaste(pane PaneID, err error) error {
	refusal, ok := errors.AsType[*Error](err)
	isDead := ok && (strings.HasSuffix(refusal.Message, deadPane) || strings.HasSuffix(refusal.Message, "pane has exited"))
	if isDead {
		return fmt.Errorf("pane %s: %w", pane, ErrPaneDead)
	}
	return err
}
