package tmuxsvc

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"strings"
)

func (s *Server) tagOption() string { return ownOptions + s.cfg.Owner }

// Tag leaves a label on a pane, which [Pane.Tag] then reports.
func (s *Server) Tag(ctx context.Context, pane PaneID, tag string) error {
	return s.run(ctx, s.tagCommand(pane, tag))
}

func (s *Server) tagCommand(pane PaneID, tag string) command {
	return command{"set-option", "-p", "-t", pane.arg(), s.tagOption(), tag}
}

// Pipe tags a pane and feeds all that it prints from now on to a shell command,
// which the server runs and which outlives us. A pane has one pipe, so this
// closes any other.
func (s *Server) Pipe(ctx context.Context, pane PaneID, tag, shellCommand string) error {
	// pipe-pane expands its command as a format, and with strftime.
	const option = ownOptions + "pipe"
	return s.run(ctx,
		command{"set-option", "-p", "-t", pane.arg(), option, shellCommand},
		command{"pipe-pane", "-t", pane.arg(), "#{" + option + "}"},
		command{"set-option", "-pu", "-t", pane.arg(), option},
		s.tagCommand(pane, tag))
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
