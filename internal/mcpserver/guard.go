package mcpserver

import (
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"
)

// ReadToken reads a bearer token from a file, without the space around it.
func ReadToken(path string) (string, error) {
	const limit = 8 << 10
	f, err := os.Open(path)
	if err != nil {
		return "", fmt.Errorf("cannot read the token: %w", err)
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, limit+1))
	if err != nil {
		return "", fmt.Errorf("cannot read the token: %w", err)
	}
	token := strings.TrimSpace(strings.TrimPrefix(string(data), "\uFEFF"))
	unfitForHeader := func(r rune) bool { return r <= ' ' || r > '~' }
	if token == "" || len(data) > limit || strings.ContainsFunc(token, unfitForHeader) {
		return "", fmt.Errorf("%s must hold a token alone: one word of printable ASCII, such as `openssl rand -hex 32` prints", path)
	}
	return token, nil
}

// strangerTime is how long a request may take to arrive before its token is seen,
// or when it is only to be turned away.
const strangerTime = 10 * time.Second

// closingToStrangers ends a connection after one request, unless
// [httpService.guard] lets that through. Idle ones would crowd clients out.
func closingToStrangers(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Connection", "close")
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(strangerTime)) // for a body that never comes
		next.ServeHTTP(w, r)
	})
}

// guard lets a request through if its origin, its token and the number of
// connections allow.
func (h *httpService) guard(next http.Handler) http.Handler {
	want := sha256.Sum256([]byte(h.Token)) // hashes have one length, so comparing leaks none
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		refuse := func(status int, reason string) {
			h.server.log.Info("refused a request", "from", r.RemoteAddr, "reason", reason)
			http.Error(w, reason, status)
		}
		scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		got := sha256.Sum256([]byte(strings.TrimSpace(token)))
		switch {
		case !h.allowsOrigin(r.Header.Get("Origin")):
			refuse(http.StatusForbidden, "this Origin is not allowed; add it to TMUX_MCP_ALLOWED_ORIGINS")
		case !strings.EqualFold(scheme, "Bearer") || subtle.ConstantTimeCompare(got[:], want[:]) != 1:
			w.Header().Set("WWW-Authenticate", `Bearer realm="tmux-mcp"`)
			refuse(http.StatusUnauthorized, "send the token of TMUX_MCP_TOKEN_FILE as Authorization: Bearer TOKEN")
		case h.connections.Load() > int64(h.maxConnections()):
			refuse(http.StatusServiceUnavailable, fmt.Sprintf("more than %d connections are open; try again later, or raise TMUX_MCP_MAX_CLIENTS", h.maxConnections()))
		default:
			w.Header().Del("Connection")
			_ = http.NewResponseController(w).SetReadDeadline(time.Time{})
			next.ServeHTTP(w, r)
		}
	})
}

// allowsOrigin passes programs, which send no origin, pages on loopback, and
// the listed origins.
func (h *httpService) allowsOrigin(origin string) bool {
	listed := func(allowed string) bool { return strings.EqualFold(strings.TrimSuffix(allowed, "/"), origin) }
	if origin == "" || slices.ContainsFunc(h.Origins, listed) {
		return true
	}
	u, err := url.Parse(origin)
	if err != nil {
		return false
	}
	ip, err := netip.ParseAddr(u.Hostname())
	return strings.EqualFold(u.Hostname(), "localhost") || err == nil && ip.IsLoopback()
}
