package docker

import (
	"archive/tar"
	"bytes"
	"io"
	"io/fs"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

type member struct {
	tar.Header
	text string
}

func regular(name, text string) member {
	return member{tar.Header{Name: name, Typeflag: tar.TypeReg, Mode: 0o644, Size: int64(len(text))}, text}
}

func special(kind byte, name, target string) member {
	return member{Header: tar.Header{Name: name, Typeflag: kind, Linkname: target, Mode: 0o755}}
}

func directory(name string) member        { return special(tar.TypeDir, name, "") }
func symlink(name, target string) member  { return special(tar.TypeSymlink, name, target) }
func hardLink(name, target string) member { return special(tar.TypeLink, name, target) }

func (m member) withMode(mode int64) member {
	m.Mode = mode
	return m
}

func tarOf(members ...member) []byte {
	var content bytes.Buffer
	w := tar.NewWriter(&content)
	for _, m := range members {
		check(w.WriteHeader(&m.Header))
		must(io.WriteString(w, m.text))
	}
	check(w.Close())
	return content.Bytes()
}

func imageFor(arch string, layers ...[]member) v1.Image {
	img := must(mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: arch, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{Env: []string{"PATH=/opt/tool/bin:/bin", "TOOL=1"}},
	}))
	for _, members := range layers {
		content := tarOf(members...)
		img = must(mutate.AppendLayers(img, must(tarball.LayerFromOpener(func() (io.ReadCloser, error) {
			return io.NopCloser(bytes.NewReader(content)), nil
		}))))
	}
	return img
}

func imageOf(layers ...[]member) v1.Image { return imageFor(runtime.GOARCH, layers...) }

func indexOf(images ...v1.Image) v1.ImageIndex {
	var index v1.ImageIndex = empty.Index
	for _, img := range images {
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: img, Descriptor: v1.Descriptor{Platform: must(img.ConfigFile()).Platform()}})
	}
	return index
}

func saved(t *testing.T, img v1.Image) string {
	path := filepath.Join(t.TempDir(), "image.tar")
	check(tarball.WriteToFile(path, name.MustParseReference("saved"), img))
	return path
}

// A testRegistry is on loopback. Once set, intercept may answer a request in its place.
type testRegistry struct {
	*httptest.Server
	intercept atomic.Pointer[func(http.ResponseWriter, *http.Request) bool]
}

func startRegistry(t *testing.T) *testRegistry {
	r, inner := &testRegistry{}, registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	r.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if intercept := r.intercept.Load(); intercept == nil || !(*intercept)(w, request) {
			inner.ServeHTTP(w, request)
		}
	}))
	t.Cleanup(r.Close)
	return r
}

func (r *testRegistry) on(intercept func(http.ResponseWriter, *http.Request) bool) {
	r.intercept.Store(&intercept)
}

func (r *testRegistry) host() string { return strings.TrimPrefix(r.URL, "http://") }

func (r *testRegistry) push(repository string, what remote.Taggable) string {
	reference := r.host() + "/" + repository
	check(remote.Push(must(name.ParseReference(reference)), what))
	return reference
}

// tree describes what is under dir: a file by its text, a link by its target.
func tree(dir string) map[string]string {
	found := map[string]string{}
	check(fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
		case entry.IsDir():
			found[name] = "/"
		case entry.Type() == fs.ModeSymlink:
			found[name] = "-> " + must(os.Readlink(filepath.Join(dir, name)))
		default:
			found[name] = string(must(os.ReadFile(filepath.Join(dir, name))))
		}
		return err
	}))
	return found
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("error = %v, want one with %q", err, part)
	}
}
