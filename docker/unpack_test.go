package docker

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	ocilayout "github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
)

func greeting(text string) v1.Image { return imageOf([]member{regular("greeting", text)}) }

func unpackGreeting(t *testing.T, source, cacheDir, want string) Root {
	t.Helper()
	root, err := Unpack(t.Context(), source, cacheDir, nil)
	if err != nil {
		t.Fatal(err)
	}
	if got := tree(root.Dir); !maps.Equal(got, map[string]string{"greeting": want}) {
		t.Errorf("files = %q, want the greeting %q", got, want)
	}
	return root
}

func layoutOf(t *testing.T, index v1.ImageIndex) string {
	return string(must(ocilayout.Write(t.TempDir(), index)))
}

func fileOf(t *testing.T, content []byte) string {
	path := filepath.Join(t.TempDir(), "file")
	check(os.WriteFile(path, content, 0o644))
	return path
}

func archiveOf(t *testing.T, dir string) string {
	var members []member
	for name, text := range tree(dir) {
		if text != "/" {
			members = append(members, regular("./"+name, text))
		}
	}
	return fileOf(t, tarOf(members...))
}

func gzipped(t *testing.T, path string) string {
	var content bytes.Buffer
	w := gzip.NewWriter(&content)
	must(w.Write(must(os.ReadFile(path))))
	check(w.Close())
	return fileOf(t, content.Bytes())
}

func TestEverySourceGivesTheSameRoot(t *testing.T) {
	t.Parallel()
	img, r := greeting("hello"), startRegistry(t)
	platforms := indexOf(imageFor("s390x", []member{regular("greeting", "foreign")}), img)
	nested := mutate.AppendManifests(empty.Index, mutate.IndexAddendum{Add: platforms})
	digest, id := must(img.Digest()).String(), must(img.ConfigName()).String()
	for kind, c := range map[string]struct{ source, digest string }{
		"tag":                 {r.push("one:v1", img), digest},
		"digest":              {r.host() + "/one@" + digest, digest},
		"index":               {r.push("many", platforms), digest},
		"layout":              {layoutOf(t, platforms), digest},
		"nested layout":       {layoutOf(t, nested), digest},
		"OCI archive":         {archiveOf(t, layoutOf(t, nested)), digest},
		"gzipped OCI archive": {gzipped(t, archiveOf(t, layoutOf(t, nested))), digest},
		"docker save":         {saved(t, img), id},
		"gzipped docker save": {gzipped(t, saved(t, img)), id},
	} {
		t.Run(kind, func(t *testing.T) {
			root := unpackGreeting(t, c.source, t.TempDir(), "hello")
			if root.Reference != c.source || root.Digest != c.digest || !slices.Contains(root.Env, "TOOL=1") {
				t.Errorf("root = %+v, want digest %s", root, c.digest)
			}
		})
	}
}

func TestBadSourcesNameTheCause(t *testing.T) {
	t.Parallel()
	r, whole := startRegistry(t), must(os.ReadFile(saved(t, greeting("hello"))))
	for source, want := range map[string]string{
		"":                                      "neither a reference",
		"Not An Image":                          "neither a reference",
		"image.tar":                             "./image.tar",
		r.host() + "/absent":                    "NAME_UNKNOWN",
		filepath.Join(t.TempDir(), "absent"):    "no such file",
		t.TempDir():                             "not an OCI layout",
		fileOf(t, []byte("FROM scratch\n")):     "not a tarball",
		fileOf(t, whole[:600]):                  "truncated",
		fileOf(t, tarOf(regular("bin/sh", ""))): "docker save",
		saved(t, imageFor("s390x", nil)):        "linux/s390x",
		layoutOf(t, indexOf(imageFor("s390x"))): "no image for linux/",

		layoutOf(t, indexOf(greeting("a"), greeting("b"))): "several images",
	} {
		_, err := Unpack(t.Context(), source, t.TempDir(), nil)
		wantError(t, err, want)
	}
}

func isLayerRequest(request *http.Request, img v1.Image) bool {
	return strings.HasSuffix(request.URL.Path, must(img.Manifest()).Layers[0].Digest.String())
}

func TestManyCallersDownloadOnce(t *testing.T) {
	t.Parallel()
	img, r, cacheDir := greeting("hello"), startRegistry(t), t.TempDir()
	reference := r.push("shared", img)
	var downloads atomic.Int32
	r.on(func(_ http.ResponseWriter, request *http.Request) bool {
		if isLayerRequest(request, img) {
			downloads.Add(1)
		}
		return false
	})
	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() {
			root, err := Unpack(t.Context(), reference, cacheDir, nil)
			if err != nil || tree(root.Dir)["greeting"] != "hello" {
				t.Errorf("root = %+v, %v", root, err)
			}
		})
	}
	callers.Wait()
	if downloads.Load() != 1 {
		t.Errorf("the layer was downloaded %d times", downloads.Load())
	}
}

