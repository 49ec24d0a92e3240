package docker

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

// A source is where an image is: at a path, or else in a registry.
type source struct {
	path      string
	reference name.Reference
}

// parseSource goes by the spelling alone. If it looked at the disk, a file that
// an agent left in the workspace could stand in for a registry's image.
func parseSource(text string) (source, error) {
	if strings.HasPrefix(text, "/") || strings.HasPrefix(text, ".") {
		return source{path: text}, nil
	}
	if regexp.MustCompile(`^[^:]*\.(tar|tar\.gz|tgz)$`).MatchString(text) {
		return source{}, fmt.Errorf("to name a file, write ./%s", text)
	}
	reference, err := name.ParseReference(text)
	if err != nil {
		return source{}, errors.New(`it is neither a reference such as golang:1.26 nor a path that starts with "/" or "."`)
	}
	return source{reference: reference}, nil
}

// An image has had its configuration read, but none of its layers.
type image struct {
	v1.Image
	config *v1.ConfigFile
	// id is the digest of the configuration, which lists the digests of the
	// layers' contents. It is the same wherever the image came from.
	id v1.Hash
	// digest is that of the manifest, or id where there is no manifest.
	digest v1.Hash
	remote bool
}

// open returns the image for Linux on an architecture, as GOARCH names it.
func (s source) open(ctx context.Context, arch string) (*image, error) {
	platform := v1.Platform{OS: "linux", Architecture: arch}
	img := image{remote: s.reference != nil}
	var err error
	if !img.remote {
		img.Image, img.digest, err = openLocal(s.path, platform)
	} else if img.Image, err = remote.Image(s.reference, append(registryOptions(ctx), remote.WithPlatform(platform))...); err == nil {
		img.digest, err = img.Digest()
	}
	if err != nil {
		return nil, err
	}
	if img.id, err = img.ConfigName(); err != nil {
		return nil, err
	}
	if img.config, err = img.ConfigFile(); err != nil {
		return nil, fmt.Errorf("read its configuration: %w", err)
	}
	if has := img.config.Platform(); has != nil && !has.Satisfies(platform) {
		return nil, fmt.Errorf("it is for %s, not %s", has, &platform)
	}
	return &img, nil
}

func registryOptions(ctx context.Context) []remote.Option {
	return []remote.Option{remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain), remote.WithUserAgent("tmux-mcp")}
}
