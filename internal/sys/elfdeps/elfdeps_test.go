package elfdeps

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

func TestLibrariesAreEnoughToRunTmux(t *testing.T) {
	if runtime.GOOS != "linux" {
		testenv.Skip(t, "programs are ELF only on Linux")
	}
	tmux := testenv.Need(t, "tmux")
	deps, err := Of(t.Context(), tmux)
	if err != nil {
		t.Fatal(err)
	}
	if deps.Static() {
		testenv.Skip(t, "tmux is static")
	}
	dir := t.TempDir()
	for _, library := range deps.Libraries {
		if err := os.Symlink(library.Path, filepath.Join(dir, library.Name)); err != nil {
			t.Fatal(err)
		}
	}
	out, err := exec.Command(deps.Loader, "--library-path", dir, "--list", tmux).Output()
	if err != nil {
		t.Fatal(err)
	}
	found, err := parseListing(string(out), deps.Loader)
	if err != nil || len(found) < 2 {
		t.Fatalf("libraries = %v, %v", found, err)
	}
	for _, library := range found {
		if !slices.ContainsFunc(deps.Libraries, func(l Library) bool { return l.Name == library.Name }) {
			t.Errorf("%s was missed", library.Name)
		}
	}
}

func TestScriptIsRefused(t *testing.T) {
	script := filepath.Join(t.TempDir(), "script")
	if err := os.WriteFile(script, []byte("#!/bin/sh\necho this is not ELF\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	if _, err := Of(t.Context(), script); err == nil || !strings.Contains(err.Error(), "ELF") {
		t.Errorf("error = %v", err)
	}
}

func TestParseListing(t *testing.T) {
	const musl = "/lib/ld-musl-x86_64.so.1"
	got, err := parseListing("\t"+musl+" (0x7f)\n\tlibz.so.1 => /my (old) libs/bin/../libz.so.1 (0x7f)\n\tlibc.musl-x86_64.so.1 => "+musl+" (0x7f)\n", musl)
	if want := []Library{{"libz.so.1", "/my (old) libs/libz.so.1"}}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
	if _, err := parseListing("\tlibgone.so.2 => not found\n", musl); err == nil || !strings.Contains(err.Error(), "libgone.so.2") {
		t.Errorf("error = %v", err)
	}
}

func FuzzParseListing(f *testing.F) {
	f.Add("\tlinux-vdso.so.1 (0x1)\n\tlibc.so.6 => /lib/libc.so.6 (0x2)\n")
	f.Fuzz(func(t *testing.T, listing string) {
		libraries, _ := parseListing(listing, "/lib/ld.so")
		for _, library := range libraries {
			if !filepath.IsAbs(library.Path) {
				t.Errorf("path %q is not absolute", library.Path)
			}
		}
	})
}