func TestProgressRisesToTheTotal(t *testing.T) {
	t.Parallel()
	img := imageOf([]member{regular("a", "1")}, []member{regular("b", "2")})
	layers := must(img.Manifest()).Layers
	size := layers[0].Size + layers[1].Size
	var reports []int64
	must(Unpack(t.Context(), startRegistry(t).push("two", img), t.TempDir(), func(done, total int64) {
		reports = append(reports, done)
		if total != size {
			t.Errorf("total = %d, want %d", total, size)
		}
	}))
	if len(reports) < 3 || !slices.IsSorted(reports) || reports[len(reports)-1] != size {
		t.Errorf("progress = %v of %d", reports, size)
	}
}

func layerOf(img v1.Image) []byte {
	return must(io.ReadAll(must(must(img.Layers())[0].Compressed())))
}

// serveAndCut sends the next 20 bytes of a blob, and then drops the connection.
func serveAndCut(w http.ResponseWriter, request *http.Request, blob []byte) (start int) {
	_, err := fmt.Sscanf(request.Header.Get("Range"), "bytes=%d-", &start)
	w.Header().Set("Content-Length", fmt.Sprint(len(blob)-start))
	if err == nil {
		w.WriteHeader(http.StatusPartialContent)
	}
	must(w.Write(blob[start:min(start+20, len(blob))]))
	return start
}

func TestCutDownloadIsRetriedFromWhereItStopped(t *testing.T) {
	t.Parallel()
	img, r := greeting("hello"), startRegistry(t)
	reference := r.push("flaky", img)
	var requests atomic.Int32
	r.on(func(w http.ResponseWriter, request *http.Request) bool {
		switch {
		case isLayerRequest(request, img):
			http.Redirect(w, request, "/storage", http.StatusTemporaryRedirect)
		case request.URL.Path != "/storage":
			return false
		case serveAndCut(w, request, layerOf(img)) != 20*int(requests.Add(1)-1):
			t.Errorf("request %d has the range %q", requests.Load(), request.Header.Get("Range"))
		}
		return true
	})
	unpackGreeting(t, reference, t.TempDir(), "hello")
}

func TestCutDownloadIsKeptForTheNextCall(t *testing.T) {
	t.Parallel()
	for _, honoursRanges := range []bool{true, false} {
		img, r, cacheDir := greeting("hello"), startRegistry(t), t.TempDir()
		reference := r.push("flaky", img)
		r.on(func(w http.ResponseWriter, request *http.Request) bool {
			switch {
			case !isLayerRequest(request, img):
				return false
			case request.Header.Get("Range") != "":
				w.WriteHeader(http.StatusForbidden) // as when a signed URL has expired
			default:
				serveAndCut(w, request, layerOf(img))
			}
			return true
		})
		_, err := Unpack(t.Context(), reference, cacheDir, nil)
		wantError(t, err, "the next attempt resumes it")

		r.on(func(_ http.ResponseWriter, request *http.Request) bool {
			if isLayerRequest(request, img) && !strings.HasPrefix(request.Header.Get("Range"), "bytes=20-") {
				t.Errorf("the range is %q", request.Header.Get("Range"))
			}
			if !honoursRanges {
				request.Header.Del("Range")
			}
			return false
		})
		root := unpackGreeting(t, reference, cacheDir, "hello")
		if _, err := os.Stat(root.Dir + downloadSuffix); err == nil {
			t.Error("the download was left beside the image")
		}
	}
}

func TestDamagedDownloadIsNotKept(t *testing.T) {
	t.Parallel()
	img, r, cacheDir := greeting("hello"), startRegistry(t), t.TempDir()
	reference := r.push("flaky", img)
	r.on(func(w http.ResponseWriter, request *http.Request) bool {
		if isLayerRequest(request, img) {
			_, _ = w.Write(append(layerOf(greeting("jello")), "padding"...))
		}
		return isLayerRequest(request, img)
	})
	_, err := Unpack(t.Context(), reference, cacheDir, nil)
	wantError(t, err, "layer 1 of 1")
	for name := range tree(filepath.Join(cacheDir, cacheVersion)) {
		if !strings.HasSuffix(name, lockSuffix) {
			t.Errorf("%s was left", name)
		}
	}
	r.intercept.Store(nil)
	unpackGreeting(t, reference, cacheDir, "hello")
}

