//go:build linux

package docker

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"maps"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/dockertest"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

// A testPackage is in the repository that the tests serve, as a .deb or an .apk.
type testPackage struct {
	name string
	// script runs once the files are in place.
	script string
	files  files
}

func testPackages(t testing.TB) []testPackage {
	dir := t.TempDir()
	compile := exec.Command("sh", "-ec", `echo 'const char *greeting(void) { return "PASS: greeted"; }' >greet.c; "$0" -c greet.c; "$0" -ar rcs libgreet.a greet.o`,
		testenv.Need(t, "tcc"))
	compile.Dir = dir
	dockertest.Output(t, compile)
	program := func(name string) files {
		return files{"/usr/bin/" + name: []byte("#!/bin/sh\necho " + name + " runs\n")}
	}
	return []testPackage{
		{"libgreet-dev", "", files{
			"/usr/include/greet.h": []byte("const char *greeting(void);\n"), "/usr/lib/libgreet.a": read(t, filepath.Join(dir, "libgreet.a")),
		}},
		// It does what a server's package does: it adds a user as adduser would, and gives it a file.
		{"hello", `set -e; echo "installed by $(id -u)" >/etc/hello.conf; chown 123:123 /etc/hello.conf
			{ cat /etc/passwd; echo hello:x:123:123::/:/bin/false; } >/etc/passwd+; mv /etc/passwd+ /etc/passwd`, program("hello")},
		{"extra", "", program("extra")},
		{"broken", "exit 1", program("broken")},
		{"slow", "echo sleeping; sleep 600", program("slow")},
		{"curious", `echo looking; env; grep CapEff /proc/self/status
			cat /proc/[0-9]*/environ /workspace/canary /tmp/canary /run/secrets/canary /outside/canary; echo changed >/workspace/canary; true`, nil},
	}
}

// withParents is a tar archive with an entry for each directory, as both managers need.
func withParents(t testing.TB, f files, prefix string) []byte {
	names := slices.Collect(maps.Keys(f))
	for name := range f {
		for dir := path.Dir(name); dir != "/"; dir = path.Dir(dir) {
			names = append(names, dir+"/")
		}
	}
	slices.Sort(names)
	var content bytes.Buffer
	w := tar.NewWriter(&content)
	for _, name := range slices.Compact(names) {
		header := &tar.Header{Name: prefix + name[1:], Mode: 0o755, Size: int64(len(f[name])), Uname: "root", Gname: "root"}
		if strings.HasSuffix(name, ".h") {
			header.Mode = 0o444 // only a real root could open it again to write
		}
		if prefix == "" && strings.HasPrefix(name, "/usr/") && !strings.HasSuffix(name, "/") {
			header.PAXRecords = map[string]string{"APK-TOOLS.checksum.SHA1": fmt.Sprintf("%x", sha1.Sum(f[name]))}
		}
		check(t, w.WriteHeader(header))
		_, err := w.Write(f[name])
		check(t, err)
	}
	check(t, w.Close())
	return content.Bytes()
}

func gzipped(t testing.TB, content []byte) []byte {
	var compressed bytes.Buffer
	w := gzip.NewWriter(&compressed)
	_, err := w.Write(content)
	check(t, err)
	check(t, w.Close())
	return compressed.Bytes()
}

func (p testPackage) shellScript() []byte { return []byte("#!/bin/sh\n" + p.script + "\n") }

// aptRepository is a flat, unsigned repository.
func aptRepository(t testing.TB) files {
	repository := files{}
	for _, p := range testPackages(t) {
		control := fmt.Sprintf("Package: %s\nVersion: 1\nArchitecture: all\nMaintainer: tests\nDescription: for tests\n", p.name)
		deb := []byte("!<arch>\n")
		add := func(name string, content []byte) {
			deb = fmt.Appendf(deb, "%-16s%-12d%-6d%-6d%-8d%-10d`\n%s%s", name, 0, 0, 0, 100644, len(content), content, "\n"[:len(content)%2])
		}
		add("debian-binary", []byte("2.0\n"))
		add("control.tar.gz", gzipped(t, withParents(t, files{"/control": []byte(control), "/postinst": p.shellScript()}, "./")))
		add("data.tar.gz", gzipped(t, withParents(t, p.files, "./")))
		repository["/"+p.name+".deb"] = deb
		repository["/Packages"] = fmt.Appendf(repository["/Packages"], "%sFilename: %s.deb\nSize: %d\nSHA256: %x\n\n", control, p.name, len(deb), sha256.Sum256(deb))
	}
	return repository
}

const apkKeyName = "tests.rsa.pub"

var apkKey = sync.OnceValues(func() (*rsa.PrivateKey, error) { return rsa.GenerateKey(rand.Reader, 2048) })

func apkPublicKey(t testing.TB) []byte {
	key, err := apkKey()
	check(t, err)
	encoded, err := x509.MarshalPKIXPublicKey(&key.PublicKey)
	check(t, err)
	return pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: encoded})
}

func apkArchitecture() string {
	return map[string]string{"amd64": "x86_64", "arm64": "aarch64"}[runtime.GOARCH]
}

// apkRepository has version 2 of apk's formats: gzip streams that together are one tar archive.
func apkRepository(t testing.TB) files {
	key, err := apkKey()
	check(t, err)
	segment := func(f files) []byte {
		const endOfArchive = 1024
		archive := withParents(t, f, "")
		return gzipped(t, archive[:len(archive)-endOfArchive])
	}
	signed := func(stream []byte) []byte {
		digest := sha256.Sum256(stream)
		signature, err := rsa.SignPKCS1v15(rand.Reader, key, crypto.SHA256, digest[:])
		check(t, err)
		return append(segment(files{"/.SIGN.RSA256." + apkKeyName: signature}), stream...)
	}
	repository, arch := files{}, apkArchitecture()
	var index []byte
	for _, p := range testPackages(t) {
		data := gzipped(t, withParents(t, p.files, ""))
		info := fmt.Appendf(nil, "pkgname = %s\npkgver = 1-r0\narch = %s\nsize = 1\ndatahash = %x\n", p.name, arch, sha256.Sum256(data))
		control := segment(files{"/.PKGINFO": info, "/.post-install": p.shellScript()})
		apk, id := append(signed(control), data...), sha1.Sum(control)
		repository["/"+arch+"/"+p.name+"-1-r0.apk"] = apk
		index = fmt.Appendf(index, "C:Q1%s\nP:%s\nV:1-r0\nA:%s\nS:%d\nI:1\nT:for tests\n\n", base64.StdEncoding.EncodeToString(id[:]), p.name, arch, len(apk))
	}
	repository["/"+arch+"/APKINDEX.tar.gz"] = signed(gzipped(t, withParents(t, files{"/APKINDEX": index}, "")))
	return repository
}
