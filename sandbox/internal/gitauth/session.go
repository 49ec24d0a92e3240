package gitauth

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/gitwire"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/service"
)

const maxAddresses = 64

// session lasts as long as the stub that opened it, and gives a way to that stub's terminal and repository.
type session struct {
	service *Service
	call    *service.Call
	open    gitwire.Open

	// proving is held from a request for a proof until its answer.
	proving sync.Mutex
	// proofs is closed when the session ends.
	proofs chan [][]byte
}

// route is one remote within a session.
type route struct {
	*session
	remote remote
	// url is its place on the gateway, and key opens that. Both may be empty.
	url, key string
	http     *httpRemote
	lfs      lfsState
}

func (s *Service) serveSession(ctx context.Context, call *service.Call) error {
	current := &session{service: s, call: call, proofs: make(chan [][]byte, 1)}
	if len(call.Args) != 1 || json.Unmarshal([]byte(call.Args[0]), &current.open) != nil || len(current.open.Addresses) > maxAddresses {
		return fmt.Errorf("a git session needs a list of at most %d remotes", maxAddresses)
	}
	routes, err := current.findRoutes(ctx)
	// git goes on without the user's credentials, which is enough for a public repository.
	if err != nil && !errors.Is(err, errNoGit) {
		current.warn(err)
	}
	reply := make([]gitwire.Route, len(current.open.Addresses))
	for i, r := range routes {
		if r == nil {
			continue
		}
		token := rand.Text()
		if r.remote.Scheme != gitwire.SSH || current.open.LFS {
			gateway, err := s.gateway()
			if err != nil {
				return fmt.Errorf("start the gateway for git: %w", err)
			}
			r.url, r.key = gateway+"/"+token, rand.Text()
		}
		reply[i] = gitwire.Route{Token: token, URL: r.url, Key: r.key}
		s.routes.Store(token, r)
		defer s.routes.Delete(token)
		defer r.http.close()
	}
	if err := json.NewEncoder(call.Stdout).Encode(reply); err != nil {
		return err
	}
	return current.readProofs()
}

// readProofs returns when the stub ends its input.
func (s *session) readProofs() error {
	defer close(s.proofs)
	for decoder := json.NewDecoder(s.call.Stdin); ; {
		var commits [][]byte
		if err := decoder.Decode(&commits); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		select {
		case s.proofs <- commits:
		default:
			return errors.New("the stub sent commits that the keeper did not ask for")
		}
	}
}

// findRoutes returns nil for each address that the sandbox must reach by itself.
func (s *session) findRoutes(ctx context.Context) ([]*route, error) {
	if s.service.Network.Network.IsNone() {
		return nil, nil
	}
	locals, err := s.service.localsFrom(s.open.Dir)
	if err != nil {
		return nil, err
	}
	f := &finder{session: s, locals: locals}
	routes := make([]*route, len(s.open.Addresses))
	for i, address := range s.open.Addresses {
		if address.Scheme == gitwire.SSH && s.service.HasOwnSSH {
			continue
		}
		r, found, err := f.find(ctx, address)
		if err != nil {
			return nil, err
		}
		if found && r.needsKeeper(ctx) {
			routes[i] = &route{session: s, remote: r, http: newHTTPRemote(s, r)}
		}
	}
	return routes, nil
}

// needsKeeper reports whether the user has a credential for the remote that the sandbox lacks.
func (r remote) needsKeeper(ctx context.Context) bool {
	return r.Scheme == gitwire.SSH || (!r.isExposed && r.hasHTTPCredential(ctx))
}

func (s *Service) routeOf(token string) (*route, bool) {
	r, ok := s.routes.Load(token)
	if !ok {
		return nil, false
	}
	return r.(*route), true
}

// warn prints an error where the command's other errors go.
func (s *session) warn(err error) { fmt.Fprintln(s.call.Stderr, "tmux-mcp:", err) }

// isFastForward has the stub send the commits that would prove it.
func (s *session) isFastForward(u gitwire.Update) bool {
	s.proving.Lock()
	defer s.proving.Unlock()
	return json.NewEncoder(s.call.Stdout).Encode(u) == nil && u.IsFastForward(<-s.proofs)
}
