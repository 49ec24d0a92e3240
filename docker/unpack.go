package docker

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
)

// Root is an unpacked image.
type Root struct {
	// Dir is shared by every user of the image, so nothing may change it.
	// Reference is the image as it was named.
	// Digest is that of its manifest, or its id if its tarball has no manifest.
	Dir, Reference, Digest string
	// Env holds the image's ENV, as K=V.
	Env []string
}

// Unpack returns this machine's variant of an image, unpacking it into cacheDir
// unless it is there already. Of several callers, in any process, one does the
// work while the others wait. A failure leaves nothing behind.
//
// The files belong to the calling user. progress, unless nil, is told how many
// bytes of a download have arrived.
//
// A tag is looked up each time, and stands for what it last did while its
// registry is out of reach. A cached digest needs no registry.
func Unpack(ctx context.Context, source, cacheDir string, progress func(done, total int64)) (Root, error) {
	root, err := unpack(ctx, source, cacheDir, progress)
	if err != nil {
		return Root{}, fmt.Errorf("image %s: %w", source, err)
	}
	root.Reference = source
	return root, nil
}

func unpack(ctx context.Context, text, cacheDir string, progress func(done, total int64)) (Root, error) {
	from, err := parseSource(text)
	if err != nil {
		return Root{}, err
	}
	c, err := openCache(cacheDir)
	if err != nil {
		return Root{}, err
	}
	known, isKnown := c.recall(from.reference)
	if _, pinned := from.reference.(name.Digest); pinned && isKnown {
		return c.root(known), nil
	}
	img, err := from.open(ctx, runtime.GOARCH)
	if isKnown && ctx.Err() == nil && isOutage(err) {
		slog.Warn("using the cached image, since its registry is out of reach", "image", text, "cause", err)
		return c.root(known), nil
	}
	if err != nil {
		return Root{}, err
	}
	if err := c.fill(ctx, img, progress); err != nil {
		return Root{}, err
	}
	entry := cacheEntry{ID: img.id, Digest: img.digest, Env: img.config.Config.Env}
	return c.root(entry), c.remember(from.reference, entry)
}

// isOutage is false for a refusal: who has lost access to an image should hear of it.
func isOutage(err error) bool {
	if reply, ok := errors.AsType[*transport.Error](err); ok {
		return reply.StatusCode >= http.StatusInternalServerError || reply.StatusCode == http.StatusTooManyRequests
	}
	_, ok := errors.AsType[net.Error](err)
	return ok
}

// A cache is a directory with the files of each image under its id, and what
// each reference last stood for.
type cache string

const cacheVersion = "v1"

type cacheEntry struct {
	ID     v1.Hash  `json:"id"`
	Digest v1.Hash  `json:"digest"`
	Env    []string `json:"env"`
}

func openCache(dir string) (cache, error) {
	dir, err := filepath.Abs(filepath.Join(dir, cacheVersion))
	if err != nil {
		return "", err
	}
	// Private, because an image has directories that anyone may write to.
	return cache(dir), os.MkdirAll(dir, 0o700)
}

func (c cache) dir(id v1.Hash) string { return filepath.Join(string(c), id.Hex) }

func (c cache) has(id v1.Hash) bool {
	_, err := os.Stat(c.dir(id))
	return err == nil
}

func (c cache) root(entry cacheEntry) Root {
	return Root{Dir: c.dir(entry.ID), Digest: entry.Digest.String(), Env: entry.Env}
}

func (c cache) entryPath(reference name.Reference) string {
	return filepath.Join(string(c), fmt.Sprintf("%x.json", sha256.Sum256([]byte(reference.Name()))))
}

// recall takes an entry that is damaged, or half written, for none.
func (c cache) recall(reference name.Reference) (entry cacheEntry, ok bool) {
	if reference == nil {
		return entry, false
	}
	text, err := os.ReadFile(c.entryPath(reference))
	return entry, err == nil && json.Unmarshal(text, &entry) == nil && entry.ID.Hex != "" && c.has(entry.ID)
}

func (c cache) remember(reference name.Reference, entry cacheEntry) error {
	if reference == nil {
		return nil
	}
	text, err := json.Marshal(entry)
	if err != nil {
		return err
	}
	return os.WriteFile(c.entryPath(reference), text, 0o600)
}

// fill unpacks under another name, so that a directory named by an id is whole.
func (c cache) fill(ctx context.Context, img *image, progress func(done, total int64)) error {
	if c.has(img.id) {
		return nil
	}
	dir := c.dir(img.id)
	lock := flock.New(dir + ".lock")
	if _, err := lock.TryLockContext(ctx, 20*time.Millisecond); err != nil {
		return fmt.Errorf("wait for another process to unpack it: %w", err)
	}
	defer lock.Close()
	if c.has(img.id) {
		return nil
	}
	staging := dir + ".partial"
	if err := errors.Join(os.RemoveAll(staging), os.Mkdir(staging, 0o755)); err != nil {
		return err
	}
	defer os.RemoveAll(staging)
	if err := applyLayers(ctx, img, staging, progress); err != nil {
		return err
	}
	return os.Rename(staging, dir)
}

func applyLayers(ctx context.Context, img *image, dir string, progress func(done, total int64)) error {
	layers, err := img.Layers()
	if err != nil {
		return err
	}
	contents := img.config.RootFS.DiffIDs
	if len(layers) != len(contents) {
		return fmt.Errorf("it has %d layers, but its configuration lists %d", len(layers), len(contents))
	}
	if img.remote {
		if layers, err = metered(layers, progress); err != nil {
			return err
		}
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for i, layer := range layers {
		if err := applyLayer(ctx, root, layer, contents[i]); err != nil {
			return fmt.Errorf("layer %d of %d: %w", i+1, len(layers), err)
		}
	}
	return nil
}

// metered returns the layers such that reading them reports progress.
func metered(layers []v1.Layer, progress func(done, total int64)) ([]v1.Layer, error) {
	if progress == nil {
		progress = func(_, _ int64) {}
	}
	m := &meter{report: progress}
	wrapped := make([]v1.Layer, len(layers))
	for i, layer := range layers {
		size, err := layer.Size()
		if err != nil {
			return nil, err
		}
		m.total += size
		if wrapped[i], err = partial.CompressedToLayer(meteredLayer{layer, m}); err != nil {
			return nil, err
		}
	}
	progress(0, m.total)
	return wrapped, nil
}

// A meter reports each hundredth of what is written to it.
type meter struct {
	done, total int64
	report      func(done, total int64)
}

func (m *meter) Write(p []byte) (int, error) {
	step, before := max(m.total/100, 1), m.done
	m.done += int64(len(p))
	if m.done/step > before/step || m.done == m.total && len(p) > 0 {
		m.report(m.done, m.total)
	}
	return len(p), nil
}

type meteredLayer struct {
	partial.CompressedLayer
	meter *meter
}

func (l meteredLayer) Compressed() (io.ReadCloser, error) {
	blob, err := l.CompressedLayer.Compressed()
	if err != nil {
		return nil, err
	}
	return readCloser{io.TeeReader(blob, l.meter), blob}, nil
}
