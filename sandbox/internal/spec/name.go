package spec

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
)

const (
	maxName        = 64
	nameCharacters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_."
)

// DefaultName returns the name of a workspace's default sandbox.
func DefaultName(workspace string) string {
	workspace = paths.Real(workspace)
	base := strings.Map(func(r rune) rune {
		if strings.ContainsRune(nameCharacters, r) {
			return r
		}
		return '-'
	}, filepath.Base(workspace))
	base = cmp.Or(strings.Trim(base[:min(len(base), 24)], "-._"), "workspace")
	sum := sha256.Sum256([]byte(workspace))
	return fmt.Sprintf("%s-%x", base, sum[:4])
}

// CheckName reports whether name can name a sandbox.
func CheckName(name string) error {
	if name == "" || len(name) > maxName || name[0] == '.' || name[0] == '-' || strings.Trim(name, nameCharacters) != "" {
		return fmt.Errorf("%.80q cannot name a sandbox: use up to %d letters, digits, '_', '.' and '-', and start with a letter, a digit or '_'", name, maxName)
	}
	return nil
}
