package docker

import (
	"archive/tar"
	"bufio"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	securejoin "github.com/cyphar/filepath-securejoin"
	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// An entry named .wh.NAME deletes NAME from the lower layers. The opaque whiteout
// deletes all that they have in its directory.
const (
	whiteoutPrefix = ".wh."
	opaqueWhiteout = ".wh..wh..opq"
)

// extract writes the image's files into dir. A registry's layers are also saved
// in downloads.
func (img *image) extract(ctx context.Context, dir, downloads string, progress func(done, total int64)) error {
	layers, err := img.Layers()
	if err != nil {
		return err
	}
	diffIDs := img.config.RootFS.DiffIDs
	if len(layers) != len(diffIDs) {
		return fmt.Errorf("it has %d layers, but its configuration lists %d", len(layers), len(diffIDs))
	}
	if img.downloader != nil {
		manifest, err := img.Manifest()
		if err != nil {
			return err
		}
		if err := img.downloader.saveTo(downloads, manifest.Layers, progress); err != nil {
			return err
		}
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for i, layer := range layers {
		if err := applyLayer(ctx, root, layer, diffIDs[i]); err != nil {
			return fmt.Errorf("layer %d of %d: %w", i+1, len(layers), err)
		}
	}
	return nil
}

// applyLayer applies a layer's changes to root, and checks its content's digest.
func applyLayer(ctx context.Context, root *os.Root, layer v1.Layer, want v1.Hash) error {
	stream, err := layer.Uncompressed()
	if err != nil {
		return err
	}
	defer stream.Close()
	sum := sha256.New()
	content := bufio.NewReaderSize(io.TeeReader(contextReader{ctx, stream}, sum), 256<<10)
	x := extraction{root: root, added: map[string]bool{}}
	for entries := tar.NewReader(content); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return fmt.Errorf("read it: %w", err)
		}
		if err := x.apply(header, entries); err != nil {
			return fmt.Errorf("%q: %w", header.Name, err)
		}
	}
	if _, err := io.Copy(io.Discard, content); err != nil {
		return fmt.Errorf("read it: %w", err)
	}
	got := hex.EncodeToString(sum.Sum(nil))
	if got != want.Hex {
		return fmt.Errorf("it is damaged: its digest is sha256:%s, not %s", got, want)
	}
	return nil
}

type contextReader struct {
	ctx    context.Context
	reader io.Reader
}

func (r contextReader) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.reader.Read(p)
}

// An extraction applies the entries of one layer.
//
// moby/go-archive has no hook to drop setuid bits and FIFOs, or to keep directories
// writable for a user who is not root. Its opaque whiteout also deletes files of
// the same layer whose directory has no entry of its own.
type extraction struct {
	root *os.Root
	// added holds this layer's paths, and their parents, which its whiteouts must not delete.
	added map[string]bool
}

func (x extraction) apply(header *tar.Header, content io.Reader) error {
	name, err := x.resolve(header.Name)
	if err != nil || name == "." {
		return err
	}
	dir, base := path.Dir(name), path.Base(name)
	if base == opaqueWhiteout {
		x.markAdded(dir)
		return x.removeLowerIn(dir)
	}
	if hidden, ok := strings.CutPrefix(base, whiteoutPrefix); ok {
		if hidden == "" || hidden == "." || hidden == ".." {
			return errors.New("the whiteout names no file")
		}
		return x.removeLower(path.Join(dir, hidden))
	}
	if err := x.preparePath(name, header.Typeflag == tar.TypeDir); err != nil {
		return err
	}
	x.markAdded(name)
	// Everything has one owner, who must be able to read it and to remove it.
	mode := fs.FileMode(header.Mode).Perm()
	switch header.Typeflag {
	case tar.TypeDir:
		err := x.root.Mkdir(name, 0o700)
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
		return x.root.Chmod(name, mode|0o700|header.FileInfo().Mode()&fs.ModeSticky)
	case tar.TypeReg, tar.TypeGNUSparse:
		if err := x.writeFile(name, mode|0o400, content); err != nil {
			return err
		}
		// Python and make compare these times.
		return x.root.Chtimes(name, header.ModTime, header.ModTime)
	case tar.TypeSymlink:
		return x.root.Symlink(header.Linkname, name)
	case tar.TypeLink:
		original, err := x.resolve(header.Linkname)
		if err != nil {
			return err
		}
		return x.root.Link(original, name)
	}
	return nil // devices and FIFOs are left out
}

// resolve resolves the symbolic links among a path's parents, with the image as
// the root. os.Root alone would refuse an absolute one, such as /var/run.
func (x extraction) resolve(name string) (string, error) {
	name = path.Clean(strings.TrimLeft(name, "/"))
	if !filepath.IsLocal(name) {
		return "", errors.New("the path leads outside the image")
	}
	parent, err := securejoin.SecureJoin(x.root.Name(), path.Dir(name))
	if err != nil {
		return "", err
	}
	return filepath.Rel(x.root.Name(), filepath.Join(parent, path.Base(name)))
}

func (x extraction) markAdded(name string) {
	for ; name != "." && !x.added[name]; name = path.Dir(name) {
		x.added[name] = true
	}
}

// preparePath creates name's parents and removes any file of that name. A directory
// is kept if the new entry is a directory too.
func (x extraction) preparePath(name string, forDirectory bool) error {
	info, err := x.root.Lstat(name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return x.root.MkdirAll(path.Dir(name), 0o755)
	case err != nil:
		return err
	case forDirectory && info.IsDir():
		return nil
	}
	return x.root.RemoveAll(name)
}

func (x extraction) writeFile(name string, mode fs.FileMode, content io.Reader) error {
	file, err := x.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if _, err := io.Copy(file, content); err != nil {
		return errors.Join(err, file.Close())
	}
	return errors.Join(file.Chmod(mode), file.Close())
}

func (x extraction) removeLower(name string) error {
	if x.added[name] {
		return x.removeLowerIn(name)
	}
	err := x.root.RemoveAll(name)
	if errors.Is(err, syscall.ENOTDIR) {
		return nil
	}
	return err
}

func (x extraction) removeLowerIn(dir string) error {
	info, err := x.root.Lstat(dir)
	if err != nil || !info.IsDir() {
		return nil // there is nothing in it
	}
	entries, err := os.ReadDir(filepath.Join(x.root.Name(), dir))
	for _, entry := range entries {
		if err := x.removeLower(path.Join(dir, entry.Name())); err != nil {
			return err
		}
	}
	return err
}
