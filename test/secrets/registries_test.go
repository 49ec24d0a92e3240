//go:build linux

package secrets_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/mockapi"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

func tarball(files map[string]string) string {
	var data bytes.Buffer
	zipped := gzip.NewWriter(&data)
	archive := tar.NewWriter(zipped)
	for name, text := range files {
		_ = archive.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(text))})
		fmt.Fprint(archive, text)
	}
	_, _ = archive.Close(), zipped.Close()
	return data.String()
}

func zipFile(files map[string]string) string {
	var data bytes.Buffer
	archive := zip.NewWriter(&data)
	for name, text := range files {
		w, _ := archive.Create(name)
		fmt.Fprint(w, text)
	}
	_ = archive.Close()
	return data.String()
}

// registryFiles has one package, greet, for each tool. BASE stands for the registries' URL.
var registryFiles = sync.OnceValue(func() map[string]string {
	const wheel, info = "greet-1.0-py3-none-any.whl", "greet-1.0.dist-info/"
	crate := tarball(map[string]string{"greet-1.0.0/Cargo.toml": "[package]\nname = 'greet'\nversion = '1.0.0'\n", "greet-1.0.0/src/lib.rs": ""})
	return map[string]string{
		"npm/greet":           `{"name":"greet","dist-tags":{"latest":"1.0.0"},"versions":{"1.0.0":{"name":"greet","version":"1.0.0","dist":{"tarball":"BASE/npm/greet-1.0.0.tgz"}}}}`,
		"npm/greet-1.0.0.tgz": tarball(map[string]string{"package/package.json": `{"name":"greet","version":"1.0.0"}`}),
		"simple/greet/":       `<!DOCTYPE html><a href="../../files/` + wheel + `">` + wheel + `</a>`,
		"files/" + wheel: zipFile(map[string]string{
			info + "METADATA": "Metadata-Version: 2.1\nName: greet\nVersion: 1.0\n", info + "RECORD": "",
			info + "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
		}),
		"go/mod.test/greet/@v/v1.0.0.info": `{"Version":"v1.0.0"}`,
		"go/mod.test/greet/@v/v1.0.0.mod":  "module mod.test/greet\n",
		"go/mod.test/greet/@v/v1.0.0.zip":  zipFile(map[string]string{"mod.test/greet@v1.0.0/go.mod": "module mod.test/greet\n"}),
		"cargo/config.json":                `{"dl":"BASE/crates","auth-required":true}`,
		"cargo/gr/ee/greet":                fmt.Sprintf(`{"name":"greet","vers":"1.0.0","deps":[],"features":{},"cksum":"%x"}`, sha256.Sum256([]byte(crate))),
		"crates/greet/1.0.0/download":      crate,
		"account":                          "private",
	}
})

// published has the URLs that were written to with the right token.
var published sync.Map

// serveRegistries answers /registries/DIGEST/..., to the token that has that digest.
func serveRegistries(w http.ResponseWriter, r *http.Request) {
	digest, name, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/registries/"), "/")
	base := "https://" + registry + "/registries/" + digest
	text, exists := registryFiles()[name]
	switch {
	case mockapi.Digest(mockapi.Credential(r)) != digest:
		w.Header().Set("Www-Authenticate", `Basic realm="registry"`)
		http.Error(w, "no login", http.StatusUnauthorized)
	case r.Method != http.MethodGet:
		published.Store(base, true)
	case exists:
		fmt.Fprint(w, strings.ReplaceAll(text, `"BASE`, `"`+base))
	default:
		http.NotFound(w, r)
	}
}

// registryCase has the user's settings. In them, HOST is the registries' URL without its scheme,
// VALUE is the token, and PASSWORD64 and LOGIN64 are in base64 as npm has them.
type registryCase struct {
	name, program string
	files         map[string]string
	variables     []string
	download      string
}

const (
	npmDownload   = `npm install --silent --no-audit greet; test -f node_modules/greet/package.json`
	pipDownload   = `python3 -m pip download --quiet --no-input --disable-pip-version-check greet; test -f greet-*.whl`
	goDownload    = `GONOSUMDB=mod.test GOFLAGS=-modcacherw go mod download mod.test/greet@v1.0.0`
	cargoDownload = `mkdir src; touch src/lib.rs; printf '[package]\nname="a"\nversion="1.0.0"\nedition="2021"\n[dependencies]\ngreet={version="1",registry="our-own"}' >Cargo.toml
		cargo fetch --quiet`
	npmrc = "update-notifier=false\nregistry=https://HOST/npm/\n"
	netrc = "machine " + other + " login me password VALUE\nmachine " + registry + "\n login me\n password VALUE\n"
)

