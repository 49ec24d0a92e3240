package tmuxsvc

import (
	"context"
	"slices"
	"strconv"
	"strings"
)

// ownOptions starts the names of the user options that this package sets.
const ownOptions = "@tmux-mcp-"

// batch passes users' text to arguments that tmux expands as formats. No
// escaping works in every release, but an option's value is never expanded again.
type batch struct{ before, after []command }

// literal returns a format that expands to text within [batch.around].
func (b *batch) literal(text string) string {
	if !strings.ContainsAny(text, "#%") && !strings.HasPrefix(text, "-") {
		return text
	}
	option := ownOptions + "text-" + strconv.Itoa(len(b.before))
	b.before = append(b.before, command{"set-option", "-s", "--", option, text})
	b.after = append(b.after, command{"set-option", "-su", option})
	return "#{" + option + "}"
}

// around returns cmd between the commands that set and unset its options.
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
