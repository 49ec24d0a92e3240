//go:build linux

package sandbox_test

import (
	"archive/tar"
	"bytes"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/elfdeps"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

// shellImage returns an image that has busybox as /bin/sh, and no other program.
func shellImage(t *testing.T, flavour string) v1.Image {
	t.Helper()
	busybox := testenv.Need(t, "busybox")
	deps, err := elfdeps.Of(t.Context(), busybox)
	must(t, err)
	files := map[string]string{"/bin/sh": busybox}
	if !deps.Static() {
		files[deps.Loader] = deps.Loader
	}
	for _, library := range deps.Libraries {
		files[library.Path] = library.Path
	}
	var layer bytes.Buffer
	archive := tar.NewWriter(&layer)
	for path, source := range files {
		content, err := os.ReadFile(source)
		must(t, err)
		must(t, archive.WriteHeader(&tar.Header{Name: path[1:], Mode: 0o755, Size: int64(len(content))}))
		_, err = archive.Write(content)
		must(t, err)
	}
	must(t, archive.Close())
	image, err := mutate.AppendLayers(empty.Image, static.NewLayer(layer.Bytes(), types.DockerUncompressedLayer))
	must(t, err)
	image, err = mutate.Config(image, v1.Config{Env: []string{"FLAVOUR=" + flavour}})
	must(t, err)
	return image
}

func TestImages(t *testing.T) {
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	t.Cleanup(server.Close)
	pulled, err := name.NewTag(server.Listener.Addr().String() + "/allowed/shell:1")
	must(t, err)
	must(t, remote.Write(pulled, shellImage(t, "pulled")))
	saved := testenv.ShortDir(t) + "/saved.tar"
	must(t, tarball.WriteToFile(saved, pulled, shellImage(t, "saved")))

	env := newEnv(t, "TMUX_MCP_IMAGE="+saved, "TMUX_MCP_ALLOWED_IMAGES="+pulled.RegistryStr()+"/allowed/*")
	s := env.Start()
	e2e.Equal(t, "in the operator's image", run(t, s, "", `echo $FLAVOUR; test -e /usr/bin/git || echo no git; echo private >/bin/file; echo kept >file`).Output, "saved\nno git")
	e2e.Equal(t, "the workspace's file", env.Read("file"), "kept\n")
	e2e.Equal(t, "exit code", run(t, s, "", "(exit 3)").ExitCode, 3)

	s.Fails("create", args{"kind": "sandbox", "image": pulled.RegistryStr() + "/other/shell:1"}, "TMUX_MCP_ALLOWED_IMAGES")
	s.Fails("create", args{"kind": "sandbox", "image": pulled.RegistryStr() + "/allowed/missing:1"}, "allowed/missing")
	s.OK("create", args{"kind": "sandbox", "name": "pulled", "image": pulled.String()})
	s.OK("create", args{"kind": "sandbox", "name": "second"})
	e2e.Equal(t, "in a second sandbox", run(t, s, "second", `echo $FLAVOUR /bin/*`).Output, "saved /bin/sh")

	server.Close()
	s.Stop()
	s = env.Start()
	e2e.Equal(t, "in the pulled image", run(t, s, "pulled", `echo $FLAVOUR é`).Output, "pulled é")
	e2e.Equal(t, "image", e2e.Call[report](s, "show", args{"server": "pulled"}).Image, pulled.String())
}

func TestImageFromARegistry(t *testing.T) {
	var stalled sync.RWMutex
	inner := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		stalled.RLock()
		defer stalled.RUnlock()
		inner.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	tag, err := name.NewTag(server.Listener.Addr().String() + "/shell:1")
	must(t, err)
	must(t, remote.Write(tag, shellImage(t, "first")))
	env := newEnv(t, "TMUX_MCP_IMAGE="+tag.String(), "TMUX_MCP_ALLOWED_IMAGES=*", "TMUX_MCP_MAX_IMAGES=1MB")

	stalled.Lock()
	resume := sync.OnceFunc(stalled.Unlock)
	defer resume()
	s := env.Start() // it returns once initialize is answered
	resume()
	e2e.Equal(t, "the image", run(t, s, "", "echo $FLAVOUR").Output, "first")
	s.Stop()

	must(t, remote.Write(tag, shellImage(t, "second")))
	s = env.Start()
	e2e.Equal(t, "the image after the tag moved", run(t, s, "", "echo $FLAVOUR").Output, "first")

	// Each new image is past the limit, and removes the old ones that no sandbox uses.
	images := func() []string {
		dirs, _ := filepath.Glob(filepath.Join(env.State, "images", "v1", "*", "bin")) // the pattern is valid
		for _, dir := range dirs {
			must(t, os.Chtimes(filepath.Dir(dir)+".lock", time.Time{}, time.Now().AddDate(0, 0, -1)))
		}
		return dirs
	}
	images()
	s.OK("create", args{"kind": "sandbox", "name": "second"})
	e2e.Equal(t, "the image of a new sandbox", run(t, s, "second", "echo $FLAVOUR").Output, "second")
	e2e.Equal(t, "images", len(images()), 2)
	s.OK("kill", args{"kind": "sandbox", "server": "second"})
	must(t, remote.Write(tag, shellImage(t, "third")))
	s.OK("create", args{"kind": "sandbox", "name": "third"})
	e2e.Equal(t, "images", len(images()), 2)
	e2e.Contains(t, s.Stderr(), "removed a cached image")
	e2e.Equal(t, "the first image's files", run(t, s, "", "echo /bin/*").Output, "/bin/sh")
}
