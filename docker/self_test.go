package docker

import (
	"maps"
	"os"
	"path/filepath"
	"testing"
)

func TestCopyOfARootLeavesOutWhatIsPrivate(t *testing.T) {
	t.Parallel()
	root, cacheDir := t.TempDir(), t.TempDir()
	check(os.Chmod(root, 0o755))
	write := func(name, text string, mode os.FileMode) {
		check(os.MkdirAll(filepath.Dir(root+name), 0o755))
		check(os.WriteFile(root+name, []byte(text), mode))
	}
	for _, name := range []string{"/usr/tool", "/etc/passwd", "/tmp/file", "/mounted/token", "/private/key"} {
		write(name, "text", 0o644)
	}
	write("/etc/shadow", "canary", 0o640)
	check(os.Chmod(root+"/private", 0o700))
	check(os.Symlink("usr", root+"/bin"))
	copyRoot := func() Root { return must(CopyRoot(t.Context(), root, cacheDir, []string{"/mounted"})) }

	first := copyRoot()
	want := map[string]string{"bin": "-> usr", "usr": "/", "usr/tool": "text", "etc": "/", "etc/passwd": "text", "tmp": "/", "mounted": "/", "private": "/"}
	if got := tree(first.Dir); !maps.Equal(got, want) {
		t.Errorf("files = %q, want %q", got, want)
	}
	write("/etc/passwd", "another user", 0o644)
	write("/tmp/other", "text", 0o644)
	if again := copyRoot(); again.Digest != first.Digest || again.Added {
		t.Errorf("a container's own writes made another image: %+v", again)
	}
	write("/usr/tool", "upgraded", 0o644)
	if got := tree(copyRoot().Dir)["usr/tool"]; got != "upgraded" {
		t.Errorf("after an upgrade the copy has %q", got)
	}
}
