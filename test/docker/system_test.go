//go:build linux

package docker

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/dockertest"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

// The tests of installing run on one system, by default this machine's apt and dpkg on BusyBox.
// These variables choose another.
const (
	// debianVariable is a tarball of a root that debootstrap made.
	debianVariable = "TEST_DEBIAN_ROOT"
	// alpineVariable is the Dockerfile's target toolchain, from "docker save".
	alpineVariable = "TEST_ALPINE_IMAGE"
	// apkVariable is a static build of apk, to put on BusyBox.
	apkVariable = "TEST_APK"
)

// A system is a package manager, as agents type it.
type system struct {
	update, install, quietInstall, remove, search string
	// sources is the file that names the repository, and source a format for its URL.
	sources, source string
	// refused lists arguments that name more than packages.
	refused    []string
	repository func(testing.TB) files
}

func usesApk() bool { return os.Getenv(alpineVariable)+os.Getenv(apkVariable) != "" }

func testSystem() system {
	if usesApk() {
		return system{
			update: "apk update", install: "apk add", quietInstall: "sudo apk add --no-cache -q", remove: "apk del", search: "apk search",
			sources: "/etc/apk/repositories", source: "%s", repository: apkRepository,
			refused: []string{"./extra.apk", "extra.apk", "--allow-untrusted extra", "-X http://repo:8000 extra", "--root /workspace extra", "extra@edge"},
		}
	}
	return system{
		update: "apt-get update", install: "apt install -y", remove: "apt-get remove -y", search: "apt-cache search",
		quietInstall: "sudo DEBIAN_FRONTEND=noninteractive apt-get -yqq install --no-install-recommends",
		sources:      "/etc/apt/sources.list", source: "deb [trusted=yes] %s ./", repository: aptRepository,
		refused: []string{"./extra.deb", "-o DPkg::Pre-Invoke::=id extra", "-c /workspace/apt.conf extra", "extra/other", "base-", "'?name(extra)'"},
	}
}

// smallRoot is BusyBox with this machine's apt and dpkg, or with apk. Its one package is base.
func smallRoot(t testing.TB) []byte {
	root := programs(t, "busybox", "bash")
	root["/etc/passwd"], root["/etc/group"] = []byte("root:x:0:0::/root:/bin/sh\n"), []byte("root:x:0:\n")
	root["/etc/shadow"] = []byte("root:*:::::::\n")
	var dirs string
	if usesApk() {
		root["/sbin/apk"], root["/etc/apk/world"], root["/etc/apk/arch"] = read(t, os.Getenv(apkVariable)), []byte("base\n"), []byte(apkArchitecture()+"\n")
		root["/lib/apk/db/installed"] = []byte("C:Q1" + strings.Repeat("A", 27) + "=\nP:base\nV:1-r0\nA:" + apkArchitecture() + "\n\n")
		dirs = "/var/cache/apk /var/cache/misc /run"
	} else {
		maps.Copy(root, programs(t, "apt", "apt-get", "apt-cache", "dpkg", "dpkg-deb", "dpkg-query", "dpkg-split", "tar"))
		for _, method := range []string{"http", "store"} {
			maps.Copy(root, programs(t, "/usr/lib/apt/methods/"+method))
		}
		root.with(t, "/usr/share/dpkg/*table")
		root["/sbin/ldconfig"] = []byte("#!/bin/sh\n")
		root["/var/lib/dpkg/status"] = []byte("Package: base\nStatus: install ok installed\nVersion: 1\nArchitecture: all\nMaintainer: tests\nDescription: for tests\n\n")
		root["/var/lib/dpkg/info/base.list"] = []byte("/.\n")
		dirs = "/etc/apt/apt.conf.d /etc/apt/preferences.d /var/lib/dpkg/updates /var/lib/apt/lists/partial /var/cache/apt/archives/partial /var/log/apt /run"
	}
	for dir := range strings.FieldsSeq(dirs) {
		root[dir+"/"] = nil
	}
	return root.tar(t, strings.Fields(dockertest.Output(t, exec.Command("busybox", "--list")))...)
}

func withLayer(t testing.TB, image v1.Image, content []byte) v1.Image {
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(content)), nil })
	check(t, err)
	image, err = mutate.AppendLayers(image, layer)
	check(t, err)
	return image
}

// saveSystem writes an image of the system with a compiler, git and more files, whose one repository is at a URL.
func saveSystem(t testing.TB, url string, more files) (archive, tag string) {
	s, added := testSystem(), files{}
	maps.Copy(added, more)
	added[s.sources] = fmt.Appendf(nil, s.source+"\n", url)
	if usesApk() {
		added["/etc/apk/keys/"+apkKeyName] = apkPublicKey(t)
	}
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: runtime.GOARCH, RootFS: v1.RootFS{Type: "layers"}})
	check(t, err)
	switch alpine, debian := os.Getenv(alpineVariable), os.Getenv(debianVariable); {
	case alpine != "":
		image, err = tarball.ImageFromPath(alpine, nil)
		check(t, err)
	case debian != "" && !usesApk():
		image = withLayer(t, image, read(t, debian))
	default:
		image = withLayer(t, image, smallRoot(t))
		maps.Copy(added, compiler(t))
		maps.Copy(added, programs(t, "git"))
	}
	dir, tag := testenv.ShortDir(t), dockertest.UniqueName()
	reference, err := name.NewTag(tag)
	check(t, err)
	archive = filepath.Join(dir, "system.tar")
	check(t, tarball.WriteToFile(archive, reference, withLayer(t, image, added.tar(t))))
	check(t, os.Chmod(dir, 0o755))
	return archive, tag
}

// installable is our image on the system. Its repository is on [repositoryNetwork].
var installable = once(func(t testing.TB) string {
	archive, tag := saveSystem(t, "http://repo:8000", nil)
	if os.Getenv(alpineVariable) != "" {
		dockertest.Docker(t, "load", "--quiet", "--input", archive)
	} else {
		dockertest.Assemble(t, "--base", archive, "--tag", tag)
	}
	return tag
})

var repositoryImage = once(func(t testing.TB) string { return busyboxWith(t, testSystem().repository(t)) })

// serveRepository starts a container named repo on a network, and waits until it listens.
func serveRepository(t testing.TB, network string) {
	cmd, name := dockertest.RunCommand(t, "--detach", "--network", network, "--network-alias", "repo", repositoryImage(t), "httpd", "-f", "-h", "/", "-p", "8000")
	dockertest.Output(t, cmd)
	dockertest.Docker(t, "exec", name, "sh", "-c", "until netstat -ltn | grep -q :8000; do sleep 0.05; done")
}

// repositoryNetwork returns the flag of "docker run" for a new network with the repository.
func repositoryNetwork(t testing.TB) string {
	network := dockertest.UniqueName()
	dockertest.Docker(t, "network", "create", network)
	remove := dockertest.Command(t, "network", "rm", network)
	t.Cleanup(func() { _ = remove.Run() }) // the engine is removed anyway
	serveRepository(t, network)
	return "--network=" + network
}
