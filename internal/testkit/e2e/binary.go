package e2e

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/gofrs/flock"
)

// Binary returns the path of the program under test.
func Binary(t testing.TB) string {
	t.Helper()
	if path := os.Getenv("TMUX_MCP_TEST_BINARY"); path != "" {
		if _, err := os.Stat(path); err != nil || !filepath.IsAbs(path) {
			t.Fatalf("TMUX_MCP_TEST_BINARY must be the absolute path of a binary, not %q", path)
		}
		return path
	}
	return Build(t, "./cmd/tmux-mcp")
}

var builds sync.Map // of each package and flags, a func() (string, error)

// Build builds a main package, given relative to the module's root, with flags
// for go build. The test binaries of all packages share the result.
func Build(t testing.TB, pkg string, flags ...string) string {
	t.Helper()
	root := ModuleRoot(t)
	key := fmt.Sprintf("%q", append([]string{root, pkg}, flags...))
	once, _ := builds.LoadOrStore(key, sync.OnceValues(func() (string, error) { return build(root, pkg, flags, key) }))
	path, err := once.(func() (string, error))()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// build leaves it to the go command to tell whether the last build is still
// good: it does not link again over an output that is up to date.
func build(root, pkg string, flags []string, key string) (string, error) {
	if err := dependOnSources(root); err != nil {
		return "", err
	}
	// Not the user's cache directory: some tests run the binary as another user.
	shared := filepath.Join(os.TempDir(), fmt.Sprint("tmux-mcp-e2e-", os.Getuid()))
	sum := sha256.Sum256([]byte(key))
	dir := filepath.Join(shared, fmt.Sprintf("%x", sum[:6]))
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	if info, err := os.Lstat(shared); err != nil || int(info.Sys().(*syscall.Stat_t).Uid) != os.Getuid() {
		return "", fmt.Errorf("%s is not this user's; remove it", shared)
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()

	latest := filepath.Join(dir, "latest")
	args := append([]string{"build", "-buildvcs=false", "-ldflags=-s -w", "-o", latest}, flags...)
	cmd := exec.Command("go", append(args, pkg)...)
	cmd.Dir = root
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("go build %s: %w\n%s", pkg, err, output)
	}
	return pin(latest, filepath.Base(pkg))
}

// pin gives a build a path of its own, so that a later build does not replace
// it under running tests, and removes the builds that no test has asked for lately.
func pin(latest, name string) (string, error) {
	info, err := os.Stat(latest)
	if err != nil {
		return "", err
	}
	parent := filepath.Dir(latest)
	dir := filepath.Join(parent, fmt.Sprint(info.Sys().(*syscall.Stat_t).Ino))
	path := filepath.Join(dir, name)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	if err := os.Link(latest, path); err != nil && !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	if err := os.Chtimes(dir, time.Now(), time.Now()); err != nil {
		return "", err
	}
	entries, err := os.ReadDir(parent)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && entry.IsDir() && time.Since(info.ModTime()) > 30*time.Minute {
			_ = os.RemoveAll(filepath.Join(parent, entry.Name()))
		}
	}
	return path, err
}

// dependOnSources reads the module's directories. go test notices that, and
// will not reuse a cached result after the program has changed.
func dependOnSources(root string) error {
	return filepath.WalkDir(root, func(path string, d fs.DirEntry, err error) error {
		name := filepath.Base(path)
		holdsNoSource := strings.HasPrefix(name, ".") || name == "node_modules"
		if err == nil && d.IsDir() && path != root && holdsNoSource {
			return fs.SkipDir
		}
		return nil // a directory that cannot be read holds no source
	})
}

// ModuleRoot returns the directory of go.mod.
func ModuleRoot(t testing.TB) string {
	t.Helper()
	for dir := startDir; ; dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
		if dir == filepath.Dir(dir) {
			t.Fatalf("no go.mod above %s", startDir)
		}
	}
}

// startDir is the package's directory, noted before any test leaves it.
var startDir, _ = os.Getwd()
