package gitauth

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpproxy"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/gitrepo"
)

// answerTimeout is long because a server runs its hooks before it answers a push.
const answerTimeout = 5 * time.Minute

// httpClient connects as the user's http.* settings say for one URL.
type httpClient struct {
	transport *http.Transport
	header    http.Header
}

// urlSettings maps the keys of one section to the values that hold for a URL.
type urlSettings map[string]string

// settingsFor has git match the URLs in a section's keys.
func (u *user) settingsFor(ctx context.Context, section, target string) urlSettings {
	settings := urlSettings{}
	hasSection := false
	for _, s := range u.settings {
		hasSection = hasSection || strings.HasPrefix(s.Key, section+".")
	}
	if !hasSection {
		return settings
	}
	listing, _ := u.output(ctx, nil, "git", "config", "-z", "--get-urlmatch", section, target) // it fails if none applies
	for entry := range strings.SplitSeq(listing, "\x00") {
		key, value, _ := strings.Cut(entry, "\n")
		settings[key] = value
	}
	return settings
}

// newHTTPClient returns a client for one URL. Only the user's own server gets the headers that are set for every URL.
func (u *user) newHTTPClient(ctx context.Context, target string, isUsers bool) (*httpClient, error) {
	settings := u.settingsFor(ctx, "http", target)
	config, err := u.tlsConfig(settings)
	if err != nil {
		return nil, err
	}
	c := &httpClient{header: http.Header{}, transport: &http.Transport{
		Proxy: u.proxy(settings), DialContext: (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSClientConfig: config, TLSHandshakeTimeout: connectTimeout, ResponseHeaderTimeout: answerTimeout,
		ForceAttemptHTTP2: settings["http.version"] != "HTTP/1.1", IdleConnTimeout: time.Minute,
	}}
	for _, s := range u.extraHeaders(ctx, target) {
		isMeantForIt := isUsers || s.Key != "http.extraheader"
		if name, value, ok := strings.Cut(s.Value, ":"); ok && isMeantForIt {
			c.header.Add(strings.TrimSpace(name), strings.TrimSpace(value))
		}
	}
	return c, nil
}

// extraHeaders returns the http.extraHeader settings that git sends to a URL. Git takes each one
// that matches the URL at least as closely as all before it, and an empty one clears the list.
func (u *user) extraHeaders(ctx context.Context, target string) (sent []gitrepo.Setting) {
	all := slices.DeleteFunc(slices.Clone(u.settings), func(s gitrepo.Setting) bool {
		section, _, name := s.Split()
		return section != "http" || name != "extraheader"
	})
	// --get-urlmatch gives only the winner for each name. So the name upto-N gets
	// the numbers of the settings up to N as values, and N is taken if it wins there.
	numbered := u.with("GIT_CONFIG_COUNT=0")
	numbered.settings = nil
	for last := range all {
		for i, s := range all[:last+1] {
			key := fmt.Sprintf("%supto-%d", strings.TrimSuffix(s.Key, "extraheader"), last)
			numbered.settings = append(numbered.settings, gitrepo.Setting{Key: key})
			addSetting(numbered.env, key, strconv.Itoa(i))
		}
	}
	winners := numbered.settingsFor(ctx, "http", target)
	for i, s := range all {
		switch {
		case winners[fmt.Sprint("http.upto-", i)] != strconv.Itoa(i):
		case s.Value == "":
			sent = nil
		default:
			sent = append(sent, s)
		}
	}
	return sent
}

func (c *httpClient) send(ctx context.Context, to *url.URL, out outgoing, l login) (*http.Response, error) {
	body := out.stream
	if body == nil {
		body = bytes.NewReader(out.body)
	}
	req, err := http.NewRequestWithContext(ctx, out.method, to.String(), body)
	if err != nil {
		return nil, errors.New("the server named a URL that is not valid")
	}
	if out.stream != nil && out.length != 0 {
		req.ContentLength = out.length
	} else if out.stream != nil {
		req.Body = http.NoBody
	}
	maps.Copy(req.Header, c.header)
	maps.Copy(req.Header, out.header)
	if !l.isEmpty() {
		req.SetBasicAuth(l.name, l.password)
	}
	response, err := c.transport.RoundTrip(req)
	if bad, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return nil, fmt.Errorf("the certificate of %s is not trusted (%w): the user can set http.sslCAInfo in their git configuration", to.Host, bad.Err)
	}
	if err != nil {
		return nil, fmt.Errorf("connect to %s: %w", to.Host, err)
	}
	return response, nil
}

func (u *user) proxy(settings urlSettings) func(*http.Request) (*url.URL, error) {
	variable := func(name string) string { return cmp.Or(u.env[strings.ToLower(name)], u.env[name]) }
	all := variable("ALL_PROXY")
	config := httpproxy.Config{HTTPProxy: cmp.Or(u.env["http_proxy"], all), HTTPSProxy: cmp.Or(variable("HTTPS_PROXY"), all), NoProxy: variable("NO_PROXY")}
	if own, isSet := settings["http.proxy"]; isSet {
		config.HTTPProxy, config.HTTPSProxy = own, own
	}
	choose := config.ProxyFunc()
	return func(req *http.Request) (*url.URL, error) {
		proxy, err := choose(req.URL)
		if err != nil { // it would quote the proxy's password
			return nil, errors.New("the user's proxy is not a valid URL")
		}
		return proxy, nil
	}
}

func (u *user) tlsConfig(settings urlSettings) (*tls.Config, error) {
	file := func(variable, key string) string { return u.expand(cmp.Or(u.env[variable], settings[key])) }
	_, skipsCheck := u.env["GIT_SSL_NO_VERIFY"]
	verify, isSet := settings["http.sslverify"]
	config := &tls.Config{InsecureSkipVerify: skipsCheck || (isSet && !gitrepo.IsTrue(verify))}

	var authorities []string
	if dir := file("GIT_SSL_CAPATH", "http.sslcapath"); dir != "" {
		authorities, _ = filepath.Glob(dir + "/*.[0-9]")
	}
	if bundle := file("GIT_SSL_CAINFO", "http.sslcainfo"); bundle != "" {
		authorities = append(authorities, bundle)
	}
	for _, path := range authorities {
		pem, err := u.readFile(path)
		if err != nil {
			return nil, fmt.Errorf("read the user's http.sslCAInfo: %w", err)
		}
		if config.RootCAs == nil {
			config.RootCAs = systemRoots()
		}
		config.RootCAs.AppendCertsFromPEM(pem)
	}

	if certificate := file("GIT_SSL_CERT", "http.sslcert"); certificate != "" {
		pem, err := u.readFile(certificate)
		key, keyErr := u.readFile(cmp.Or(file("GIT_SSL_KEY", "http.sslkey"), certificate))
		pair, pairErr := tls.X509KeyPair(pem, key)
		if err := cmp.Or(err, keyErr, pairErr); err != nil {
			return nil, fmt.Errorf("load the user's http.sslCert, whose key must not be locked: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

// systemRoots are kept beside the user's own, as curl keeps its directory of them.
func systemRoots() *x509.CertPool {
	pool, err := x509.SystemCertPool()
	if err != nil {
		return x509.NewCertPool()
	}
	return pool
}

// readFile reads a file that the user's settings name.
func (u *user) readFile(path string) ([]byte, error) {
	if path = paths.From(u.scratch, path); u.isWritable(path) {
		return nil, errWritable(path)
	}
	return paths.ReadRegular(os.OpenFile, path, 4<<20)
}
