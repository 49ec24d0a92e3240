package docker

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/validate"

	"github.com/tmux-mcp/tmux-mcp/internal/appliance"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

// staticProgram returns a file that is just an ELF header. test/docker runs the real thing.
func staticProgram(t *testing.T, arch string) string {
	header := elf.Header64{Type: uint16(elf.ET_EXEC), Version: 1, Ident: [16]byte{0x7f, 'E', 'L', 'F', 2, 1, 1}}
	for machine, name := range architectures {
		if name == arch {
			header.Machine = uint16(machine)
		}
	}
	return fileOf(t, must(binary.Append(nil, binary.LittleEndian, header)))
}

func foreignArch() string {
	return map[string]string{"amd64": "arm64", "arm64": "amd64"}[runtime.GOARCH]
}

func baseWithTmux(arch string) v1.Image {
	return imageFor(arch, []member{
		symlink("bin", "usr/bin"), regular("usr/bin/sh", "sh"), regular("usr/bin/tmux", "tmux for "+arch),
		symlink("var/run", "/run"), regular("etc/passwd", "root:x:0:0::/root:/bin/sh\nnode:x:1000:1000::/home/node:/bin/sh"),
	})
}

func recipeOn(t *testing.T, base string) Recipe {
	return Recipe{Base: base, Binaries: []string{staticProgram(t, runtime.GOARCH)}, Tags: []string{"made"}}
}

func assembled(t *testing.T, r Recipe) (path, digest string) {
	t.Helper()
	var output bytes.Buffer
	r.Output = &output
	digest, err := Assemble(t.Context(), r)
	if err != nil {
		t.Fatal(err)
	}
	return fileOf(t, output.Bytes()), digest
}

func TestBasesOwnTmuxIsTakenOffPath(t *testing.T) {
	t.Parallel()
	base := must(mutate.Config(baseWithTmux(runtime.GOARCH), v1.Config{
		Env: []string{"PATH=/opt/tool/bin:/bin", "LANG=de_DE.UTF-8"}, User: "node", Cmd: []string{"node"}, Labels: map[string]string{"theirs": "1"},
	}))
	r := recipeOn(t, saved(t, base))
	r.Labels = map[string]string{"ours": "2"}
	once, _ := assembled(t, r)
	twice, _ := assembled(t, recipeOn(t, once))
	for _, archive := range []string{once, twice} {
		files := tree(must(Unpack(t.Context(), archive, t.TempDir(), nil)).Dir)
		for name, want := range map[string]string{
			"/bin": "-> usr/bin", "/usr/bin/tmux": "-> " + appliance.Binary, "/usr/local/bin/libtmux-mcp": "-> tmux-mcp",
			appliance.TmuxPath: "-> /usr/bin/tmux.real", "/usr/bin/tmux.real": "tmux for " + runtime.GOARCH,
			"/etc/passwd": "root:x:0:0::/root:/bin/sh\nnode:x:1000:1000::/home/node:/bin/sh",
		} {
			if got := files[name[1:]]; got != want {
				t.Errorf("%s = %q, want %q", name, got, want)
			}
		}
		loadable := must(tarball.ImageFromPath(archive, new(must(name.NewTag("made")))))
		config := must(loadable.ConfigFile()).Config
		if config.User != "" || config.Cmd != nil || config.Labels["theirs"]+config.Labels["ours"] != "12" ||
			!slices.Equal(config.Env, []string{"PATH=/usr/local/bin:/opt/tool/bin:/bin", "LANG=de_DE.UTF-8"}) {
			t.Errorf("config = %+v", config)
		}
	}
}

func TestSameInputsGiveTheSameBytes(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "tmux")
	first, digest := assembled(t, recipeOn(t, Scratch))
	second, _ := assembled(t, recipeOn(t, Scratch))
	if !bytes.Equal(must(os.ReadFile(first)), must(os.ReadFile(second))) {
		t.Error("the tarballs differ")
	}
	root := must(Unpack(t.Context(), first, t.TempDir(), nil))
	if root.Digest != digest {
		t.Errorf("digest = %s, but Assemble said %s", root.Digest, digest)
	}
	if info := must(os.Lstat(root.Dir + appliance.TmuxPath)); info.Mode() != fs.FileMode(0o755) || info.ModTime().Unix() != 0 {
		t.Errorf("tmux has mode %v and time %v", info.Mode(), info.ModTime())
	}
}

