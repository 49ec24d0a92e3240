package home

import (
	"os"
	"path/filepath"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/secret"
)

// systemFiles are the machine's own settings for the tools, relative to /etc.
var systemFiles = []string{"gitconfig", "npmrc", "../usr/etc/npmrc", "../usr/local/etc/npmrc", "pip.conf", "xdg/pip/pip.conf", "uv/uv.toml"}

// SystemFilesWithCredentials returns the machine's settings that must be hidden.
// [Sync] puts the rest of what they hold into the home.
func SystemFilesWithCredentials(etc string) (files []string) {
	for _, name := range systemFiles {
		if path := filepath.Join(etc, name); HasCredentials(path) {
			files = append(files, path)
		}
	}
	return files
}

// HasCredentials reports whether a file of settings holds a credential.
func HasCredentials(path string) bool {
	text, _ := paths.ReadRegular(os.OpenFile, path, maxFile)
	return len(text) > 0 && secret.InSettings(text)
}
