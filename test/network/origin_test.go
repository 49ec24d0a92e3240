//go:build linux

package network_test

import (
	"archive/zip"
	"crypto/tls"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"sync/atomic"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/mockapi"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

// Both names have one address.
const listedName, unlistedName = "listed.test", "other.listed.test"

// origin serves a file, a git repository, an npm package and a Go module, each
// of which holds the greeting, under both names.
type origin struct {
	port      string
	authority []byte
	requests  atomic.Int64
}

func startOrigin(t *testing.T) *origin {
	t.Helper()
	dir := tempDir(t)
	made := outside(t).sh(`set -e; mkdir "$1/package"; cd "$1/package"; printf %s "$2" >file; echo '{"name":"pad","version":"1.0.0"}' >package.json
		tar czf ../pad.tgz -C .. package; git init -q; git add .; git -c user.name=a -c user.email=a@b commit -qm first; git update-server-info`, dir, greeting)
	e2e.Equal(t, "making the package", made.output, "")

	o, mux := &origin{}, http.NewServeMux()
	mux.Handle("/", http.FileServer(http.Dir(dir)))
	mux.HandleFunc("/npm/pad", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"name":"pad","dist-tags":{"latest":"1.0.0"},"versions":{"1.0.0":{"name":"pad","version":"1.0.0","dist":{"tarball":"https://%s/npm/pad.tgz"}}}}`, r.Host)
	})
	mux.HandleFunc("/npm/pad.tgz", func(w http.ResponseWriter, r *http.Request) { http.ServeFile(w, r, dir+"/pad.tgz") })
	const module = "/go/example.test/pad/@v/v1.0.0"
	mux.HandleFunc(module+".info", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"Version":"v1.0.0"}`) })
	mux.HandleFunc(module+".mod", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "module example.test/pad") })
	mux.HandleFunc(module+".zip", func(w http.ResponseWriter, _ *http.Request) {
		archive := zip.NewWriter(w)
		defer archive.Close()
		if file, err := archive.Create("example.test/pad@v1.0.0/file"); err == nil {
			fmt.Fprint(file, greeting)
		}
	})

	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		o.requests.Add(1)
		mux.ServeHTTP(w, r)
	}))
	must(t, server.Listener.Close())
	server.Listener = listenRemotely(t)
	t.Cleanup(server.Close)
	o.port = portOf(server.Listener.Addr())
	certificate := mockapi.NewCertificate(listedName, unlistedName)
	o.authority = []byte(certificate.PEM)
	pair, err := tls.X509KeyPair(o.authority, []byte(certificate.KeyPEM))
	must(t, err)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{pair}}
	server.StartTLS()
	return o
}

func (o *origin) url(name string) string { return "https://" + name + ":" + o.port }

func TestClientsReachListedDomainsAlone(t *testing.T) {
	t.Parallel()
	const trust = `export CURL_CA_BUNDLE=$PWD/ca GIT_SSL_CAINFO=$PWD/ca NODE_EXTRA_CA_CERTS=$PWD/ca SSL_CERT_FILE=$PWD/ca npm_config_cafile=$PWD/ca; `
	for program, fetch := range map[string]string{
		"curl": `curl -fsS "$1/package/file"`,
		"git":  `git clone -q "$1/package/.git" copy; cat copy/file`,
		"npm":  `npm install -s --prefix . --no-audit --no-update-notifier --fetch-retries 0 --registry "$1/npm/" pad; cat node_modules/pad/file`,
		"go":   `GOPROXY="$1/go" GOSUMDB=off go mod download example.test/pad@v1.0.0; cat ~/go/pkg/mod/example.test/pad@v1.0.0/file`,
	} {
		t.Run(program, func(t *testing.T) {
			t.Parallel()
			testenv.Need(t, program)
			testenv.Need(t, "git")
			o := startOrigin(t)
			spec := variants[0].spec(t, listedName)
			must(t, os.WriteFile(spec.Workspace+"/ca", o.authority, 0o600))
			box := open(t, spec)
			e2e.Equal(t, "blocked", box.sh(trust+fetch, o.url(unlistedName)).blocked, unlistedName)
			e2e.Equal(t, "requests that arrived for it", o.requests.Load(), 0)
			e2e.Equal(t, "fetched", box.sh(trust+fetch, o.url(listedName)), outcome{output: greeting})
		})
	}
}
