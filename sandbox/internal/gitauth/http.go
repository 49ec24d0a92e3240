package gitauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/gitwire"
)

// outgoing is a request to make outside.
type outgoing struct {
	method string
	// path follows a base URL, and may have a query.
	path   string
	header http.Header
	body   []byte
	// stream takes body's place, and can be sent only once. length is its size, or -1.
	stream io.Reader
	length int64
}

// httpRemote makes a route's HTTP requests: to the repository, and to the hosts that its git-lfs server names.
type httpRemote struct {
	session *session
	remote  remote

	mu sync.Mutex
	// base is the repository's URL, after any redirect.
	base string
	// clients has one for each scheme and host.
	clients map[string]*httpClient
	// login is set once it has been looked for.
	login *login
	// sshHost is the host name behind an ssh remote's alias, once git-lfs needs it.
	sshHost string
}

func newHTTPRemote(s *session, r remote) *httpRemote {
	return &httpRemote{session: s, remote: r, base: strings.TrimRight(r.String(), "/"), clients: map[string]*httpClient{}}
}

func (h *httpRemote) close() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, c := range h.clients {
		c.transport.CloseIdleConnections()
	}
}

// checkHTTP asks the network's policy about a remote, and checks the programs that give its credential.
func (s *session) checkHTTP(ctx context.Context, r remote) error {
	if err := r.user.checkHelpers(); err != nil {
		return err
	}
	return s.service.Network.CheckRemote(ctx, []string{r.Host}, r.PortOrDefault(), s.call.Pane)
}

// toRepository makes a request below the repository's URL. As in git, only the listing of refs follows a redirect.
func (h *httpRemote) toRepository(ctx context.Context, out outgoing) (*http.Response, error) {
	h.mu.Lock()
	base := h.base
	h.mu.Unlock()
	response, err := h.do(ctx, base+out.path, out)
	if err != nil || out.method != http.MethodGet {
		return response, err
	}
	if moved, ok := strings.CutSuffix(response.Request.URL.String(), out.path); ok {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.base = moved
	}
	return response, nil
}

// do makes a request and follows the redirects of a GET. Its headers stay with the first server.
func (h *httpRemote) do(ctx context.Context, target string, out outgoing) (*http.Response, error) {
	const maxRedirects = 5
	to, err := url.Parse(target)
	if err != nil {
		return nil, errors.New("the server named a URL that is not valid")
	}
	for range maxRedirects {
		response, err := h.authenticated(ctx, to, out)
		if err != nil {
			return nil, err
		}
		next, err := response.Location()
		if isRedirect := err == nil && response.StatusCode/100 == 3; !isRedirect {
			return response, nil
		}
		_ = response.Body.Close()
		// 307 and 308 keep the method, and are how git-lfs is told of a renamed repository.
		keepsMethod := response.StatusCode >= http.StatusTemporaryRedirect && out.stream == nil && originOf(next) == originOf(to)
		if canFollow := out.method == http.MethodGet || keepsMethod; !canFollow || (to.Scheme == "https" && next.Scheme != "https") {
			return nil, fmt.Errorf("%s redirects to %s, which is not followed: the user can change the remote's URL", to.Host, originOf(next))
		}
		if originOf(next) != originOf(to) {
			out.header = http.Header{"User-Agent": out.header["User-Agent"], "Git-Protocol": out.header["Git-Protocol"]}
		}
		to = next
	}
	return nil, fmt.Errorf("%s redirects too often", to.Host)
}

func originOf(u *url.URL) string { return u.Scheme + "://" + strings.ToLower(u.Host) }

// authenticated adds the user's login when the remote's own server asks for it.
func (h *httpRemote) authenticated(ctx context.Context, to *url.URL, out outgoing) (*http.Response, error) {
	server, ok := gitwire.ParseAddress(originOf(to))
	if !ok || server.Scheme == gitwire.SSH {
		return nil, fmt.Errorf("the server named %.200q, which is not an HTTP server", originOf(to))
	}
	if err := h.session.checkHTTP(ctx, remote{Address: server, user: h.remote.user}); err != nil {
		return nil, err
	}
	server.Path = h.remote.Path
	isOwn := h.remote.SameRepository(server)
	client, err := h.clientFor(ctx, to, server, isOwn)
	if err != nil {
		return nil, err
	}
	takesLogin := isOwn && out.header.Get("Authorization") == ""
	var l login
	if takesLogin {
		l = h.findLogin(ctx, out.stream != nil)
	}
	response, err := client.send(ctx, to, out, l)
	isChallenge := func() bool { return err == nil && response.StatusCode == http.StatusUnauthorized }
	if isChallenge() && takesLogin && l.isEmpty() && out.stream == nil {
		_ = response.Body.Close()
		if l = h.findLogin(ctx, true); l.err != nil {
			return nil, l.err
		}
		response, err = client.send(ctx, to, out, l)
	}
	if !isChallenge() {
		return response, err
	}
	_ = response.Body.Close()
	return nil, cmp.Or(l.err, fmt.Errorf("%s refused the user's credential, which may have expired: the user can renew it with `git fetch` outside", to.Host))
}

// findLogin returns the login that has been found, and with search looks for one once.
func (h *httpRemote) findLogin(ctx context.Context, search bool) login {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.login == nil && search {
		h.login = new(h.remote.findLogin(ctx))
	}
	if h.login == nil {
		return login{}
	}
	return *h.login
}

func (h *httpRemote) clientFor(ctx context.Context, to *url.URL, server gitwire.Address, isOwn bool) (*httpClient, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	origin := originOf(to)
	if c := h.clients[origin]; c != nil {
		return c, nil
	}
	target := origin
	if isOwn {
		target = h.remote.String()
	}
	isBehindAlias := server.Scheme == gitwire.HTTPS && strings.EqualFold(server.Host, h.sshHost)
	isUsers := isBehindAlias || h.remote.user.hasServer(server)
	c, err := h.remote.user.newHTTPClient(ctx, target, isUsers)
	if err != nil {
		return nil, err
	}
	if !isOwn {
		c.header = nil
	}
	if !isUsers {
		// Or whoever names it could have the keeper fetch from this machine or its network, for the sandbox to read.
		upstream, err := c.transport.Proxy(&http.Request{URL: to})
		if err != nil {
			return nil, err
		}
		c.transport.Proxy, c.transport.DialContext = nil, func(ctx context.Context, _, _ string) (net.Conn, error) {
			return h.session.service.Network.DialForSandbox(ctx, server.Host, server.PortOrDefault(), upstream, h.session.call.Pane)
		}
	}
	h.clients[origin] = c
	return c, nil
}

func (h *httpRemote) setSSHHost(host string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.sshHost = host
}
