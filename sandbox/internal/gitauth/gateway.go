package gitauth

import (
	"bytes"
	"context"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"golang.org/x/net/netutil"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/gitwire"
)

const (
	maxConnections = 256
	// maxRequest bounds a request that is held in memory, so that it can be sent again with a credential.
	maxRequest = 32 << 20
)

// startGateway serves git and git-lfs inside over plain HTTP on loopback, and returns its URL. A
// path starts with a route's token. Each request is made anew for the remote, from checked parts.
func (s *Service) startGateway(ctx context.Context) (string, error) {
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return "", err
	}
	server := &http.Server{Handler: http.HandlerFunc(s.serveHTTP), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	go func() { _ = server.Serve(netutil.LimitListener(listener, maxConnections)) }()
	s.Network.AllowGitGateway(listener.Addr().(*net.TCPAddr).AddrPort())
	return "http://" + listener.Addr().String(), nil
}

func (s *Service) serveHTTP(w http.ResponseWriter, req *http.Request) {
	token, path, _ := strings.Cut(strings.TrimPrefix(req.URL.Path, "/"), "/")
	r, ok := s.routeOf(token)
	if !ok || r.key == "" || subtle.ConstantTimeCompare([]byte(req.Header.Get(gitwire.KeyHeader)), []byte(r.key)) != 1 {
		w.WriteHeader(http.StatusNotFound)
		return
	}
	var err error
	if rest, isLFS := strings.CutPrefix(path, "info/lfs/"); isLFS {
		err = r.serveLFS(w, req, rest)
	} else {
		err = r.serveGit(w, req, path)
	}
	// Never 401, at which git would prompt.
	if err != nil && req.Context().Err() == nil {
		r.warn(err)
		w.WriteHeader(http.StatusForbidden)
	}
}

var errNotGit = errors.New("the user's credentials are only for git's smart HTTP protocol and git-lfs")

func (r *route) serveGit(w http.ResponseWriter, req *http.Request, path string) error {
	program, isListing := path, path == "info/refs"
	out := outgoing{method: http.MethodPost, path: "/" + path, header: http.Header{}}
	if isListing {
		program = req.URL.Query().Get("service")
		out.method, out.path = http.MethodGet, "/info/refs?service="+program
	} else {
		out.header.Set("Content-Type", "application/x-"+program+"-request")
		out.header.Set("Accept", "application/x-"+program+"-result")
	}
	// Some servers take a client for git only by this.
	out.header.Set("User-Agent", "git/2 (tmux-mcp)")
	var err error
	switch {
	case req.Method != out.method || r.remote.Scheme == gitwire.SSH:
		return errNotGit
	case program == gitwire.ReceivePack && isListing:
		err = r.checkPushable()
	case program == gitwire.ReceivePack:
		return r.servePush(w, req, out)
	case program == gitwire.UploadPack:
		copyHeaderIf(out.header, req.Header, "Git-Protocol", protocolV2)
		copyHeaderIf(out.header, req.Header, "Content-Encoding", "gzip")
		out.body, err = readRequest(req)
	default:
		return errNotGit
	}
	if err != nil {
		return err
	}
	return r.forward(w, req, out)
}

func copyHeaderIf(to, from http.Header, name, value string) {
	if from.Get(name) == value {
		to.Set(name, value)
	}
}

func readRequest(req *http.Request) ([]byte, error) {
	body, err := io.ReadAll(io.LimitReader(req.Body, maxRequest+1))
	if len(body) > maxRequest {
		err = fmt.Errorf("the request is larger than %d MB", maxRequest>>20)
	}
	return body, err
}

func (r *route) servePush(w http.ResponseWriter, req *http.Request, out outgoing) error {
	push, err := gitwire.ReadPush(req.Body)
	if err != nil {
		return err
	}
	if err := r.checkPush(push); err != nil {
		r.warn(err)
		_, _ = io.Copy(io.Discard, req.Body) // git reads no answer before it has sent its pack
		w.Header().Set("Content-Type", out.header.Get("Accept"))
		_, _ = w.Write(push.Refusal(refusedByUs))
		return nil
	}
	if len(push.Updates) == 0 { // git probes so before a large push
		out.body = push.Raw
	} else {
		out.stream, out.length = io.MultiReader(bytes.NewReader(push.Raw), req.Body), req.ContentLength
	}
	return r.forward(w, req, out)
}

func (r *route) forward(w http.ResponseWriter, req *http.Request, out outgoing) error {
	response, err := r.http.toRepository(req.Context(), out)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	relay(w, response)
	return nil
}

// relay passes a response on as it arrives, without its headers, which may hold cookies.
func relay(w http.ResponseWriter, response *http.Response) {
	w.Header().Set("Content-Type", response.Header.Get("Content-Type"))
	if response.ContentLength >= 0 {
		w.Header().Set("Content-Length", fmt.Sprint(response.ContentLength))
	}
	if after := response.Header.Get("Retry-After"); after != "" {
		w.Header().Set("Retry-After", after)
	}
	w.WriteHeader(response.StatusCode)
	if _, err := io.Copy(flushingWriter{w}, response.Body); err != nil {
		panic(http.ErrAbortHandler) // or a body that was cut short would seem whole
	}
}

type flushingWriter struct{ w http.ResponseWriter }

func (f flushingWriter) Write(data []byte) (int, error) {
	n, err := f.w.Write(data)
	if err == nil {
		err = http.NewResponseController(f.w).Flush()
	}
	return n, err
}
