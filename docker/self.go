package docker

import (
	"archive/tar"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// volatileDirs hold what a container writes as it runs, and are empty in its copy.
var volatileDirs = []string{"/tmp", "/var/tmp", "/run", "/var/log", "/home", "/root"}

// accountFiles get an entry each time that a container starts, which must not make it another image.
var accountFiles = []string{"/etc/passwd", "/etc/group"}

// CopyRoot is [Unpack] for the files under root, such as a running container's.
// An overlay in a user namespace can change only files that the user owns, so it
// needs a copy. It has what every user may read, without the paths in skip.
func CopyRoot(ctx context.Context, root, cacheDir string, skip []string) (Root, error) {
	c, err := openCache(cacheDir)
	if err != nil {
		return Root{}, err
	}
	headers, err := listRoot(root, slices.Concat(skip, volatileDirs))
	if err != nil {
		return Root{}, err
	}
	id := fingerprint(headers)
	added := !c.has(id)
	err = c.fill(ctx, id, func(dir string) error { return copyFiles(ctx, root, dir, headers) })
	return Root{Dir: c.dir(id), Digest: id.String(), Added: added}, err
}

// listRoot returns the entries to copy. A directory that is skipped or private is listed without its contents.
func listRoot(root string, skip []string) (headers []*tar.Header, _ error) {
	const readableByAll = 0o004
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		relative, _ := filepath.Rel(root, path) // path is under root
		header := &tar.Header{Name: filepath.Join("/", relative), Mode: int64(info.Mode().Perm())}
		omitted := slices.Contains(skip, header.Name) || info.Mode()&readableByAll == 0
		switch {
		case info.IsDir():
			header.Typeflag = tar.TypeDir
			if omitted {
				err = fs.SkipDir
			}
		case omitted:
			return nil
		case info.Mode().IsRegular():
			header.Typeflag, header.Size, header.ModTime = tar.TypeReg, info.Size(), info.ModTime()
		case info.Mode().Type() == fs.ModeSymlink:
			header.Typeflag = tar.TypeSymlink
			header.Linkname, err = os.Readlink(path)
		default:
			return nil
		}
		headers = append(headers, header)
		return err
	})
	return headers, err
}

// fingerprint identifies a root by the names, sizes and times of its files.
func fingerprint(headers []*tar.Header) v1.Hash {
	sum := sha256.New()
	for _, h := range headers {
		if !slices.Contains(accountFiles, h.Name) {
			fmt.Fprintf(sum, "%q %c %o %d %d %q\n", h.Name, h.Typeflag, h.Mode, h.Size, h.ModTime.Unix(), h.Linkname)
		}
	}
	return v1.Hash{Algorithm: "sha256", Hex: fmt.Sprintf("%x", sum.Sum(nil))}
}

func copyFiles(ctx context.Context, from, to string, headers []*tar.Header) error {
	root, err := os.OpenRoot(to)
	if err != nil {
		return err
	}
	defer root.Close()
	x := extraction{root: root, added: map[string]bool{}}
	for _, header := range headers {
		var content *os.File
		if header.Typeflag == tar.TypeReg {
			if content, err = os.Open(filepath.Join(from, header.Name)); err != nil {
				return err
			}
		}
		err := errors.Join(x.apply(header, content), ctx.Err())
		_ = content.Close() // nil for anything but a regular file
		if err != nil {
			return fmt.Errorf("copy %s: %w", header.Name, err)
		}
	}
	return nil
}
