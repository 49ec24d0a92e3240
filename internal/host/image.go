package host

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"time"

	"github.com/tmux-mcp/tmux-mcp/docker"
	"github.com/tmux-mcp/tmux-mcp/internal/appliance"
	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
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
	root, err := c.unpack(ctx, spec)
	if root.Added {
		if err := c.pruneImages(); err != nil {
			slog.Warn("cannot remove old images", "error", err)
		}
	}
	return sandbox.Image{Root: root.Dir, Reference: reference, Digest: root.Digest, Env: root.Env}, err
}

func (c confined) unpack(ctx context.Context, spec sandbox.Spec) (docker.Root, error) {
	reference := spec.Image.Reference
	if reference == sandbox.SelfImage {
		return c.copyContainer(ctx, spec)
	}
	var shown time.Time
	return docker.Unpack(ctx, reference, c.imageCacheDir(), func(done, total int64) {
		if time.Since(shown) >= time.Second {
			shown = time.Now()
			fmt.Fprintf(c.opts.Progress, "tmux-mcp: fetching %q: %.1f of %.1f MB\n", reference, float64(done)/1e6, float64(total)/1e6)
		}
	})
}

// copyContainer leaves out what is mounted into the container, and what the sandbox writes or must not see.
func (c confined) copyContainer(ctx context.Context, spec sandbox.Spec) (docker.Root, error) {
	if !spec.InImage {
		return docker.Root{}, errors.New("TMUX_MCP_IMAGE=self works only in tmux-mcp's own container: name an image, such as debian")
	}
	mounts, err := appliance.MountPoints()
	if err != nil {
		return docker.Root{}, err
	}
	skip := slices.Concat(mounts, spec.Hidden, spec.WritableRoots(), []string{spec.StateDir})
	for _, path := range skip {
		skip = append(skip, paths.Real(path))
	}
	root, err := docker.CopyRoot(ctx, "/", c.imageCacheDir(), skip)
	if err != nil {
		return root, fmt.Errorf("copy the container's root for TMUX_MCP_IMAGE=self: %w", err)
	}
	return root, nil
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
