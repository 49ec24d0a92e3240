package home

import (
	"encoding/pem"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
)

// trustStore gathers the certificate authorities that the user trusts.
type trustStore struct {
	*draft
	// named are the files that their settings name.
	named []string
}

// CertificateVariables name a file of trusted authorities, each for some programs.
var CertificateVariables = []string{
	"SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS",
	"REQUESTS_CA_BUNDLE", "PIP_CERT", "CARGO_HTTP_CAINFO", "AWS_CA_BUNDLE", "NIX_SSL_CERT_FILE",
}

// systemBundles are where distributions keep their trusted authorities, relative to /etc.
var systemBundles = []string{"ssl/certs/ca-certificates.crt", "pki/tls/certs/ca-bundle.crt", "ssl/ca-bundle.pem", "ssl/cert.pem"}

// noteFile remembers a file of trusted authorities that a setting names.
func (t *trustStore) noteFile(name, path string) {
	name = strings.ToLower(name)
	if slices.ContainsFunc([]string{"cafile", "cafilepath", "cainfo", "cert"}, func(ending string) bool { return strings.HasSuffix(name, ending) }) {
		t.named = append(t.named, path)
	}
}

// certificates returns, as PEM, each certificate that the machine or one of the user's tools trusts.
// Those of a file that the sandbox can change are returned separately, since the keeper must not trust them.
func (t *trustStore) certificates() (roots, inWorkspace string) {
	t.CertificateFiles = t.filesInVariables()
	files := slices.Concat(t.named, t.CertificateFiles)
	for _, name := range systemBundles {
		files = append(files, filepath.Join(t.Etc, name))
	}
	var trusted, controlled certificateSet
	for _, path := range paths.Sorted(files) {
		text, err := t.read(path)
		trusted.add(text)
		if errors.Is(err, errControlled) && t.View.Shows(paths.Real(path)) {
			text, _ = paths.ReadRegular(os.OpenFile, path, maxFile)
			controlled.add(text)
		}
	}
	return trusted.text.String(), controlled.text.String()
}

// filesInVariables keeps the earlier ones: a command from the user's terminal may lack a variable that their MCP client gave.
func (t *trustStore) filesInVariables() []string {
	files := slices.Clone(t.Last.CertificateFiles)
	for _, name := range CertificateVariables {
		files = append(files, t.user[name])
	}
	for _, dir := range filepath.SplitList(t.user["SSL_CERT_DIR"]) {
		if dir != "" && filepath.Clean(dir) != filepath.Join(t.Etc, "ssl/certs") { // the system's bundle has those
			inDir, _ := filepath.Glob(globEscape(dir) + "/*")
			files = append(files, inDir...)
		}
	}
	return paths.Sorted(slices.DeleteFunc(files, func(path string) bool { return !filepath.IsAbs(path) }))
}

// certificateSet collects each certificate once, and nothing else that a PEM file has, such as a key.
type certificateSet struct {
	seen map[string]bool
	text strings.Builder
}

func (s *certificateSet) add(text []byte) {
	if s.seen == nil {
		s.seen = map[string]bool{}
	}
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" && !s.seen[string(block.Bytes)] {
			s.seen[string(block.Bytes)] = true
			s.text.Write(pem.EncodeToMemory(&pem.Block{Type: block.Type, Bytes: block.Bytes}))
		}
	}
}

// addBundle makes the sandbox's programs trust these certificates. A variable overrides a tool's settings file.
func (t *trustStore) addBundle(certificates string) {
	const name = ".local/share/tmux-mcp/ca-certificates.crt"
	path := filepath.Join(t.Dir, name)
	t.files[name] = file{Text: []byte(certificates)}
	t.files[".wgetrc"] = file{Text: []byte("ca_certificate = " + path + "\n")} // GnuTLS reads no variable
	others := []string{"DENO_CERT", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", "HTTPLIB2_CA_CERTS"}
	if len(t.named) > 0 { // with a cafile, npm ignores Node's variable
		delete(t.Variables, "npm_config_cafile")
		others = append(others, "NPM_CONFIG_CAFILE")
	}
	for _, variable := range slices.Concat(CertificateVariables, others) {
		t.Variables[variable] = path
	}
}