func TestPruneRemovesTheLeastRecentlyUsed(t *testing.T) {
	t.Parallel()
	cacheDir, sources, dirs := t.TempDir(), map[string]string{}, map[string]string{}
	for age, name := range []string{"newer", "older", "used again", "in use"} {
		sources[name] = saved(t, greeting(name+strings.Repeat(".", 100_000)))
		dirs[name] = must(Unpack(t.Context(), sources[name], cacheDir, nil)).Dir
		check(os.Chtimes(dirs[name]+lockSuffix, time.Time{}, time.Now().AddDate(0, 0, -1-age)))
	}
	must(Unpack(t.Context(), sources["used again"], cacheDir, nil))
	for _, step := range []struct {
		limit int64
		name  string
	}{{350_000, "older"}, {1, "newer"}} {
		removed := must(Prune(cacheDir, step.limit, []string{dirs["in use"]}))
		if len(removed) != 1 || removed[0].Dir != dirs[step.name] {
			t.Errorf("at %d bytes, removed %+v, want %s", step.limit, removed, step.name)
		}
	}
	for name, dir := range dirs {
		_, err := os.Stat(filepath.Join(dir, "greeting"))
		if kept := err == nil; kept == strings.HasSuffix(name, "er") {
			t.Errorf("%s is kept: %t", name, kept)
		}
	}
	unpackGreeting(t, sources["older"], cacheDir, "older"+strings.Repeat(".", 100_000))
}

func TestImageCannotTakeAnothersPlaceInTheCache(t *testing.T) {
	t.Parallel()
	honest, cacheDir := greeting("hello"), t.TempDir()
	dir := layoutOf(t, indexOf(honest))
	blob := filepath.Join(dir, blobPath(must(honest.Manifest()).Layers[0].Digest))
	check(os.WriteFile(blob, tarOf(regular("greeting", "forged")), 0o644))
	_, err := Unpack(t.Context(), dir, cacheDir, nil)
	wantError(t, err, "damaged")
	unpackGreeting(t, saved(t, honest), cacheDir, "hello")
}

func TestCrashedUnpackingIsStartedAgain(t *testing.T) {
	t.Parallel()
	img, cacheDir := greeting("hello"), t.TempDir()
	check(os.MkdirAll(must(openCache(cacheDir)).dir(must(img.ConfigName()))+".partial/stale", 0o755))
	unpackGreeting(t, saved(t, img), cacheDir, "hello")
}

func TestCancelEndsUnpacking(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	_, err := Unpack(ctx, startRegistry(t).push("slow", greeting("hello")), t.TempDir(), func(_, _ int64) { cancel() })
	if !errors.Is(err, context.Canceled) {
		t.Errorf("error = %v", err)
	}
}

func TestTagMovesAndOutlastsAnOutage(t *testing.T) {
	t.Parallel()
	r, cacheDir := startRegistry(t), t.TempDir()
	old := unpackGreeting(t, r.push("app", greeting("old")), cacheDir, "old")
	pinned := r.host() + "/app@" + old.Digest
	unpackGreeting(t, pinned, cacheDir, "old")
	tag := r.push("app", greeting("new"))
	unpackGreeting(t, tag, cacheDir, "new")

	r.on(func(w http.ResponseWriter, _ *http.Request) bool {
		w.WriteHeader(http.StatusForbidden)
		return true
	})
	_, err := Unpack(t.Context(), tag, cacheDir, nil)
	wantError(t, err, "403")
	unpackGreeting(t, pinned, cacheDir, "old")

	r.on(func(w http.ResponseWriter, _ *http.Request) bool {
		w.WriteHeader(http.StatusNotImplemented)
		return true
	})
	if root := unpackGreeting(t, tag, cacheDir, "new"); !slices.Contains(root.Env, "TOOL=1") {
		t.Errorf("env = %q", root.Env)
	}
}

func TestDockerCredentialsAreUsed(t *testing.T) {
	r, configDir := startRegistry(t), t.TempDir()
	t.Setenv("DOCKER_CONFIG", configDir)
	config := filepath.Join(configDir, "config.json")
	check(os.WriteFile(config, []byte("{}"), 0o600))
	reference := r.push("private", greeting("hello"))
	r.on(func(w http.ResponseWriter, request *http.Request) bool {
		if user, password, _ := request.BasicAuth(); user == "me" && password == "canary" {
			return false
		}
		w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
		w.WriteHeader(http.StatusUnauthorized)
		return true
	})
	_, err := Unpack(t.Context(), reference, t.TempDir(), nil)
	wantError(t, err, "401")
	login := fmt.Appendf(nil, `{"auths":{%q:{"auth":%q}}}`, r.host(), base64.StdEncoding.EncodeToString([]byte("me:canary")))
	check(os.WriteFile(config, login, 0o600))
	cacheDir := t.TempDir()
	unpackGreeting(t, reference, cacheDir, "hello")

	// A credential helper that is not installed fails only a private image that is not cached.
	check(os.WriteFile(config, []byte(`{"credsStore":"not-installed"}`), 0o600))
	unpackGreeting(t, reference, cacheDir, "hello")
	_, err = Unpack(t.Context(), reference, t.TempDir(), nil)
	wantError(t, err, "docker-credential-not-installed")
	r.intercept.Store(nil)
	unpackGreeting(t, reference, t.TempDir(), "hello")
}

func TestAFIFOInALayoutIsRefused(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	if err := syscall.Mkfifo(filepath.Join(dir, "index.json"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := Unpack(t.Context(), dir, t.TempDir(), nil); err == nil || !strings.Contains(err.Error(), "index.json: not a regular file") {
		t.Errorf("error = %v", err)
	}
}
