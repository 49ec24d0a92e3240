package state

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/packages"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
)

// Layer holds what a sandbox has written over one image: for each of the image's
// top-level directories, an overlay's upper and work directories. It outlasts the
// sandbox if packages were installed. The sandbox chose all that is in it.
type Layer string

func (d Dir) layers() string { return d.Join("layer") }

// Layer returns the layer over an image. Its name has the format's version.
func (d Dir) Layer(image spec.Image) Layer {
	id := sha256.Sum256([]byte(image.Digest + "\x00" + filepath.Base(image.Root)))
	return Layer(filepath.Join(d.layers(), fmt.Sprintf("v1-%x", id[:8])))
}

// Upper returns where an absolute path of the image is kept once it has been written.
func (l Layer) Upper(path string) string {
	top, rest, _ := strings.Cut(strings.TrimPrefix(path, "/"), "/")
	return filepath.Join(string(l), top, "upper", rest)
}

// Work returns the overlay's work directory for a top-level directory.
func (l Layer) Work(top string) string { return filepath.Join(string(l), top, "work") }

func (l Layer) hasPackages() bool {
	return slices.ContainsFunc(packages.Databases(), func(database string) bool { return paths.Exists(l.Upper(database)) })
}

// RemoveLayers removes the layers for which remove is true.
func (d Dir) RemoveLayers(remove func(Layer) bool) (err error) {
	entries, _ := os.ReadDir(d.layers())
	for _, entry := range entries {
		if layer := Layer(filepath.Join(d.layers(), entry.Name())); remove(layer) {
			err = errors.Join(err, paths.RemoveTree(string(layer)))
		}
	}
	_ = os.Remove(d.layers()) // stays unless it is empty
	return err
}