func TestMissingToolsAreNamed(t *testing.T) {
	t.Parallel()
	r := recipeOn(t, saved(t, imageOf([]member{symlink("bin", "usr/bin"), regular("usr/bin/sh", ""), regular("usr/bin/tmux", ""), regular("usr/bin/make", "")})))
	var missing []string
	r.Missing = func(_ string, tools []string) { missing = tools }
	assembled(t, r)
	if !slices.Contains(missing, "curl") || slices.Contains(missing, "make") {
		t.Errorf("missing = %q, want curl and not make", missing)
	}
}

func TestSeveralArchitecturesArePushedAsOneIndex(t *testing.T) {
	t.Parallel()
	registry, native := startRegistry(t), baseWithTmux(runtime.GOARCH)
	r := recipeOn(t, registry.push("base", indexOf(native, baseWithTmux(foreignArch()))))
	r.Binaries = append(r.Binaries, staticProgram(t, foreignArch()))
	r.Tags, r.Push = []string{registry.host() + "/made:1", registry.host() + "/made:latest"}, true
	var downloads atomic.Int32
	registry.on(func(_ http.ResponseWriter, request *http.Request) bool {
		if request.Method == http.MethodGet && isLayerRequest(request, native) {
			downloads.Add(1)
		}
		return false
	})
	archive, digest := assembled(t, r)
	if downloads.Load() != 1 {
		t.Errorf("the base was downloaded %d times", downloads.Load())
	}
	for _, tag := range r.Tags {
		index := must(remote.Index(must(name.ParseReference(tag))))
		if err := validate.Index(index); err != nil || must(index.Digest()).String() != digest {
			t.Errorf("%s: %v", tag, err)
		}
	}
	for _, where := range []string{r.Tags[0], archive} {
		for i, arch := range []string{runtime.GOARCH, foreignArch()} {
			dir := t.TempDir()
			check(must(must(parseSource(where)).open(t.Context(), arch)).extract(t.Context(), dir, t.TempDir(), nil))
			files := tree(dir)
			if files["usr/bin/tmux.real"] != "tmux for "+arch || files[appliance.Binary[1:]] != string(must(os.ReadFile(r.Binaries[i]))) {
				t.Errorf("%s has the wrong programs for %s", where, arch)
			}
		}
	}
}

func TestBadRecipesNameTheCause(t *testing.T) {
	t.Parallel()
	foreign, shellOnly := []string{staticProgram(t, foreignArch())}, []member{regular("bin/sh", "")}
	for want, change := range map[string]func(*Recipe){
		"is not a tag":        func(r *Recipe) { r.Tags = []string{"Bad Tag"} },
		"not a Linux program": func(r *Recipe) { r.Binaries = []string{fileOf(t, []byte(strings.Repeat("text", 20)))} },
		"are both for":        func(r *Recipe) { r.Binaries = append(r.Binaries, r.Binaries...) },
		"use a static build":  func(r *Recipe) { r.Binaries = []string{testenv.Need(t, "bash")} },
		"has no /bin/sh":      func(r *Recipe) { r.Base = saved(t, greeting("hello")) },
		"not linux/":          func(r *Recipe) { r.Binaries = foreign },
		"has no programs for": func(r *Recipe) { r.Base, r.Binaries = Scratch, foreign },
		"has none for":        func(r *Recipe) { r.Base, r.Binaries = saved(t, imageFor(foreignArch(), shellOnly)), foreign },
		"install tmux":        func(r *Recipe) { r.Tmux = filepath.Join(t.TempDir(), "absent") },
	} {
		r := recipeOn(t, saved(t, imageOf(shellOnly)))
		change(&r)
		_, err := Assemble(t.Context(), r)
		wantError(t, err, want)
	}
}
