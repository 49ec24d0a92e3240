//go:build full && linux

package packages

import (
	"debug/buildinfo"
	"debug/elf"
	"debug/macho"
	"encoding/json"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"

	"github.com/tmux-mcp/tmux-mcp/internal/appliance"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/dockertest"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

var machines = map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64}

func TestLinuxBinariesAreStaticWithEveryTier(t *testing.T) {
	t.Parallel()
	for arch := range machines {
		binary := filepath.Join(unpack(t, "*_linux_"+arch+".tar.gz"), "tmux-mcp")
		if slices.ContainsFunc(openELF(t, binary, arch).Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
			t.Errorf("the %s binary is not static", arch)
		}
		info, err := buildinfo.ReadFile(binary)
		check(t, err)
		e2e.Contains(t, info.String(), "CGO_ENABLED=1", "opencontainers/runc", "go-landlock")
	}
}

// A sandbox runs the binary again, which the kernel cannot do for another
// architecture. So this one runs unconfined.
func TestArm64UnderEmulation(t *testing.T) {
	t.Parallel()
	binary := filepath.Join(unpack(t, "*_linux_arm64.tar.gz"), "tmux-mcp")
	s := e2e.NewEnv(t, "TMUX_MCP_SANDBOX=off").Start(e2e.Program(testenv.Need(t, "qemu-aarch64")), e2e.Flags(binary))
	call(s, "run", "command", "echo $((6 * 7)); (exit 3)").want(t, 3, "42")
	e2e.Contains(t, s.OK("show", e2e.Args{}).Text, version(t))
}

func TestMacOSBinary(t *testing.T) {
	t.Parallel()
	dir := unpack(t, "*_darwin_all.tar.gz")
	file, err := macho.OpenFat(filepath.Join(dir, "tmux-mcp"))
	check(t, err)
	defer file.Close()
	for _, cpu := range []macho.Cpu{macho.CpuAmd64, macho.CpuArm64} {
		if !slices.ContainsFunc(file.Arches, func(arch macho.FatArch) bool { return arch.Cpu == cpu }) {
			t.Errorf("it lacks %v", cpu)
		}
	}
	shell(t, dir, "grep -q 'there is no sandbox on darwin' tmux-mcp")
}

func TestChecksumsAndFormula(t *testing.T) {
	t.Parallel()
	formula := artifact(t, "homebrew/Formula/tmux-mcp.rb")
	checked := shell(t, dist(t), "sha256sum --check checksums.txt")
	for name := range strings.FieldsSeq(shell(t, dist(t), "ls *.tar.gz *.deb *.apk *.tgz *.tar")) {
		e2e.Contains(t, checked, name+": OK")
	}
	text := shell(t, dist(t), `"$1" -c "$2"; cat "$2"`, testenv.Need(t, "ruby"), formula)
	e2e.Contains(t, text, strings.Fields(shell(t, dist(t), "sha256sum *.tar.gz"))...)
	e2e.Contains(t, text, `depends_on "tmux"`, "no sandbox on macOS")
}

func TestRegistryEntryNamesTheNpmPackage(t *testing.T) {
	t.Parallel()
	npm := readJSON[struct{ Name, Version, MCPName string }](t, filepath.Join(unpack(t, "*.tgz"), "package/package.json"))
	entry := readJSON[struct {
		Name, Version string
		Packages      []struct{ Identifier, Version string }
	}](t, artifact(t, "server.json"))
	listed := entry.Packages[0]
	if entry.Name != npm.MCPName || listed.Identifier != npm.Name || entry.Version != version(t) || listed.Version != version(t) || npm.Version != version(t) {
		t.Errorf("server.json has %+v, and the package %+v", entry, npm)
	}
}

func TestImageRuns(t *testing.T) {
	t.Parallel()
	dockertest.Docker(t, "load", "--quiet", "--input", artifact(t, "*_image.tar"))
	for tier, flags := range map[string][]string{"landlock": nil, "namespaces": dockertest.Namespaces(t)} {
		box := dockertest.Start(t, append(flags, "--volume", dockertest.Workspace(t)+":/workspace", "tmux-mcp:"+version(t))...)
		call(box, "run", "command", `git init -q a && git -C a -c user.name=a -c user.email=a@invalid commit -qm größe --allow-empty &&
			git clone -q "file://$PWD/a" b && git -C b log | awk 1 && ssh -V && curl -V && ps && less -V`).want(t, 0, "größe")
		e2e.Contains(t, box.OK("show", e2e.Args{}).JSON(), `"tier":"`+tier+`"`, version(t))
	}
}

func TestImageHasBothArchitectures(t *testing.T) {
	t.Parallel()
	dir := unpack(t, "*_image.tar")
	top, err := layout.ImageIndexFromPath(dir)
	check(t, err)
	index, err := top.ImageIndex(entries(t, top)[0].Digest)
	check(t, err)
	if len(entries(t, index)) != len(machines) {
		t.Fatalf("it has %+v", entries(t, index))
	}
	for _, entry := range entries(t, index) {
		img, err := index.Image(entry.Digest)
		check(t, err)
		manifest, err := img.Manifest()
		check(t, err)
		root, arch := t.TempDir(), entry.Platform.Architecture
		for _, layer := range manifest.Layers {
			shell(t, root, `tar -xzf "$1"`, filepath.Join(dir, "blobs/sha256", layer.Digest.Hex))
		}
		for _, program := range []string{appliance.Binary, "/usr/bin/tmux.real", "/bin/bash"} {
			openELF(t, filepath.Join(root, program), arch)
		}
		e2e.Contains(t, shell(t, filepath.Join(root, appliance.DocDir), "cat LICENSE THIRD_PARTY_LICENSES"),
			"MIT License", "==== github.com/opencontainers/runc@", "==== The GNU C Library")
		if arch == "arm64" && runtime.GOARCH != arch {
			e2e.Contains(t, shell(t, root, `"$1" -L . -0 tmux usr/bin/tmux.real -V`, testenv.Need(t, "qemu-aarch64")), "tmux 3.")
		}
	}
}

func entries(t *testing.T, index v1.ImageIndex) []v1.Descriptor {
	manifest, err := index.IndexManifest()
	check(t, err)
	return manifest.Manifests
}

func openELF(t *testing.T, path, arch string) *elf.File {
	t.Helper()
	file, err := elf.Open(path)
	check(t, err)
	t.Cleanup(func() { _ = file.Close() })
	if file.Machine != machines[arch] {
		t.Errorf("%s is for %v, not %s", path, file.Machine, arch)
	}
	return file
}

func dist(t *testing.T) string {
	t.Helper()
	dir := filepath.Join(e2e.ModuleRoot(t), "dist")
	if _, err := os.Stat(dir); err != nil {
		testenv.Skip(t, "there is no release to test: run .ci/full packages")
	}
	return dir
}

func version(t *testing.T) string {
	return readJSON[struct{ Version string }](t, artifact(t, "metadata.json")).Version
}

// artifact returns the one file of the release that matches a pattern.
func artifact(t *testing.T, pattern string) string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(dist(t), pattern))
	if err != nil || len(paths) != 1 {
		t.Fatalf("%s matches %q (%v)", pattern, paths, err)
	}
	return paths[0]
}

func unpack(t *testing.T, pattern string) string {
	t.Helper()
	dir := testenv.ShortDir(t)
	shell(t, dir, `tar --ignore-zeros -xf "$1"`, artifact(t, pattern))
	return dir
}

func readJSON[T any](t *testing.T, path string) (value T) {
	t.Helper()
	data, err := os.ReadFile(path)
	check(t, err)
	check(t, json.Unmarshal(data, &value))
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
