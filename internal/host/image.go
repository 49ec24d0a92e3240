package host

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"time"

	"github.com/tmux-mcp/tmux-mcp/docker"
	"github.com/tmux-mcp/tmux-mcp/sandbox"
)

func (c confined) imageCacheDir() string { return filepath.Join(c.opts.Settings.StateDir, "images") }

// imageFor returns the unpacked image that spec names. A running sandbox keeps
// the image that it started with, even if the tag has moved since.
func (c confined) imageFor(ctx context.Context, spec sandbox.Spec) (sandbox.Image, error) {
	reference := spec.Image.Reference
	current, err := c.runningImage(spec.Name)
	if err == nil && current.Reference == reference {
		return current, nil
	}
	var shown time.Time
	root, err := docker.Unpack(ctx, reference, c.imageCacheDir(), func(done, total int64) {
		if time.Since(shown) >= time.Second {
			shown = time.Now()
			fmt.Fprintf(c.opts.Progress, "tmux-mcp: fetching %q: %.1f of %.1f MB\n", reference, float64(done)/1e6, float64(total)/1e6)
		}
	})
	if root.Added {
		if err := c.pruneImages(); err != nil {
			slog.Warn("cannot remove old images", "error", err)
		}
	}
	return sandbox.Image{Root: root.Dir, Reference: reference, Digest: root.Digest, Env: root.Env}, err
}

// runningImage returns a sandbox's image, or the zero value if it is not running.
func (c confined) runningImage(name string) (sandbox.Image, error) {
	box, err := sandbox.Find(c.opts.Settings.StateDir, name)
	if errors.Is(err, sandbox.ErrNotFound) {
		return sandbox.Image{}, nil
	} else if err != nil {
		return sandbox.Image{}, err
	}
	defer box.Close()
	if !box.Running() {
		return sandbox.Image{}, nil
	}
	return box.Spec().Image, nil
}

// pruneImages removes nothing unless it can tell which image every sandbox uses.
func (c confined) pruneImages() error {
	if c.opts.Settings.MaxImages == 0 {
		return nil
	}
	sandboxes, err := sandbox.List(c.opts.Settings.StateDir)
	if err != nil {
		return err
	}
	var inUse []string
	for _, info := range sandboxes {
		if info.Image == "" {
			continue
		}
		image, err := c.runningImage(info.Name)
		if err != nil {
			return err
		}
		inUse = append(inUse, image.Root)
	}
	removed, err := docker.Prune(c.imageCacheDir(), c.opts.Settings.MaxImages, inUse)
	for _, image := range removed {
		slog.Warn("removed a cached image to stay within TMUX_MCP_MAX_IMAGES", "dir", image.Dir, "bytes", image.Size, "last_used", image.LastUsed)
	}
	return err
}
