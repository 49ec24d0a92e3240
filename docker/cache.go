package docker

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// A cache is a directory of unpacked images. For an image's id it holds:
//
//	ID           its files, which are always complete
//	ID.lock      locked while the others change; its time is that of the last use
//	ID.partial   its files while they are unpacked or removed
//	ID.download  the layers downloaded so far
//
// and for each reference a JSON file with the image that it last resolved to.
type cache string

const (
	cacheVersion = "v1"

	lockSuffix     = ".lock"
	partialSuffix  = ".partial"
	downloadSuffix = ".download"

	// pruneGrace protects an image between Unpack and the start of its user.
	pruneGrace = time.Hour
)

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
	// Private, because an image has world-writable directories.
	return cache(dir), os.MkdirAll(dir, 0o700)
}

func (c cache) dir(id v1.Hash) string { return filepath.Join(string(c), id.Hex) }

func (c cache) has(id v1.Hash) bool {
	_, err := os.Stat(c.dir(id))
	return err == nil
}

// use locks an image, and records the time for [Prune].
func (c cache) use(ctx context.Context, id v1.Hash) (*flock.Flock, error) {
	lock := flock.New(c.dir(id) + lockSuffix)
	if _, err := lock.TryLockContext(ctx, 20*time.Millisecond); err != nil {
		return nil, fmt.Errorf("wait for another process to unpack it: %w", err)
	}
	if err := os.Chtimes(lock.Path(), time.Time{}, time.Now()); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return lock, nil
}

func (c cache) root(entry cacheEntry) Root {
	return Root{Dir: c.dir(entry.ID), Digest: entry.Digest.String(), Env: entry.Env}
}

func (c cache) entryPath(reference name.Reference) string {
	return filepath.Join(string(c), fmt.Sprintf("%x.json", sha256.Sum256([]byte(reference.Name()))))
}

// lookUp returns the image that a reference last resolved to, and records its use.
// A damaged entry counts as missing.
func (c cache) lookUp(ctx context.Context, reference name.Reference) (Root, bool) {
	var entry cacheEntry
	text, err := os.ReadFile(c.entryPath(reference))
	if err != nil || json.Unmarshal(text, &entry) != nil || entry.ID.Hex == "" {
		return Root{}, false
	}
	lock, err := c.use(ctx, entry.ID)
	if err != nil {
		return Root{}, false
	}
	defer lock.Close()
	return c.root(entry), c.has(entry.ID)
}

func (c cache) writeEntry(reference name.Reference, entry cacheEntry) error {
	text, err := json.Marshal(entry)
	if err != nil {
		return err
	}
	// Not renameio, whose fsync would slow each start: lookUp survives a partial file.
	return os.WriteFile(c.entryPath(reference), text, 0o600)
}

// add unpacks an image unless it is in the cache.
func (c cache) add(ctx context.Context, img *image, progress func(done, total int64)) error {
	return c.fill(ctx, img.id, func(staging string) error {
		downloads := c.dir(img.id) + downloadSuffix
		err := img.extract(ctx, staging, downloads, progress)
		resumable := ctx.Err() != nil || errors.Is(err, errInterrupted) || isOutage(err)
		if err == nil || !resumable {
			_ = os.RemoveAll(downloads) // Prune removes what is left
		}
		return err
	})
}

// fill has write put an image's files into an empty directory, unless the image is in the cache.
func (c cache) fill(ctx context.Context, id v1.Hash, write func(dir string) error) error {
	lock, err := c.use(ctx, id)
	if err != nil {
		return err
	}
	defer lock.Close()
	if c.has(id) {
		return nil
	}
	staging := c.dir(id) + partialSuffix
	if err := errors.Join(os.RemoveAll(staging), os.Mkdir(staging, 0o755)); err != nil {
		return err
	}
	defer os.RemoveAll(staging)
	if err := write(staging); err != nil {
		return err
	}
	// The download may have taken longer than pruneGrace.
	return errors.Join(os.Rename(staging, c.dir(id)), os.Chtimes(lock.Path(), time.Time{}, time.Now()))
}

// Pruned is an image, or an unfinished download, that [Prune] removed.
type Pruned struct {
	Dir      string
	Size     int64
	LastUsed time.Time
}

// Prune removes the least recently used images from cacheDir until it holds at
// most limit bytes. It keeps those whose [Root.Dir] is in inUse, and those that
// were used in the last hour.
func Prune(cacheDir string, limit int64, inUse []string) (removed []Pruned, _ error) {
	c, err := openCache(cacheDir)
	if err != nil {
		return nil, err
	}
	files, err := os.ReadDir(string(c))
	var images []Pruned
	var total int64
	for _, file := range files {
		id, isLock := strings.CutSuffix(file.Name(), lockSuffix)
		info, statErr := file.Info()
		if isLock && statErr == nil {
			dir := filepath.Join(string(c), id)
			size := treeSize(dir) + treeSize(dir+partialSuffix) + treeSize(dir+downloadSuffix)
			images, total = append(images, Pruned{dir, size, info.ModTime()}), total+size
		}
	}
	slices.SortFunc(images, func(a, b Pruned) int { return a.LastUsed.Compare(b.LastUsed) })
	for _, image := range images {
		// By id, since the cache may be known by several paths.
		used := slices.ContainsFunc(inUse, func(dir string) bool { return filepath.Base(dir) == filepath.Base(image.Dir) })
		if total <= limit || image.Size == 0 || used {
			continue
		}
		gone, removeErr := removeImage(image.Dir)
		if gone {
			removed, total = append(removed, image), total-image.Size
		}
		err = errors.Join(err, removeErr)
	}
	return removed, err
}

// removeImage removes an image unless it is locked or was used recently.
func removeImage(dir string) (removed bool, _ error) {
	lock := flock.New(dir + lockSuffix)
	if locked, err := lock.TryLock(); !locked {
		return false, err
	}
	defer lock.Close()
	info, err := os.Stat(lock.Path())
	if err != nil || time.Since(info.ModTime()) < pruneGrace {
		return false, err
	}
	// Renamed first, so that a crash cannot leave part of an image under its id.
	staging := dir + partialSuffix
	err = errors.Join(os.RemoveAll(staging), os.RemoveAll(dir+downloadSuffix))
	if err == nil {
		err = os.Rename(dir, staging)
	}
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		err = os.RemoveAll(staging)
	}
	return err == nil, err
}

// treeSize returns the size of the files under dir that can be read.
func treeSize(dir string) (size int64) {
	_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil {
			size += info.Size()
		}
		return nil
	})
	return size
}
