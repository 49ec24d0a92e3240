package intercept

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httputil"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/secret"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
)

// forward serves one of the sandbox's requests.
func (s *Service) forward(w http.ResponseWriter, r *http.Request) {
	server, settings := r.Context().Value(serverKey{}).(string), s.settings.Load()
	// A CDN would route by the header, to a site that was not named.
	if !isAuthority(r.Host, server) || r.Method == http.MethodConnect {
		http.Error(w, "tmux-mcp: this connection is only for requests to "+server, http.StatusMisdirectedRequest)
		return
	}
	credentials := settings.credentialsFor(server)
	header, masks, err := outgoingHeader(r, credentials)
	if err != nil {
		what := r.Method + " https://" + r.Host + r.URL.EscapedPath()
		s.Report(spec.Blocked{Kind: spec.BlockedNetwork, What: what, Why: "The sandbox blocked " + what + ": " + err.Error() + "."})
		http.Error(w, "tmux-mcp: "+err.Error(), http.StatusForbidden)
		return
	}
	r = r.WithContext(r.Context())
	r.Header = header
	w.Header()["Content-Type"] = nil // or net/http would guess one that the server did not send
	_ = http.NewResponseController(w).EnableFullDuplex()
	proxy := httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme, r.Out.URL.Host = "https", server
			r.Out.URL.RawQuery = r.In.URL.RawQuery // as sent, even if Go cannot parse it
		},
		Transport:     maskingTransport{settings.transport(), masks},
		FlushInterval: -1,
		ErrorLog:      discardLog,
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			s.reportUnverified(server, err)
			// The error may quote a malformed reply.
			http.Error(w, masks.text(fmt.Sprintf("tmux-mcp: %s: %v", server, err)), http.StatusBadGateway)
		},
	}
	proxy.ServeHTTP(w, r)
}

// isAuthority reports whether a Host header names HOST:PORT.
func isAuthority(header, server string) bool {
	host, port, err := net.SplitHostPort(header)
	if err != nil {
		host = strings.Trim(header, "[]")
	}
	return secret.Server(host, port) == server
}

// outgoingHeader returns a request's header as the server gets it, and what to mask in the reply.
// An error says why the request is refused.
func outgoingHeader(r *http.Request, credentials []secret.Credential) (http.Header, maskSet, error) {
	header := r.Header.Clone()
	var masks maskSet
	for _, c := range credentials {
		// Even if this request does not have it: the server may show an earlier one.
		masks.addCredential(c)
		filled, logins := fill(header, c)
		if filled == nil {
			continue
		}
		switch err := checkUse(r, c); {
		case errors.Is(err, errNotRegistry):
			header.Del("Authorization")
		case err != nil:
			return nil, nil, err
		default:
			header, masks = filled, append(logins, masks...)
		}
		if c.IsNamed() {
			header.Del("Range") // a reply that echoes the value could be fetched in pieces
		}
	}
	askForReadableReply(header)
	return header, masks, nil
}

// fill returns a copy of header with the value in place of the stand-in, or nil if that is
// not in it. logins masks each Basic login that it has encoded.
func fill(header http.Header, c secret.Credential) (filled http.Header, logins maskSet) {
	for name, values := range header {
		if !c.IsNamed() && name != "Authorization" {
			continue
		}
		for i, text := range values {
			changed := strings.ReplaceAll(text, c.StandIn, c.Value)
			if encoded, login := basicLogin(text); strings.Contains(login, c.StandIn) {
				sent := base64.StdEncoding.EncodeToString([]byte(strings.ReplaceAll(login, c.StandIn, c.Value)))
				changed = "Basic " + sent
				logins.add(sent, encoded)
			}
			if changed == text {
				continue
			}
			if filled == nil {
				filled = header.Clone()
			}
			filled[name][i] = changed
		}
	}
	return filled, logins
}

// basicLogin returns the login in a header's value of the Basic scheme, as written and decoded.
func basicLogin(text string) (encoded, login string) {
	scheme, encoded, _ := strings.Cut(text, " ")
	encoded = strings.TrimSpace(encoded)
	decoded, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "="))
	if err != nil || !strings.EqualFold(scheme, "Basic") {
		return "", ""
	}
	return encoded, string(decoded)
}

// askForReadableReply keeps a request from asking for an encoding in which a value could not be masked.
func askForReadableReply(header http.Header) {
	encoding := "identity"
	// A part of a compressed body cannot be decoded.
	if strings.Contains(strings.ToLower(header.Get("Accept-Encoding")), "gzip") && header.Get("Range") == "" {
		encoding = "gzip"
	}
	header.Set("Accept-Encoding", encoding)
	header.Del("Grpc-Accept-Encoding")
	header.Del("Sec-Websocket-Extensions")
	if !strings.EqualFold(header.Get("Upgrade"), "websocket") {
		header.Del("Upgrade")
	}
}