var (
	usualCases = []registryCase{
		{"npm", "npm", map[string]string{".npmrc": npmrc + "//HOST/npm/:_authToken=VALUE"}, nil, npmDownload},
		{"pip", "python3", map[string]string{".config/pip/pip.conf": "[global]\nindex-url = https://me:VALUE@HOST/simple"}, nil, pipDownload},
		{"Go", "go", map[string]string{".netrc": netrc}, []string{"GOPROXY=https://HOST/go,off"}, goDownload},
	}
	moreCases = []registryCase{
		{"npm with a variable", "npm", map[string]string{".npmrc": npmrc + "//HOST/npm/:_authToken=${NPM_TOKEN}"}, []string{"NPM_TOKEN=VALUE"}, npmDownload},
		{"npm with a password", "npm", map[string]string{".npmrc": npmrc + "//HOST/npm/:username=me\n//HOST/npm/:_password=\"PASSWORD64\""}, nil, npmDownload},
		{"npm with _auth and a cafile", "npm", map[string]string{".npmrc": npmrc + "//HOST/npm/:_auth=LOGIN64\ncafile=~/only.pem", "only.pem": certificate.PEM}, []string{"SSL_CERT_FILE="}, npmDownload},
		{"pip with netrc", "python3", map[string]string{".netrc": netrc}, []string{"PIP_INDEX_URL=https://HOST/simple/"}, pipDownload},
		{"Go with a login, and an open network", "go", map[string]string{".config/go/env": "GOPROXY=https://me:VALUE@HOST/go"}, []string{"TMUX_MCP_NETWORK=open"}, goDownload},
		{"cargo", "cargo", map[string]string{
			".cargo/config.toml":      "[registry]\nglobal-credential-providers = ['cargo:token']\n[registries.our-own]\nindex = 'sparse+https://HOST/cargo/'",
			".cargo/credentials.toml": "[registry]\ntoken = 'VALUE'\n[registries.our-own]\ntoken = 'Bearer VALUE'",
		}, nil, cargoDownload},
	}
)

// withRegistry returns a user with a case's settings, and the registries' URL.
func withRegistry(t *testing.T, s setup, c registryCase) (*user, string) {
	t.Helper()
	u := newUser(t, s, c.program)
	host := registry + "/registries/" + mockapi.Digest(u.value)
	encode := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	fill := strings.NewReplacer("HOST", host, "VALUE", u.value, "PASSWORD64", encode(u.value), "LOGIN64", encode("me:"+u.value)).Replace
	for name, text := range c.files {
		u.Write(u.Home+"/"+name, fill(text)+"\n")
	}
	for _, variable := range c.variables {
		u.export(fill(variable))
	}
	// Naming a loopback address is what lets the sandbox reach one.
	u.Vars = append([]string{"TMUX_MCP_NETWORK=public," + address}, u.Vars...)
	return u, "https://" + host
}

func TestARegistrysTokenWorksWithNoSetting(t *testing.T) {
	eachSetup(t, 1, func(t *testing.T, s setup) {
		for _, c := range testenv.QuickOrFull(usualCases, append(moreCases, usualCases...)) {
			t.Run(c.name, func(t *testing.T) {
				t.Parallel()
				u, _ := withRegistry(t, s, c)
				u.prints(c.download, "")
				u.holdsNoValue()
			})
		}
	})
}

func TestARegistrysTokenIsOnlyForDownloads(t *testing.T) {
	eachSetup(t, 1, func(t *testing.T, s setup) {
		u, base := withRegistry(t, s, usualCases[0])
		u.Write(u.Home+"/.netrc", strings.ReplaceAll(netrc, "VALUE", u.value))
		u.Write("package.json", `{"name":"greet","version":"2.0.0"}`)
		r := u.run(`npm publish`)
		e2e.Contains(t, strings.Join(r.Notes, " "), "only for downloads")
		_, isPublished := published.Load(base)
		e2e.Equal(t, "published", isPublished || r.ExitCode == 0, false)

		const status = `curl -sn -o /dev/null -w '%{http_code}' `
		u.prints(status+base+"/npm/greet", "200")
		u.prints(status+base+"/account", "401")
		u.prints(`grep -c `+other+` ~/.netrc || true`, "0")

		// The user logs out, and the agent has kept the stand-in.
		u.prints(`cp ~/.netrc kept`, "")
		u.nextServer()
		u.Write(u.Home+"/.npmrc", "")
		u.prints(`curl -s --netrc-file kept `+base+"/npm/greet", "no login")
	})
}
