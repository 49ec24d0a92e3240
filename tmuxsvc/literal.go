package tmuxsvc

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// ownOptions starts the names of the user options that this package sets.
const ownOptions = "@tmux-mcp-"

// batch carries users' text into arguments that tmux expands as formats. No
// escaping works in every release, but an option's value is never expanded again.
type batch struct{ before, after []command }

// literal returns a format that expands to text within [batch.around].
func (b *batch) literal(text string) string {
	option := ownOptions + "text-" + strconv.Itoa(len(b.before))
	b.before = append(b.before, command{"set-option", "-s", "--", option, text})
	b.after = append(b.after, command{"set-option", "-su", option})
	return "#{" + option + "}"
}

// around returns the whole batch for cmd.
func (b *batch) around(cmd command) []command {
	return slices.Concat(b.before, []command{cmd}, b.after)
}

// printed picks cmd's output from that of the whole batch.
func (b *batch) printed(texts []string) string { return texts[len(b.before)] }

// run is [Server.do] for commands that print nothing.
func (s *Server) run(ctx context.Context, cmds ...command) error {
	_, err := s.do(ctx, cmds...)
	return err
}

// maxName keeps a name well within what one tmux command can carry.
const maxName = 1024

// checkName refuses a name or title that tmux would not give back as it is.
func checkName(what, name string) error {
	switch {
	case len(name) > maxName:
		return fmt.Errorf("a %s can be at most %d bytes long", what, maxName)
	case !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl):
		return fmt.Errorf("%s %q holds a tab, a newline or another control character, which tmux would rewrite", what, name)
	}
	return nil
}

func checkSessionName(name string) error {
	_, notPane := ParsePaneID(name)
	_, notWindow := ParseWindowID(name)
	_, notSession := ParseSessionID(name)
	switch {
	case name == "":
		return errors.New("a session name cannot be empty")
	case strings.ContainsAny(name, ".:"):
		return fmt.Errorf("session name %q holds '.' or ':', which tmux would rewrite; use '-' or '_'", name)
	case notPane == nil || notWindow == nil || notSession == nil:
		return fmt.Errorf("session name %q would be taken for an id; choose another", name)
	}
	return checkName("session name", name)
}
