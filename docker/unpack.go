package docker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"runtime"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
)

// Root is an unpacked image.
type Root struct {
	// Dir is shared by every user of the image, so nothing may change it.
	// Reference is the image as it was named.
	// Digest is that of its manifest, or its id if its tarball has no manifest.
	Dir, Reference, Digest string
	// Env holds the image's ENV, as K=V.
	Env []string
	// Added reports that the image was not in the cache, which may now need a [Prune].
	Added bool
}

// Unpack returns this machine's variant of an image, unpacking it into cacheDir
// unless it is there already. Of several callers, in any process, one does the
// work while the others wait. An interrupted download is retried, and kept for
// the next call to resume.
//
// The files belong to the calling user. progress, unless nil, is told how many
// bytes of a download have arrived.
//
// A tag is resolved each time. If its registry is unreachable, or the credentials
// for it cannot be read, the image that it last resolved to is used. A cached
// digest needs no registry.
func Unpack(ctx context.Context, source, cacheDir string, progress func(done, total int64)) (Root, error) {
	root, err := unpack(ctx, source, cacheDir, progress)
	if err != nil {
		return Root{}, fmt.Errorf("image %s: %w", source, err)
	}
	root.Reference = source
	return root, nil
}

func unpack(ctx context.Context, text, cacheDir string, progress func(done, total int64)) (Root, error) {
	from, err := parseSource(text)
	if err != nil {
		return Root{}, err
	}
	c, err := openCache(cacheDir)
	if err != nil {
		return Root{}, err
	}
	if _, isDigest := from.reference.(name.Digest); isDigest {
		if cached, ok := c.lookUp(ctx, from.reference); ok {
			return cached, nil
		}
	}
	img, err := from.open(ctx, runtime.GOARCH)
	unresolved := isOutage(err) || errors.Is(err, errCredentials)
	if unresolved && from.reference != nil && ctx.Err() == nil {
		if cached, ok := c.lookUp(ctx, from.reference); ok {
			slog.Warn("using the cached image, since its tag cannot be resolved", "image", text, "cause", err)
			return cached, nil
		}
	}
	if err != nil {
		return Root{}, err
	}
	added := !c.has(img.id)
	if err := c.add(ctx, img, progress); err != nil {
		return Root{}, err
	}
	entry := cacheEntry{ID: img.id, Digest: img.digest, Env: img.config.Config.Env}
	if from.reference != nil {
		err = c.writeEntry(from.reference, entry)
	}
	root := c.root(entry)
	root.Added = added
	return root, err
}

// isOutage reports whether a registry is unreachable or overloaded. A refusal is
// not an outage: a user who has lost access to an image must get an error.
func isOutage(err error) bool {
	if reply, ok := errors.AsType[*transport.Error](err); ok {
		return reply.StatusCode >= http.StatusInternalServerError || reply.StatusCode == http.StatusTooManyRequests
	}
	_, ok := errors.AsType[net.Error](err)
	return ok
}
