//go:build linux

package credentials

import (
	"bytes"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

// The forge's credentials. Each has the word that the search inside looks for.
const (
	password     = "planted-password"
	lfsToken     = "Bearer planted-lfs-token"
	storageToken = "planted-signature"
)

// forge serves the repositories in root with git's HTTP backend behind TLS, and git-lfs beside it.
// All but public.git need the password.
type forge struct {
	*httptest.Server
	root string
	// certificate is the path of the server's, which no machine trusts.
	certificate string
	git         http.Handler
	objects     sync.Map
}

func startForge(t testing.TB, root string) *forge {
	t.Helper()
	f := &forge{root: root, certificate: filepath.Join(root, "ca.pem")}
	f.git = &cgi.Handler{
		Path: testenv.Need(t, "git"), Args: []string{"-c", "http.receivepack=true", "http-backend"}, Stderr: io.Discard,
		Env: []string{"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1", "GIT_CONFIG_GLOBAL=" + root + "/gitconfig"},
	}
	f.Server = httptest.NewUnstartedServer(f)
	f.Config.ErrorLog = log.New(io.Discard, "", 0)
	f.StartTLS()
	t.Cleanup(f.Close)
	if err := os.WriteFile(f.certificate, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: f.Certificate().Raw}), 0o644); err != nil {
		t.Fatal(err)
	}
	return f
}

func (f *forge) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	_, given, _ := r.BasicAuth()
	isKnown := given == password || r.Header.Get("Authorization") == lfsToken
	oid, isObject := strings.CutPrefix(r.URL.Path, "/storage/")
	switch {
	case isObject && r.URL.Query().Get("signature") == storageToken:
		f.serveObject(w, r, oid, body)
	case !isKnown && !strings.HasPrefix(r.URL.Path, "/public.git/"):
		w.Header().Set("WWW-Authenticate", `Basic realm="forge"`)
		w.WriteHeader(http.StatusUnauthorized)
	case strings.HasPrefix(r.URL.Path, "/renamed.git/"):
		http.Redirect(w, r, strings.Replace(r.URL.RequestURI(), "renamed", "app", 1), http.StatusMovedPermanently)
	case strings.HasSuffix(r.URL.Path, "/info/lfs/objects/batch"):
		f.serveBatch(w, body)
	default: // CGI takes no chunked body
		r.Body, r.ContentLength, r.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
		f.git.ServeHTTP(w, r)
	}
}

func (f *forge) serveObject(w http.ResponseWriter, r *http.Request, oid string, body []byte) {
	if r.Method == http.MethodPut {
		f.objects.Store(oid, body)
	} else if stored, ok := f.objects.Load(oid); ok {
		_, _ = w.Write(stored.([]byte))
	} else {
		w.WriteHeader(http.StatusNotFound)
	}
}

func (f *forge) serveBatch(w http.ResponseWriter, body []byte) {
	var batch struct {
		Operation string
		Objects   []struct {
			OID  string
			Size int
		}
	}
	_ = json.Unmarshal(body, &batch)
	var objects []string
	for _, o := range batch.Objects {
		objects = append(objects, fmt.Sprintf(`{"oid":%q,"size":%d,"authenticated":true,"actions":{%q:{"href":"%s/storage/%[1]s?signature=%[5]s"}}}`,
			o.OID, o.Size, batch.Operation, f.URL, storageToken))
	}
	w.Header().Set("Content-Type", "application/vnd.git-lfs+json")
	fmt.Fprintf(w, `{"objects":[%s]}`, strings.Join(objects, ","))
}
