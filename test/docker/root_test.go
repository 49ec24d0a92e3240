//go:build linux

package docker

import (
	"bytes"
	"io"
	"log"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
)

// TestPulledImageIsTheSandboxsRoot needs no engine.
func TestPulledImageIsTheSandboxsRoot(t *testing.T) {
	t.Parallel()
	root := programs(t, "busybox")
	root["/etc/flavour"] = []byte("vanilla\n")
	content := root.tar(t, "sh", "cat")
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(content)), nil })
	check(t, err)
	image, err := mutate.AppendLayers(empty.Image, layer)
	check(t, err)
	image, err = mutate.Config(image, v1.Config{Env: []string{"PATH=/bin", "TOPPING=cherry"}})
	check(t, err)
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	tag, err := name.NewTag(strings.TrimPrefix(server.URL, "http://") + "/root:1")
	check(t, err)
	check(t, remote.Write(tag, image))

	env := e2e.NewEnv(t, "TMUX_MCP_IMAGE="+tag.String()).Unprivileged()
	first := env.Start()
	run(first, "echo mint >/etc/flavour; cat /etc/flavour; echo $TOPPING").want(t, 0, "mint\ncherry")
	e2e.Contains(t, first.Stderr(), "fetching")
	first.Stop()
	env.Run("stop", "--all")

	server.Close()
	run(env.Start(), "cat /etc/flavour").want(t, 0, "vanilla")
}
