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

// A layer removes a lower layer's file with an entry of its name after this
// prefix, and all that lower layers have in a directory with the opaque entry.
const (
	whiteoutPrefix = ".wh."
	opaqueWhiteout = ".wh..wh..opq"
)

// applyLayer applies a layer's changes to root, and checks its content's digest.
func applyLayer(ctx context.Context, root *os.Root, layer v1.Layer, want v1.Hash) error {
	stream, err := layer.Uncompressed()
	if err != nil {
		return err
	}
	defer stream.Close()
	sum := sha256.New()
	content := bufio.NewReaderSize(io.TeeReader(interruptible{ctx, stream}, sum), 256<<10)
	x := extraction{root: root, added: map[string]bool{}}
	for entries := tar.NewReader(content); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return fmt.Errorf("it is damaged or cut short: %w", err)
		}
		if err := x.apply(header, entries); err != nil {
			return fmt.Errorf("%q: %w", header.Name, err)
		}
	}
	if _, err := io.Copy(io.Discard, content); err != nil {
		return fmt.Errorf("it is damaged or cut short: %w", err)
	}
	if got := hex.EncodeToString(sum.Sum(nil)); got != want.Hex {
		return fmt.Errorf("it is damaged: its digest is sha256:%s, not %s", got, want)
	}
	return nil
}

type interruptible struct {
	ctx    context.Context
	reader io.Reader
}

func (r interruptible) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.reader.Read(p)
}

// An extraction applies the entries of one layer.
type extraction struct {
	root *os.Root
	// added holds this layer's paths, and their parents, which its whiteouts spare.
	added map[string]bool
}

func (x extraction) apply(header *tar.Header, content io.Reader) error {
	name, err := x.resolve(header.Name)
	if err != nil || name == "." {
		return err
	}
	dir, base := path.Dir(name), path.Base(name)
	if base == opaqueWhiteout {
		x.keep(dir)
		return x.removeLowerIn(dir)
	}
	if hidden, ok := strings.CutPrefix(base, whiteoutPrefix); ok {
		if hidden == "" || hidden == "." || hidden == ".." {
			return errors.New("the whiteout names no file")
		}
		return x.removeLower(path.Join(dir, hidden))
	}
	if err := x.makeRoom(name, header.Typeflag == tar.TypeDir); err != nil {
		return err
	}
	x.keep(name)
	// Everything has one owner, who must be able to read it and to remove it.
	mode := fs.FileMode(header.Mode).Perm()
	switch header.Typeflag {
	case tar.TypeDir:
		if err := x.root.Mkdir(name, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
		return x.root.Chmod(name, mode|0o700|header.FileInfo().Mode()&fs.ModeSticky)
	case tar.TypeReg, tar.TypeGNUSparse:
		if err := x.writeFile(name, mode|0o400, content); err != nil {
			return err
		}
		// Python and make go by these times.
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

// resolve follows the links among a path's parents as they would lead inside a
// container. os.Root alone would refuse an absolute one, such as /var/run.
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

func (x extraction) keep(name string) {
	for ; name != "." && !x.added[name]; name = path.Dir(name) {
		x.added[name] = true
	}
}

// makeRoom makes name's parents and removes what has the name. Only a directory
// merges with a directory.
func (x extraction) makeRoom(name string, forDirectory bool) error {
	info, err := x.root.Lstat(name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return x.root.MkdirAll(path.Dir(name), 0o755)
	case err != nil || forDirectory && info.IsDir():
		return err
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
	if err := x.root.RemoveAll(name); !errors.Is(err, syscall.ENOTDIR) {
		return err
	}
	return nil
}

func (x extraction) removeLowerIn(dir string) error {
	if info, err := x.root.Lstat(dir); err != nil || !info.IsDir() {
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
