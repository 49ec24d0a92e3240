package packages

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
)

// ListFile returns the file in a sandbox's home with the names that the agent has
// installed, one on a line. They are installed again on a root that lacks them. The sandbox can
// write it, so it is read only inside, and a name in it is checked like one that was typed.
func (m Manager) ListFile(home string) string {
	return filepath.Join(home, ".local/state/tmux-mcp", string(m)+".v1.list")
}

func (m Manager) remembered(home string) []string {
	text, _ := paths.ReadRegular(os.OpenFile, m.ListFile(home), 1<<20)
	return slices.DeleteFunc(strings.Fields(string(text)), func(name string) bool { return CheckName(name) != nil })
}

// remember updates the list after a request has succeeded.
func (m Manager) remember(home string, r Request) error {
	if len(r.Names) == 0 {
		return nil
	}
	names := without(m.remembered(home), r.Names)
	if r.Action == Install {
		names = append(names, r.Names...)
	} else {
		names = without(names, m.Missing(names)) // those that depended on them went too
	}
	file := m.ListFile(home)
	if len(names) == 0 {
		return os.RemoveAll(file)
	}
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return err
	}
	return paths.Replace(file, []byte(strings.Join(names, "\n")+"\n"))
}
