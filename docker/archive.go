package docker

import (
	"archive/tar"
	"bytes"
	"context"
	"encoding/json"
	"io"
	"runtime"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// writeArchive writes an OCI layout as a tarball, with the manifest.json that
// engines with Docker's classic store read. Those keep one architecture under a
// tag, so manifest.json lists this machine's.
func writeArchive(ctx context.Context, w io.Writer, top manifest, images []v1.Image, tags []name.Tag) error {
	a := archive{tar: tar.NewWriter(w), written: map[string]bool{}}
	var classic tarball.Descriptor
	for i, img := range images {
		listing, err := a.addImage(ctx, img)
		if err != nil {
			return err
		}
		config, err := img.ConfigFile()
		isNative := err == nil && config.Architecture == runtime.GOARCH
		if i == 0 || isNative {
			classic = listing
		}
	}
	descriptor, err := a.addManifest(top)
	if err != nil {
		return err
	}
	index := v1.IndexManifest{SchemaVersion: 2, MediaType: types.OCIImageIndex}
	for _, tag := range tags {
		short := strings.TrimSuffix(tag.String(), ":"+tag.TagStr()) + ":" + tag.TagStr()
		classic.RepoTags = append(classic.RepoTags, short)
		descriptor.Annotations = map[string]string{
			"org.opencontainers.image.ref.name": tag.TagStr(),
			// containerd writes the default registry without this prefix.
			"io.containerd.image.name": strings.Replace(tag.Name(), name.DefaultRegistry, strings.TrimPrefix(name.DefaultRegistry, "index."), 1),
		}
		index.Manifests = append(index.Manifests, descriptor)
	}
	for _, document := range []struct {
		name  string
		value any
	}{
		{"oci-layout", json.RawMessage(`{"imageLayoutVersion":"1.0.0"}`)},
		{indexFile, index},
		{"manifest.json", tarball.Manifest{classic}},
	} {
		text, err := json.Marshal(document.value)
		if err != nil {
			return err
		}
		if err := a.addText(document.name, text); err != nil {
			return err
		}
	}
	return a.tar.Close()
}

type archive struct {
	tar     *tar.Writer
	written map[string]bool
}

func (a archive) add(name string, size int64, content io.Reader) error {
	if a.written[name] {
		return nil
	}
	a.written[name] = true
	if err := a.tar.WriteHeader(&tar.Header{Name: name, Size: size, Mode: 0o644}); err != nil {
		return err
	}
	_, err := io.Copy(a.tar, content)
	return err
}

func (a archive) addText(name string, text []byte) error {
	return a.add(name, int64(len(text)), bytes.NewReader(text))
}

func (a archive) addManifest(m manifest) (v1.Descriptor, error) {
	descriptor, err := partial.Descriptor(m)
	if err != nil {
		return v1.Descriptor{}, err
	}
	text, err := m.RawManifest()
	if err != nil {
		return v1.Descriptor{}, err
	}
	return v1.Descriptor{MediaType: descriptor.MediaType, Digest: descriptor.Digest, Size: descriptor.Size}, a.addText(blobPath(descriptor.Digest), text)
}

// addImage adds an image's blobs, and returns its entry for manifest.json.
func (a archive) addImage(ctx context.Context, img v1.Image) (listing tarball.Descriptor, err error) {
	parts, err := img.Manifest()
	if err != nil {
		return listing, err
	}
	for _, layer := range parts.Layers {
		if err := a.addLayer(ctx, img, layer); err != nil {
			return listing, err
		}
		listing.Layers = append(listing.Layers, blobPath(layer.Digest))
	}
	config, err := img.RawConfigFile()
	if err != nil {
		return listing, err
	}
	listing.Config = blobPath(parts.Config.Digest)
	if err := a.addText(listing.Config, config); err != nil {
		return listing, err
	}
	_, err = a.addManifest(img)
	return listing, err
}

func (a archive) addLayer(ctx context.Context, img v1.Image, descriptor v1.Descriptor) error {
	layer, err := img.LayerByDigest(descriptor.Digest)
	if err != nil {
		return err
	}
	blob, err := layer.Compressed()
	if err != nil {
		return err
	}
	defer blob.Close()
	return a.add(blobPath(descriptor.Digest), descriptor.Size, contextReader{ctx, blob})
}
