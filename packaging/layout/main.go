// Command layout wraps root filesystems as one multi-architecture image, in an
// OCI layout that "tmux-mcp image --base" takes.
//
//	layout DIRECTORY ARCH=TARBALL...
package main

import (
	"fmt"
	"log"
	"os"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) < 3 {
		log.Fatal("usage: layout DIRECTORY ARCH=TARBALL...")
	}
	dir, err := layout.Write(os.Args[1], empty.Index)
	if err != nil {
		log.Fatal(err)
	}
	for _, pair := range os.Args[2:] {
		arch, path, _ := strings.Cut(pair, "=")
		if err := add(dir, arch, path); err != nil {
			log.Fatalf("%s: %v", pair, err)
		}
	}
}

func add(dir layout.Path, arch, path string) error {
	layer, err := tarball.LayerFromFile(path, tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
	if err != nil {
		return fmt.Errorf("read the tarball: %w", err)
	}
	config := &v1.ConfigFile{OS: "linux", Architecture: arch, RootFS: v1.RootFS{Type: "layers"}}
	img, err := mutate.ConfigFile(mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON), config)
	if err != nil {
		return err
	}
	img, err = mutate.AppendLayers(img, layer)
	if err != nil {
		return err
	}
	return dir.AppendImage(img, layout.WithPlatform(*config.Platform()))
}
