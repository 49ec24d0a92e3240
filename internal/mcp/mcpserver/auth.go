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

	"github.com/mark3labs/mcp-go/server"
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
	invalidInHeader := func(r rune) bool { return r <= ' ' || r > '~' }
	if token == "" || len(data) > limit || strings.ContainsFunc(token, invalidInHeader) {
		return "", fmt.Errorf("%s must hold a token alone: one word of printable ASCII, such as `openssl rand -hex 32` prints", path)
	}
	return token, nil
}

// unauthenticatedTimeout bounds the reading of a request until its token has
// been checked, and of one that will be refused.
const unauthenticatedTimeout = 10 * time.Second

// closeUnlessAuthorized closes a connection after one request, unless
// [httpService.authorize] accepts it. Idle connections would use up the limit.
func closeUnlessAuthorized(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Connection", "close")
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(unauthenticatedTimeout)) // for a body that never comes
		next.ServeHTTP(w, r)
	})
}

// authorize checks a request's origin, its token and the number of connections.
// It handles CORS itself, since mcp-go's takes only a fixed list of origins and
// would come after the token check.
func (h *httpService) authorize(next http.Handler) http.Handler {
	want := sha256.Sum256([]byte(h.Token)) // compare hashes, so that timing does not leak the length
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		refuse := func(status int, reason string) {
			h.server.log.Info("refused a request", "from", r.RemoteAddr, "reason", reason)
			http.Error(w, reason, status)
		}
		w.Header().Add("Vary", "Origin")
		origin := r.Header.Get("Origin")
		if origin != "" {
			if !h.allowsOrigin(origin) {
				refuse(http.StatusForbidden, "this Origin is not allowed; add it to TMUX_MCP_ALLOWED_ORIGINS")
				return
			}
			w.Header().Set("Access-Control-Allow-Origin", origin)
			w.Header().Set("Access-Control-Expose-Headers", server.HeaderKeySessionID+", WWW-Authenticate")
		}
		isPreflight := origin != "" && r.Method == http.MethodOptions && r.Header.Get("Access-Control-Request-Method") != ""
		scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		got := sha256.Sum256([]byte(strings.TrimSpace(token)))
		switch {
		case isPreflight: // a browser sends no token with it
			w.Header().Set("Access-Control-Allow-Methods", "GET, POST, DELETE")
			w.Header()["Access-Control-Allow-Headers"] = r.Header.Values("Access-Control-Request-Headers")
			w.Header().Set("Access-Control-Max-Age", "600")
			w.WriteHeader(http.StatusNoContent)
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

// allowsOrigin accepts the listed origins, and pages on loopback.
func (h *httpService) allowsOrigin(origin string) bool {
	listed := func(allowed string) bool { return strings.EqualFold(strings.TrimSuffix(allowed, "/"), origin) }
	if slices.ContainsFunc(h.Origins, listed) {
		return true
	}
	u, err := url.Parse(origin)
	if err != nil {
		return false
	}
	ip, _ := netip.ParseAddr(u.Hostname()) // the zero address is not loopback
	return strings.EqualFold(u.Hostname(), "localhost") || ip.IsLoopback()
}
