//go:build linux

package sandbox

import (
	"archive/zip"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/testenv"
	"github.com/tmux-mcp/tmux-mcp/spawn"
)

const listedName, unlistedName = "listed.test", "unlisted.test"

// origin serves a file, a git repository, an npm package and a Go module, each
// of which holds the canary, under both names.
type origin struct {
	scheme, port string
	authority    []byte
	requests     atomic.Int64
}

func startOrigin(t *testing.T, scheme string) *origin {
	t.Helper()
	dir := tempDir(t)
	writeFile(t, dir+"/package/file", canary)
	writeFile(t, dir+"/package/package.json", `{"name":"pad","version":"1.0.0"}`)
	sh(t, spawn.Local{}, `cd "$1"; tar czf pad.tgz package; cd package
		git init -q; git add .; git -c user.name=a -c user.email=a@b commit -qm first; git update-server-info`, dir)

	o, mux := &origin{scheme: scheme}, http.NewServeMux()
	mux.Handle("/", http.FileServer(http.Dir(dir)))
	mux.HandleFunc("/npm/pad", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"name":"pad","dist-tags":{"latest":"1.0.0"},"versions":{"1.0.0":{"name":"pad","version":"1.0.0","dist":{"tarball":"%s://%s/npm/pad.tgz"}}}}`, scheme, r.Host)
	})
	mux.HandleFunc("/npm/pad.tgz", func(w http.ResponseWriter, r *http.Request) { http.ServeFile(w, r, dir+"/pad.tgz") })
	const module = "/go/example.test/pad/@v/v1.0.0"
	mux.HandleFunc(module+".info", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"Version":"v1.0.0"}`) })
	mux.HandleFunc(module+".mod", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "module example.test/pad") })
	mux.HandleFunc(module+".zip", func(w http.ResponseWriter, _ *http.Request) {
		archive := zip.NewWriter(w)
		defer archive.Close()
		if file, err := archive.Create("example.test/pad@v1.0.0/file"); err == nil {
			fmt.Fprint(file, canary)
		}
	})

	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		o.requests.Add(1)
		mux.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	_, o.port, _ = net.SplitHostPort(server.Listener.Addr().String())
	if scheme == "http" {
		server.Start()
		return o
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	template := &x509.Certificate{
		DNSNames: []string{listedName, unlistedName}, IsCA: true, BasicConstraintsValid: true,
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
	}
	template.Subject.CommonName = listedName
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	must(t, err)
	o.authority = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
	server.TLS = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}}}
	server.StartTLS()
	return o
}

func (o *origin) url(name string) string { return o.scheme + "://" + name + ":" + o.port }

// Nothing tells these programs of the proxy but the sandbox's own variables.
func TestClientsReachListedDomainsAlone(t *testing.T) {
	t.Parallel()
	const trust = `export CURL_CA_BUNDLE=~/ca GIT_SSL_CAINFO=~/ca NODE_EXTRA_CA_CERTS=~/ca SSL_CERT_FILE=~/ca npm_config_cafile=~/ca; `
	for program, fetch := range map[string]string{
		"curl": `curl -fsS "$1/package/file"`,
		"git":  `git clone -q "$1/package/.git" copy; cat copy/file`,
		"npm":  `npm install -s --prefix . --no-audit --no-update-notifier --fetch-retries 0 --registry "$1/npm/" pad; cat node_modules/pad/file`,
		"go":   `GOPROXY="$1/go" GOSUMDB=off go mod download example.test/pad@v1.0.0; cat ~/go/pkg/mod/example.test/pad@v1.0.0/file`,
	} {
		for _, scheme := range []string{"http", "https"} {
			t.Run(program+"/"+scheme, func(t *testing.T) {
				t.Parallel()
				testenv.Need(t, program)
				testenv.Need(t, "git")
				o := startOrigin(t, scheme)
				spec := newSpec(t, Namespaces)
				spec.Network.Allow, spec.Overrides.LoopbackDNS = []string{listedName, "127.0.0.1:" + o.port}, true
				box := open(t, spec)
				must(t, os.WriteFile(box.dir.Home()+"/ca", o.authority, 0o600))

				_, err := try(t, box, "sh", "-ec", trust+fetch, "sh", o.url(unlistedName))
				equal(t, "the unlisted name failed", err != nil, true)
				equal(t, "requests that arrived for it", o.requests.Load(), 0)
				if denials := box.Denials(Events{}); len(denials) != 1 || !strings.Contains(denials[0], unlistedName) {
					t.Errorf("Denials = %q after %v", denials, err)
				}
				equal(t, "fetched", sh(t, box, trust+fetch, o.url(listedName)), canary)
			})
		}
	}
}

func TestListedNameOfAnUnlistedLoopbackAddress(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "curl")
	testenv.Need(t, "git")
	o := startOrigin(t, "http")
	spec := newSpec(t, Namespaces)
	spec.Network.Allow, spec.Overrides.LoopbackDNS = []string{listedName}, true
	answer := sh(t, open(t, spec), `curl -s "$1/package/file"`, o.url(listedName))
	equal(t, "the answer explains", strings.Contains(answer, "it resolves to 127.0.0.1, a loopback address"), true)
	equal(t, "requests that arrived", o.requests.Load(), 0)
}
