package tmuxsvc

import (
	"fmt"
	"path/filepath"
)

// Defaults returns a [Config.ConfigFile] for a server that nobody else has set up.
// It has to be a file, because a pane keeps the history limit from when it was created.
// Paste detection is off, because a relay can deliver typed keys all at once.
func Defaults(historyLimit int) string {
	return fmt.Sprintf(`set-option -g history-limit %d
set-option -g default-terminal screen-256color
set-option -g update-environment ''
set-option -s escape-time 10
set-option -g assume-paste-time 0
set-environment -g PAGER cat
set-environment -g GIT_PAGER cat
`, historyLimit)
}

// DefaultShell returns the line of a [Config.ConfigFile] that sets the shell of panes
// made with no command. It is empty unless path is absolute, as tmux requires.
func DefaultShell(path string) string {
	line, err := appendLine(nil, []command{{"set-option", "-g", "default-shell", path}})
	if err != nil || !filepath.IsAbs(path) {
		return ""
	}
	return string(line)
}

// AttachArgv returns the command with which a person attaches to a server that is not sandboxed.
func (c Config) AttachArgv() []string {
	c.ConfigFile = ""
	return append(c.clientArgv(), "attach")
}
