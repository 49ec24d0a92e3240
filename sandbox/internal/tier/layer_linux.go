package tier

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"

	securejoin "github.com/cyphar/filepath-securejoin"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/state"
)

func (s Skeleton) layer() state.Layer { return s.dir.Layer(s.plan.Spec.Image) }

// prepareLayer makes the layer that an earlier sandbox wrote safe to start on.
func (s Skeleton) prepareLayer() error {
	if s.plan.Spec.Image.Root == "" {
		return nil
	}
	// A layer fits only the image that it was made on.
	err := s.dir.RemoveLayers(func(other state.Layer) bool { return other != s.layer() })
	if paths.Exists(string(s.layer())) {
		view := s.plan.View
		for _, path := range view.Paths() {
			err = errors.Join(err, s.clearPath(path, paths.IsDir(view.SourceOf(path)), 0))
		}
		// The loader would put a preloaded library into the spawner, which is not yet confined.
		for _, path := range append(slices.Collect(maps.Keys(view.Links)), "/etc/ld.so.preload") {
			err = errors.Join(err, s.clearPath(path, false, 0))
		}
	}
	if err != nil || !s.plan.HasPasswdInLayer() {
		return err
	}
	return s.writePasswd()
}

// clearPath removes from the layer all but directories on the way to a mount point.
// A link there would move the mount, perhaps over the spawner's own files.
func (s Skeleton) clearPath(path string, isDir bool, linksFollowed int) error {
	const maxLinks = 8
	for _, prefix := range slices.Backward(paths.Ancestors(path)) {
		if prefix == "/" {
			continue
		}
		upper := s.layer().Upper(prefix)
		info, err := os.Lstat(upper)
		mustBeDir := isDir || prefix != path
		switch {
		case err != nil:
			err = nil
		case info.IsDir() && mustBeDir:
			err = os.Chmod(upper, info.Mode()|0o700)
		default:
			err = paths.RemoveTree(upper)
		}
		// The image's own links, such as /var/run, lead to other parts of the layer.
		if target, notLink := os.Readlink(s.plan.Spec.Image.Root + prefix); notLink == nil && linksFollowed < maxLinks {
			err = errors.Join(err, s.clearPath(filepath.Join(paths.From(filepath.Dir(prefix), target), path[len(prefix):]), isDir, linksFollowed+1))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// writePasswd keeps the users that packages have added.
func (s Skeleton) writePasswd() error {
	const passwd, maxSize = "/etc/passwd", 16 << 20
	upper := s.layer().Upper(passwd)
	source := upper
	// A link in the layer would be followed on this machine.
	if info, err := os.Lstat(upper); err != nil || !info.Mode().IsRegular() {
		source, _ = securejoin.SecureJoin(s.plan.Spec.Image.Root, passwd)
	}
	text, _ := paths.ReadRegular(os.OpenFile, source, maxSize) // an image may have none
	if err := paths.RemoveTree(upper); err != nil {
		return err
	}
	return s.at(passwd, func(dir *os.Root, name string) error { return dir.WriteFile(name, s.plan.WithAccount(text), 0o644) })
}
