//go:build linux

package docker

import (
	"archive/tar"
	"bytes"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/elfdeps"
	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/dockertest"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

// The tests reach no registry, so they make their bases from this machine's files.

// files holds contents by path. Every file is executable, and a path that ends in a slash is a directory.
type files map[string][]byte

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t testing.TB, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	check(t, err)
	return content
}

// with adds the files that match patterns, or lie under a match, where they are here.
func (f files) with(t testing.TB, patterns ...string) files {
	for _, pattern := range patterns {
		matches, _ := filepath.Glob(pattern)
		for _, match := range matches {
			check(t, filepath.WalkDir(match, func(path string, entry fs.DirEntry, err error) error {
				if err == nil && !entry.IsDir() {
					f[path] = read(t, path)
				}
				return err
			}))
		}
	}
	return f
}

func programs(t testing.TB, names ...string) files {
	f := files{}
	for _, name := range names {
		path := testenv.Need(t, name)
		deps, err := elfdeps.Of(t.Context(), path)
		check(t, err)
		f[paths.From("/usr/bin", name)] = read(t, path)
		f.with(t, deps.Loader)
		for _, library := range deps.Libraries {
			f.with(t, library.Path)
		}
	}
	return f
}

// compiler is a whole C toolchain in a few megabytes.
func compiler(t testing.TB) files {
	return programs(t, "make", "tcc").with(t, "/usr/lib/*/tcc", "/usr/lib/*-gnu/ld-linux*",
		"/usr/lib/*-gnu/crt[1in].o", "/usr/lib/*-gnu/libc.so", "/usr/lib/*-gnu/libc_nonshared.a")
}

func (f files) tar(t testing.TB, links ...string) []byte {
	var content bytes.Buffer
	w := tar.NewWriter(&content)
	for _, name := range slices.Sorted(maps.Keys(f)) {
		check(t, w.WriteHeader(&tar.Header{Name: name[1:], Mode: 0o755, Size: int64(len(f[name]))}))
		_, err := w.Write(f[name])
		check(t, err)
	}
	for _, applet := range links {
		check(t, w.WriteHeader(&tar.Header{Name: "bin/" + applet, Typeflag: tar.TypeSymlink, Linkname: "/usr/bin/busybox"}))
	}
	if len(links) > 0 {
		check(t, w.WriteHeader(&tar.Header{Name: "tmp", Typeflag: tar.TypeDir, Mode: 0o1777}))
	}
	check(t, w.Close())
	return content.Bytes()
}

// busyboxWith returns the tag of an image of BusyBox and more files.
func busyboxWith(t testing.TB, more files) string {
	root := programs(t, "busybox")
	root["/etc/passwd"], root["/etc/group"] = []byte("root:x:0:0::/root:/bin/sh\n"), []byte("root:x:0:\n")
	maps.Copy(root, more)
	applets := strings.Fields(dockertest.Output(t, exec.Command("busybox", "--list")))
	tag := dockertest.UniqueName()
	cmd := dockertest.Command(t, "import", "-", tag)
	cmd.Stdin = bytes.NewReader(root.tar(t, applets...))
	dockertest.Output(t, cmd)
	return tag
}

// once shares an image between tests. After a failure the next caller tries again.
func once(build func(testing.TB) string) func(testing.TB) string {
	var (
		mu  sync.Mutex
		tag string
	)
	return func(t testing.TB) string {
		dockertest.Command(t) // skips before the work
		mu.Lock()
		defer mu.Unlock()
		if tag == "" {
			tag = build(t)
		}
		return tag
	}
}

func assembleOn(t testing.TB, base string) string {
	archive, tag := filepath.Join(t.TempDir(), "base.tar"), dockertest.UniqueName()
	dockertest.Docker(t, "save", "--output", archive, base)
	dockertest.Assemble(t, "--base", archive, "--tag", tag)
	return tag
}

// onCompiler is "tmux-mcp image --base" on a toolchain that has neither tmux nor bash.
var onCompiler = once(func(t testing.TB) string { return assembleOn(t, busyboxWith(t, compiler(t))) })
