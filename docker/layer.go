package docker

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	securejoin "github.com/cyphar/filepath-securejoin"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// A layer collects files to put over a base. Paths are absolute, as a container
// sees them. Errors are kept until [layer.build].
type layer struct {
	base    string // the directory with the base's files
	entries map[string]entry
	err     error
}

type entry struct {
	kind    byte
	mode    int64
	target  string
	content []byte
}

func newLayer(base string) *layer { return &layer{base: base, entries: map[string]entry{}} }

// resolve returns a path with the base's symbolic links resolved.
func (l *layer) resolve(name string) string {
	resolved, err := securejoin.SecureJoin(l.base, name)
	l.err = errors.Join(l.err, err)
	return path.Join("/", strings.TrimPrefix(resolved, l.base))
}

func (l *layer) baseHas(name string) bool {
	_, err := os.Lstat(l.base + l.resolve(name))
	return err == nil
}

// readBase returns nothing for a file that the base lacks.
func (l *layer) readBase(name string) []byte {
	if !l.baseHas(name) {
		return nil
	}
	content, err := os.ReadFile(l.base + l.resolve(name))
	l.err = errors.Join(l.err, err)
	return content
}

// put adds an entry and the parents that the base lacks. An entry for an existing
// parent would change its owner and mode, or replace a link such as /bin.
func (l *layer) put(name string, e entry) {
	dir := l.resolve(path.Dir(name))
	l.entries[path.Join(dir, path.Base(name))] = e
	for ; !l.baseHas(dir); dir = path.Dir(dir) {
		if _, added := l.entries[dir]; !added {
			l.entries[dir] = entry{kind: tar.TypeDir, mode: 0o755}
		}
	}
}

func (l *layer) directory(name string, mode int64) {
	l.put(l.resolve(name), entry{kind: tar.TypeDir, mode: mode})
}

func (l *layer) symlink(name, target string) {
	l.put(name, entry{kind: tar.TypeSymlink, mode: 0o777, target: target})
}

func (l *layer) file(name string, mode int64, content []byte) {
	l.put(name, entry{kind: tar.TypeReg, mode: mode, content: content})
}

// copy adds a file of this machine.
func (l *layer) copy(name string, mode int64, source string) {
	content, err := os.ReadFile(source)
	l.err = errors.Join(l.err, err)
	l.file(name, mode, content)
}

// build is reproducible: entries are sorted, owned by root, and have no timestamp.
func (l *layer) build(kind types.MediaType) (v1.Layer, error) {
	if l.err != nil {
		return nil, l.err
	}
	var content bytes.Buffer
	w := tar.NewWriter(&content)
	for _, name := range slices.Sorted(maps.Keys(l.entries)) {
		e := l.entries[name]
		header := tar.Header{Name: name[len("/"):], Typeflag: e.kind, Mode: e.mode, Linkname: e.target, Size: int64(len(e.content))}
		if err := w.WriteHeader(&header); err != nil {
			return nil, err
		}
		if _, err := w.Write(e.content); err != nil {
			return nil, err
		}
	}
	if err := w.Close(); err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(content.Bytes())), nil }
	return tarball.LayerFromOpener(open, tarball.WithMediaType(kind), tarball.WithCompressedCaching)
}
