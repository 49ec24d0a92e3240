package ssh

import (
	"github.com/tmux-mcp/tmux-mcp/internal/sys/shellquote"
	"github.com/tmux-mcp/tmux-mcp/spawn"
)

// commandLine returns the text that makes a login shell run cmd. It relies
// only on what fish and the POSIX shells have in common, and leaves the rest to sh.
func commandLine(cmd spawn.Command) string {
	var words []string
	if cmd.Dir != "" {
		words = append(words, "sh", "-c", `CDPATH= cd -- "$0" && exec "$@"`, cmd.Dir)
	}
	if len(cmd.Env) > 0 {
		// env would take a program with "=" in its path for one more variable.
		words = append(append(append(words, "env", "--"), cmd.Env...), "sh", "-c", `exec "$@"`, "sh")
	}
	if cmd.Tied {
		words = append(words, "sh", "-c", drainScript, "sh")
	}
	return "exec " + shellquote.Line(append(words, cmd.Argv...)...)
}

// drainScript passes on its arguments' output and exit status, and goes on
// reading that output once the connection has gone.
const drainScript = `exec 3>&1; exit "$({ { "$@" 3>&- 4>&-; echo $? >&4; } | { cat >&3; cat >/dev/null; }; } 4>&1)"`
