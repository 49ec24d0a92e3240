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

// parseSource decides by the text alone. If it checked the disk, a file that an
// agent left in the workspace could replace a registry's image.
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
	// downloader is nil for a local image.
	downloader *downloader
}

// open returns the image for Linux on an architecture, as GOARCH names it.
func (s source) open(ctx context.Context, arch string) (*image, error) {
	platform := v1.Platform{OS: "linux", Architecture: arch}
	var img image
	var err error
	if s.reference == nil {
		img.Image, img.digest, err = openLocal(s.path, platform)
	} else {
		img.downloader = &downloader{}
		img.Image, img.digest, err = openRemote(ctx, s.reference, platform, img.downloader)
	}
	if err != nil {
		return nil, err
	}
	img.id, err = img.ConfigName()
	if err != nil {
		return nil, err
	}
	img.config, err = img.ConfigFile()
	if err != nil {
		return nil, fmt.Errorf("read its configuration: %w", err)
	}
	actual := img.config.Platform()
	if actual != nil && !actual.Satisfies(platform) {
		return nil, fmt.Errorf("it is for %s, not %s", actual, &platform)
	}
	return &img, nil
}

const userAgent = "tmux-mcp"

var errCredentials = errors.New("your Docker credentials cannot be read")

// openRemote falls back to anonymous access if the credentials cannot be read, as
// when a client starts us with a PATH that lacks the credential helper.
func openRemote(ctx context.Context, reference name.Reference, platform v1.Platform, d *downloader) (v1.Image, v1.Hash, error) {
	auth, authErr := authn.Resolve(ctx, authn.DefaultKeychain, reference.Context())
	if authErr != nil {
		auth = authn.Anonymous
	}
	img, err := remote.Image(reference, remote.WithContext(ctx), remote.WithUserAgent(userAgent),
		remote.WithAuth(auth), remote.WithPlatform(platform), remote.WithTransport(d))
	switch {
	case err != nil && authErr != nil:
		return nil, v1.Hash{}, fmt.Errorf("%w (%w), and without them: %w", errCredentials, authErr, err)
	case err != nil:
		return nil, v1.Hash{}, err
	}
	digest, err := img.Digest()
	return img, digest, err
}
