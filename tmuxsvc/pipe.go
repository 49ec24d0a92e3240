package tmuxsvc

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
)

func (s *Server) tagOption() string { return ownOptions + s.cfg.Owner }

// ErrChanged means that a pane's tag or pipe is no longer as the caller saw it.
var ErrChanged = errors.New("another process has changed the pane's tag or pipe")

// changedPane is no tmux command, so running it fails a batch.
const changedPane = "pane-has-changed"

// Tag leaves a label on a pane, which [Pane.Tag] then reports. If the pane's tag
// or pipe is no longer as in pane, it does nothing, and the error is [ErrChanged].
func (s *Server) Tag(ctx context.Context, pane Pane, tag string) error {
	return s.tagAnd(ctx, pane, tag)
}

func (s *Server) tagAnd(ctx context.Context, pane Pane, tag string, more ...command) error {
	now, seen := "#{pane_pipe}", "0"
	if pane.Piped {
		seen = "1"
	}
	if isWord(pane.Tag) { // any other could not be written in a format
		now, seen = now+"#{"+s.tagOption()+"}", seen+pane.Tag
	}
	err := s.run(ctx, append([]command{
		{"has-session", "-t", pane.ID.arg()},
		{"if-shell", "-F", "-t", pane.ID.arg(), "#{!=:" + now + "," + seen + "}", changedPane},
		{"set-option", "-p", "-t", pane.ID.arg(), s.tagOption(), tag},
	}, more...)...)
	if refusal, ok := errors.AsType[*Error](err); ok && strings.HasSuffix(refusal.Message, changedPane) {
		return ErrChanged
	}
	return explainPaste(pane.ID, err)
}

// Pipe is [Server.Tag] that also feeds all that the pane prints from now on to a
// shell command, which the server runs and which outlives us. A pane has one pipe,
// so this closes any other. In the same step it gives the pane input, if there is any.
func (s *Server) Pipe(ctx context.Context, pane Pane, tag, shellCommand, input string) error {
	version, err := s.Version(ctx)
	if err != nil {
		return err
	}
	// pipe-pane expands its command as a format, and with strftime.
	const option = ownOptions + "pipe"
	cmds := []command{
		{"if-shell", "-F", "-t", pane.ID.arg(), isDead, deadPane},
		{"set-option", "-p", "-t", pane.ID.arg(), option, shellCommand},
		{"pipe-pane", "-t", pane.ID.arg(), "#{" + option + "}"},
		{"set-option", "-pu", "-t", pane.ID.arg(), option},
	}
	if input != "" {
		scratch := newScratch()
		cmds = append(cmds, command{"set-buffer", "-b", scratch, "--", input})
		cmds = append(cmds, pasteCommands(version, isDead, pane.ID, scratch, "-dr")...)
	}
	return s.tagAnd(ctx, pane, tag, cmds...)
}

// Print has text appear on a pane's terminal as if its program had printed it. It
// does not wait for that. Unlike most calls, it has the server start a process.
func (s *Server) Print(ctx context.Context, pane PaneID, text string) error {
	var octal strings.Builder // neither a format nor the shell acts on it
	for _, c := range []byte(text) {
		fmt.Fprintf(&octal, `\%03o`, c)
	}
	// tmux would show any output or failure in the pane.
	return s.run(ctx, command{"run-shell", "-b", "-t", pane.arg(), "exec 2>/dev/null; printf '" + octal.String() + "' >>'#{pane_tty}'; exit 0"})
}

// Tap copies what a pane prints to w without taking its pipe, through a second
// control client. It is slower than a pipe, ends with this process, and can miss
// the last bytes of an exiting pane. done closes when the copying has ended;
// stop ends it.
func (s *Server) Tap(ctx context.Context, pane Pane, w io.Writer) (stop func(), done <-chan struct{}, err error) {
	prefix := []byte("%output " + pane.ID.text + " ")
	c, _, err := s.startClient(ctx, []command{attachCommand(pane.Session.arg())}, func(line []byte) {
		if data, ok := bytes.CutPrefix(line[:len(line)-1], prefix); ok {
			_, _ = w.Write(unescapeOutput(data))
		}
	})
	if err != nil {
		return nil, nil, err
	}
	return c.close, c.done, nil
}

// unescapeOutput decodes the octal escapes of a %output line, in place.
func unescapeOutput(data []byte) []byte {
	out := data[:0]
	for i := 0; i < len(data); i++ {
		c := data[i]
		if c == '\\' && i+3 < len(data) {
			c = (data[i+1]-'0')<<6 | (data[i+2]-'0')<<3 | (data[i+3] - '0')
			i += 3
		}
		out = append(out, c)
	}
	return out
}
