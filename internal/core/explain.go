package core

import (
	"slices"

	"github.com/tmux-mcp/tmux-mcp/sandbox"
)

// explain adds to the advice of a command that has ended how its sandbox made it fail.
func (c *Core) explain(cmd Command) Command {
	s := c.servers.peek(cmd.Server)
	if cmd.ExitCode == nil || s == nil || s.box == nil {
		return cmd
	}
	out, err := c.Output(cmd)
	if err != nil {
		return cmd
	}
	defer out.Close()
	excerpt, _ := out.Excerpt(32 << 10) // whoever reads the output reports a failure
	notes := s.box.Explain(sandbox.Outcome{Text: cmd.Text, Dirs: []string{cmd.StartCwd, cmd.Cwd}, ExitCode: *cmd.ExitCode, Output: excerpt.Text})
	cmd.Advice = slices.Concat(cmd.Advice, notes)
	return cmd
}
