package home

import (
	"cmp"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/secret"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
)

// Handover is what the keeper needs to put credentials into the sandbox's requests.
type Handover struct {
	// Credentials replace those that it has. A named one with no value keeps the one that it had.
	Credentials []secret.Credential `json:"credentials,omitempty"`
	// Roots are the PEM certificates that the user trusts.
	Roots string `json:"roots,omitempty"`
}

// Receipt is the keeper's answer to a [Handover].
type Receipt struct {
	// StandIns has a variable for each named secret that has a value.
	StandIns spec.Env `json:"stand_ins,omitempty"`
	// Authority is the PEM certificate that the sandbox must trust.
	Authority string `json:"authority,omitempty"`
}

// WhyNoSecret starts the [spec.Omission.Why] of a named secret that has no usable value.
const WhyNoSecret = "TMUX_MCP_SECRETS names it, but "

// containerSecrets is where Compose and Swarm mount secrets.
const containerSecrets = "/run/secrets"

// addSecrets gives the keeper the named secrets and the registries' tokens, and the sandbox what it needs to use them.
func (im *importer) addSecrets() error {
	problems := map[string]error{}
	for _, s := range im.Spec.Secrets {
		value, err := im.secretValue(s.Name)
		problems[s.Name] = err
		im.credentials = append(im.credentials, secret.Credential{Name: s.Name, Server: s.Server, StandIn: secret.StandIn(s.Name, value), Value: value})
	}
	// Running shells name the bundle of certificates, so it stays after the last credential has gone.
	im.HadCredentials = len(im.credentials) > 0 || im.Last.HadCredentials
	if im.HandOver == nil || !im.HadCredentials {
		return nil
	}
	roots, inWorkspace := im.trustedCertificates()
	receipt, err := im.HandOver(Handover{im.credentials, roots})
	if err != nil {
		return err
	}
	for _, name := range im.Spec.Secrets.Names() {
		if receipt.StandIns[name] == "" {
			im.omit(name, fmt.Sprint(WhyNoSecret, problems[name]), "set "+name+" or "+name+"_FILE where tmux-mcp starts")
		}
	}
	maps.Copy(im.Variables, receipt.StandIns)
	im.addBundle(roots + inWorkspace + receipt.Authority)
	return nil
}

// secretValue reads a named secret from its variable, or else from a file.
func (im *importer) secretValue(name string) (value string, err error) {
	if value = strings.TrimSpace(im.user[name]); value == "" {
		value, err = im.readSecretFile(name)
	}
	if err = cmp.Or(err, secret.CheckValue(value)); err != nil {
		return "", err
	}
	return value, nil
}

func (im *importer) readSecretFile(name string) (string, error) {
	path := im.user[name+"_FILE"]
	for _, file := range []string{name, strings.ToLower(name)} {
		if mounted := filepath.Join(containerSecrets, file); path == "" && im.Spec.InImage && paths.Exists(mounted) {
			path = mounted
		}
	}
	if path == "" {
		return "", errors.New("it is not set")
	}
	text, err := im.read(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "", fmt.Errorf("%s_FILE is not the absolute path of a file", name)
	case errors.Is(err, errControlled), im.View.Shows(paths.Real(path)):
		return "", fmt.Errorf("the sandbox can reach its file %s", path)
	}
	return strings.TrimSpace(strings.TrimPrefix(string(text), "\ufeff")), err
}

// CertificateVariables name a file of trusted authorities, each for some programs.
var CertificateVariables = []string{
	"SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS",
	"REQUESTS_CA_BUNDLE", "PIP_CERT", "CARGO_HTTP_CAINFO", "AWS_CA_BUNDLE", "NIX_SSL_CERT_FILE",
}

// systemBundles are where distributions keep their trusted authorities, relative to /etc.
var systemBundles = []string{"ssl/certs/ca-certificates.crt", "pki/tls/certs/ca-bundle.crt", "ssl/ca-bundle.pem", "ssl/cert.pem"}

// noteCertificates remembers a file of trusted authorities that a setting names.
func (im *importer) noteCertificates(name, path string) {
	name = strings.ToLower(name)
	if slices.ContainsFunc([]string{"cafile", "cafilepath", "cainfo", "cert"}, func(ending string) bool { return strings.HasSuffix(name, ending) }) {
		im.certificateFiles = append(im.certificateFiles, path)
	}
}

// trustedCertificates returns, as PEM, each certificate that the machine or one of the user's tools trusts.
// Those of a file that the sandbox can change come apart, since the keeper must not trust them.
func (im *importer) trustedCertificates() (roots, inWorkspace string) {
	files := slices.Clone(im.certificateFiles)
	for _, name := range CertificateVariables {
		files = append(files, im.user[name])
	}
	for _, name := range systemBundles {
		files = append(files, filepath.Join(im.Etc, name))
	}
	for _, dir := range filepath.SplitList(im.user["SSL_CERT_DIR"]) {
		if dir != filepath.Join(im.Etc, "ssl/certs") { // the system's bundle has those
			hashed, _ := filepath.Glob(globEscape(dir) + "/*")
			files = append(files, hashed...)
		}
	}
	var trusted, controlled certificateSet
	for _, path := range paths.Sorted(files) {
		text, err := im.read(path)
		trusted.add(text)
		if errors.Is(err, errControlled) && im.View.Shows(paths.Real(path)) {
			text, _ = paths.ReadRegular(os.OpenFile, path, maxFile)
			controlled.add(text)
		}
	}
	return trusted.text.String(), controlled.text.String()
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
func (im *importer) addBundle(certificates string) {
	const name = ".local/share/tmux-mcp/ca-certificates.crt"
	path := filepath.Join(im.Dir, name)
	im.files[name] = file{Text: []byte(certificates)}
	im.files[".wgetrc"] = file{Text: []byte("ca_certificate = " + path + "\n")} // GnuTLS reads no variable
	others := []string{"DENO_CERT", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", "HTTPLIB2_CA_CERTS"}
	if len(im.certificateFiles) > 0 { // with a cafile, npm ignores Node's variable
		delete(im.Variables, "npm_config_cafile")
		others = append(others, "NPM_CONFIG_CAFILE")
	}
	for _, variable := range slices.Concat(CertificateVariables, others) {
		im.Variables[variable] = path
	}
}
