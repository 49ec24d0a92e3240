package home

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/secret"
)

// Limits on the files that settings name.
const (
	maxFile   = 2 << 20
	maxCopied = 16 << 20
	maxDepth  = 8
)

var errControlled = errors.New("the sandbox can change it")

// read reads one of the user's files. It refuses one that the sandbox can write
// or redirect, since that could name, or be, a secret.
func (d *draft) read(path string) ([]byte, error) {
	if !filepath.IsAbs(path) || !paths.Exists(path) {
		return nil, fs.ErrNotExist
	}
	if d.Spec.Controls(paths.Resolve(path)) {
		return nil, errControlled
	}
	return paths.ReadRegular(os.OpenFile, path, maxFile)
}

// placeFor returns where in the home the copy of a file goes.
func (im *importer) placeFor(path string) string {
	if name, ok := im.inHome(filepath.Clean(path)); ok {
		return name
	}
	return filepath.Join(".local/share/outside", path)
}

// makeReadable makes a file or directory that a setting names readable inside, and
// returns its path there. It is copied, so that a change outside needs no new mount.
func (im *importer) makeReadable(path string) (inside string) {
	resolved := paths.Resolve(path)
	switch {
	case im.View.Reaches(resolved):
		return path
	case im.View.Shows(resolved.Real):
		return resolved.Real
	}
	name := im.placeFor(path)
	im.copy(path, name, 0)
	return filepath.Join(im.Dir, name)
}

func (im *importer) copy(path, name string, depth int) {
	info, err := os.Stat(path)
	if err != nil {
		return
	}
	if info.IsDir() && depth < maxDepth && !im.Spec.Controls(paths.Resolve(path)) {
		entries, _ := os.ReadDir(path)
		for _, entry := range entries {
			if entry.Name()[0] != '.' {
				im.copy(filepath.Join(path, entry.Name()), filepath.Join(name, entry.Name()), depth+1)
			}
		}
		return
	}
	text, err := im.read(path)
	im.copied += len(text)
	inDirectory := depth > 0 && secret.FileName(name) && filepath.Ext(name) != ".pem"
	isConfig := filepath.Base(name) == "config" && secret.InSettings(text)
	switch {
	case errors.Is(err, errControlled):
		im.linkToVisible(name, path)
	case err != nil:
		im.omit(path, err.Error(), mountFix(path))
	case im.copied > maxCopied:
		im.omit(path, "the files that settings name are too large together", mountFix(path))
	case inDirectory || isConfig || secret.In(text):
		im.omit(path, WhyCredential, mountFix(path))
	default:
		im.files[name] = file{Text: text, Executable: info.Mode()&0o100 != 0}
	}
}

// linkToVisible stands in for the copy of a file that lies in the workspace, as dotfiles may.
func (im *importer) linkToVisible(name, path string) {
	if target := paths.Real(path); im.View.Shows(target) {
		im.links[name] = link{Target: target}
	}
}
