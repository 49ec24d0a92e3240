package ssh

import (
	"strings"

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
	words = append(words, cmd.Argv...)
	for i, word := range words {
		words[i] = quote(word)
	}
	return "exec " + strings.Join(words, " ")
}

// quote leaves backslashes and single quotes outside the quotes, since fish
// gives them a meaning inside that other shells do not.
func quote(word string) string {
	if word == "" {
		return "''"
	}
	var b strings.Builder
	for word != "" {
		n := strings.IndexAny(word, `\'`)
		if n < 0 {
			n = len(word)
		}
		if n == 0 {
			n = 1
			b.WriteString(`\` + word[:n])
		} else {
			b.WriteString("'" + word[:n] + "'")
		}
		word = word[n:]
	}
	return b.String()
}
