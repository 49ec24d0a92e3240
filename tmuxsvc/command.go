package tmuxsvc

import (
	"errors"
	"strings"
)

// command is a tmux command and its arguments, each of them literal text.
type command []string

var errNUL = errors.New("tmux cannot take text that holds a NUL character")

// appendLine appends cmds as one control-mode line. tmux runs a line's commands
// back to back, and stops at the first that fails.
func appendLine(line []byte, cmds []command) ([]byte, error) {
	for i, cmd := range cmds {
		if i > 0 {
			line = append(line, "; "...)
		}
		for _, arg := range cmd {
			if strings.IndexByte(arg, 0) >= 0 {
				return nil, errNUL
			}
			line = append(appendQuoted(line, arg), ' ')
		}
	}
	return append(line, '\n'), nil
}

// appendQuoted escapes everything that tmux's parser would act on. Bytes above
// ASCII are escaped too: some versions take 0xff for the end of the input.
func appendQuoted(line []byte, arg string) []byte {
	line = append(line, '"')
	for i := range len(arg) {
		switch c := arg[i]; {
		case c < ' ' || c >= '~' || c == '"' || c == '\\' || c == '$':
			line = append(line, '\\', '0'+c>>6, '0'+c>>3&7, '0'+c&7)
		default:
			line = append(line, c)
		}
	}
	return append(line, '"')
}

// appendArgv appends cmds as a tmux client's arguments, where a trailing
// semicolon would otherwise end the command.
func appendArgv(argv []string, cmds []command) []string {
	for i, cmd := range cmds {
		if i > 0 {
			argv = append(argv, ";")
		}
		for _, arg := range cmd {
			if rest, ok := strings.CutSuffix(arg, ";"); ok {
				arg = rest + `\;`
			}
			argv = append(argv, arg)
		}
	}
	return argv
}
