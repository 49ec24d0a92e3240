//go:build full && linux

package docker

import (
	"bytes"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/appliance"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/dockertest"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
)

func TestMainJobInTheDockerfilesImage(t *testing.T) {
	t.Parallel()
	inEachTier(t, func(t *testing.T, tier string, _ []string) { mainJob(t, fromDockerfile(t), tier) })
}

func TestImagesHaveOneLayout(t *testing.T) {
	t.Parallel()
	describe := func(image string) string {
		config := dockertest.Docker(t, "inspect", "--format", "{{with .Config}}{{.Entrypoint}} {{.WorkingDir}} {{.Volumes}}{{end}}", image)
		return config + "\n" + dockertest.Docker(t, "run", "--rm", "--network=none", "--entrypoint", "sh", image, "-ec", `
			stat -c '%n %a %u' "$@"
			for name in `+strings.Join(appliance.Links(), " ")+`; do readlink -f "$(command -v $name)"; done
			`+appliance.TmuxPath+` -V; id agent; echo "$LANG"`,
			"sh", appliance.Binary, appliance.Marker, appliance.TmuxPath, appliance.Workspace, appliance.StateRoot,
			appliance.SocketDir, appliance.LogDir, appliance.Home, "/etc/passwd", "/etc/group")
	}
	want := describe(dockertest.Image(t))
	if links := strings.Count(want, "\n"+appliance.Binary); links != 1+len(appliance.Links()) {
		t.Errorf("not every name leads to the binary:\n%s", want)
	}
	for _, image := range []string{onCompiler(t), fromDockerfile(t)} {
		if got := describe(image); got != want {
			t.Errorf("layout:\n%s\nbut on scratch:\n%s", got, want)
		}
	}
}

func TestBaseNeedsNoCLibraryAndMayBringTmux(t *testing.T) {
	t.Parallel()
	for name, base := range map[string]func(t *testing.T) string{
		"BusyBox alone": func(t *testing.T) string { return busyboxWith(t, nil) },
		"its own tmux":  func(t *testing.T) string { return extend(t, alpine(t), "RUN apk add tmux", files{}) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			box := dockertest.Start(t, assembleOn(t, base(t)))
			run(box, "echo größe; tmux display -p '#S'").want(t, 0, "größe\nworkspace")
		})
	}
}

var alpine = once(func(t testing.TB) string {
	root := files{"/sbin/apk": read(t, "testdata/apk")}
	for name, content := range map[string]files{
		"tmux":           programs(t, "tmux").with(t, "/usr/lib/locale/C.*", "/lib/terminfo/[stx]", "/usr/share/terminfo/t/tmux*"),
		"bash":           programs(t, "bash"),
		"git":            programs(t, "git"),
		"openssh-client": programs(t, "ssh"),
		"build-base":     compiler(t),
	} {
		root["/packages/"+name+".tar"] = content.tar(t)
	}
	return busyboxWith(t, root)
})

var golang = once(func(t testing.TB) string {
	module := e2e.ModuleRoot(t)
	list := exec.Command("go", "list", "-deps", "-f",
		`{{if and .Module .Module.Main}}{{$dir := .Dir}}{{range .GoFiles}}{{$dir}}/{{.}} {{end}}{{range .EmbedFiles}}{{$dir}}/{{.}} {{end}}{{end}}`,
		"./cmd/tmux-mcp", "./examples/ci-agent")
	list.Dir = module
	return extend(t, alpine(t), "COPY . /", files{
		"/usr/bin/go":     read(t, "testdata/go"),
		"/built/sources":  []byte(strings.ReplaceAll(dockertest.Output(t, list), module+"/", "")),
		"/built/tmux-mcp": read(t, dockertest.Binary(t)),
		"/built/ci-agent": read(t, e2e.Build(t, "./examples/ci-agent", "-ldflags=-s -w -linkmode=external -extldflags=-static")),
	})
})

// extend builds FROM a base, with one instruction and a context.
func extend(t testing.TB, base, instruction string, context files) string {
	context["/Dockerfile"] = []byte("FROM " + base + "\n" + instruction + "\n")
	tag := dockertest.UniqueName()
	cmd := dockertest.Command(t, "build", "--network=none", "--tag", tag, "-")
	cmd.Stdin = bytes.NewReader(context.tar(t))
	dockertest.Output(t, cmd)
	return tag
}

func buildDockerfile(t testing.TB, flags ...string) string {
	tag := dockertest.UniqueName()
	dockertest.Docker(t, slices.Concat([]string{
		"build", "--network=none", "--tag", tag, "--build-arg", "GO_IMAGE=" + golang(t), "--build-arg", "BASE_IMAGE=" + alpine(t),
	}, flags, []string{e2e.ModuleRoot(t)})...)
	return tag
}

// fromDockerfile is the Dockerfile's image, with a toolchain added as the docs say.
var fromDockerfile = once(func(t testing.TB) string {
	return extend(t, buildDockerfile(t), "RUN apk add --no-cache build-base", files{})
})
