package docker

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
)

const (
	indexFile   = "index.json"
	maxDocument = 8 << 20
	maxNesting  = 4
)

// openLocal opens an OCI layout or a tarball, and returns the image's digest too.
func openLocal(location string, platform v1.Platform) (v1.Image, v1.Hash, error) {
	info, err := os.Stat(location)
	if err != nil {
		return nil, v1.Hash{}, err
	}
	var files layout
	switch {
	case info.IsDir():
		files = func(name string) (io.ReadCloser, error) { return openRegular(filepath.Join(location, name)) }
	case info.Mode().IsRegular():
		files = func(name string) (io.ReadCloser, error) { return openMember(location, name) }
	default:
		return nil, v1.Hash{}, errors.New("it is neither a directory nor a regular file")
	}
	index, err := files.read(indexFile)
	switch {
	case err == nil:
		return files.image(index, platform)
	case !errors.Is(err, fs.ErrNotExist):
		return nil, v1.Hash{}, err
	case info.IsDir():
		return nil, v1.Hash{}, errors.New("the directory is not an OCI layout: it has no " + indexFile)
	}
	// Before Docker 25, "docker save" wrote no index and no manifest.
	img, err := tarball.Image(func() (io.ReadCloser, error) { return openTarball(location) }, nil)
	if err != nil {
		return nil, v1.Hash{}, fmt.Errorf(`it is not an OCI archive, nor one image from "docker save": %w`, err)
	}
	id, err := img.ConfigName()
	return img, id, err
}

// openRegular does not block on a FIFO: the image may be where a sandbox can write.
func openRegular(name string) (*os.File, error) {
	return paths.OpenRegular(os.OpenFile, name, os.O_RDONLY)
}

type readCloser struct {
	io.Reader
	io.Closer
}

// openTarball returns a plain file as it is, so that tar can seek in it.
func openTarball(location string) (io.ReadCloser, error) {
	file, err := openRegular(location)
	if err != nil {
		return nil, err
	}
	if unzipped, err := gzip.NewReader(io.NewSectionReader(file, 0, 1<<62)); err == nil {
		return readCloser{unzipped, file}, nil
	}
	return file, nil
}

func openMember(location, name string) (io.ReadCloser, error) {
	file, err := openTarball(location)
	if err != nil {
		return nil, err
	}
	for members := tar.NewReader(file); ; {
		header, err := members.Next()
		switch {
		case errors.Is(err, io.EOF):
			return nil, errors.Join(fmt.Errorf("%s: %w", name, fs.ErrNotExist), file.Close())
		case err != nil:
			return nil, errors.Join(fmt.Errorf("it is not a tarball, or is truncated: %w", err), file.Close())
		case path.Clean(header.Name) == name:
			return readCloser{members, file}, nil
		}
	}
}

// A layout opens the files of an OCI layout. go-containerregistry reads one only
// from a directory, and unpacking an archive at every start would be slow.
type layout func(name string) (io.ReadCloser, error)

func blobPath(digest v1.Hash) string { return path.Join("blobs", digest.Algorithm, digest.Hex) }

func (l layout) read(name string) ([]byte, error) {
	file, err := l(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxDocument+1))
	if len(text) > maxDocument {
		return nil, fmt.Errorf("%s is larger than %d MB", name, maxDocument>>20)
	}
	return text, err
}

func (l layout) readBlob(digest v1.Hash) ([]byte, error) {
	text, err := l.read(blobPath(digest))
	if err != nil {
		return nil, err
	}
	got, _, _ := v1.SHA256(bytes.NewReader(text))
	if got != digest {
		return nil, fmt.Errorf("%s is damaged: its digest is %s", blobPath(digest), got)
	}
	return text, nil
}

// image follows an index, and the indexes in it, to the platform's image.
func (l layout) image(document []byte, platform v1.Platform) (v1.Image, v1.Hash, error) {
	for range maxNesting {
		chosen, err := selectManifest(document, platform)
		if err != nil {
			return nil, v1.Hash{}, err
		}
		document, err = l.readBlob(chosen.Digest)
		if err != nil {
			return nil, v1.Hash{}, err
		}
		if chosen.MediaType.IsIndex() {
			continue
		}
		core := &layoutImage{files: l, mediaType: chosen.MediaType, raw: document}
		if err := json.Unmarshal(document, &core.manifest); err != nil {
			return nil, v1.Hash{}, fmt.Errorf("read its manifest: %w", err)
		}
		core.config, err = l.readBlob(core.manifest.Config.Digest)
		if err != nil {
			return nil, v1.Hash{}, err
		}
		img, err := partial.CompressedToImage(core)
		return img, chosen.Digest, err
	}
	return nil, v1.Hash{}, errors.New("its indexes nest too deeply")
}

func selectManifest(document []byte, platform v1.Platform) (v1.Descriptor, error) {
	index, err := v1.ParseIndexManifest(bytes.NewReader(document))
	if err != nil {
		return v1.Descriptor{}, fmt.Errorf("read its index: %w", err)
	}
	var chosen *v1.Descriptor
	for _, entry := range index.Manifests {
		switch {
		case !entry.MediaType.IsImage() && !entry.MediaType.IsIndex():
		case entry.Platform != nil && !entry.Platform.Satisfies(platform):
		case chosen == nil:
			chosen = &entry
		case chosen.Digest != entry.Digest:
			return v1.Descriptor{}, errors.New("it holds several images: save just the one to use")
		}
	}
	if chosen == nil {
		return v1.Descriptor{}, fmt.Errorf("it holds no image for %s", &platform)
	}
	return *chosen, nil
}

type layoutImage struct {
	files       layout
	mediaType   types.MediaType
	raw, config []byte
	manifest    v1.Manifest
}

func (i *layoutImage) MediaType() (types.MediaType, error) { return i.mediaType, nil }
func (i *layoutImage) RawManifest() ([]byte, error)        { return i.raw, nil }
func (i *layoutImage) RawConfigFile() ([]byte, error)      { return i.config, nil }

func (i *layoutImage) LayerByDigest(digest v1.Hash) (partial.CompressedLayer, error) {
	for _, blob := range append([]v1.Descriptor{i.manifest.Config}, i.manifest.Layers...) {
		if blob.Digest == digest {
			return layoutBlob{i.files, blob}, nil
		}
	}
	return nil, fmt.Errorf("the manifest does not list %s", digest)
}

type layoutBlob struct {
	files      layout
	descriptor v1.Descriptor
}

func (b layoutBlob) Digest() (v1.Hash, error)            { return b.descriptor.Digest, nil }
func (b layoutBlob) Size() (int64, error)                { return b.descriptor.Size, nil }
func (b layoutBlob) MediaType() (types.MediaType, error) { return b.descriptor.MediaType, nil }
func (b layoutBlob) Compressed() (io.ReadCloser, error) {
	return b.files(blobPath(b.descriptor.Digest))
}
