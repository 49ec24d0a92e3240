package tmuxsvc

import (
	"context"
	"fmt"
	"sync/atomic"
)

var errRestarted = fmt.Errorf("%w: the server has restarted, and its ids name other things now", ErrDisconnected)

// Pinned returns a Server that shares the connection of s, but fails once tmux has
// restarted after its first answer. A restarted server reuses pane ids, so the
// steps of one operation must go through one pinned Server.
func (s *Server) Pinned() *Server { return &Server{s.shared, new(pin)} }

// connectPinned is connect, but fails if s is pinned to another instance of tmux.
func (s *Server) connectPinned(ctx context.Context) (*conn, error) {
	c, err := s.connect(ctx)
	if err == nil && !s.pin.allows(c) {
		return nil, errRestarted
	}
	return c, err
}

// pin holds the [conn.instance] of a pinned Server. A nil pin allows any.
type pin struct{ instance atomic.Pointer[string] }

func (p *pin) allows(c *conn) bool {
	if p == nil {
		return true
	}
	instance := p.instance.Load()
	return instance == nil || *instance == c.instance
}

func (p *pin) set(c *conn) {
	if p != nil && p.instance.Load() == nil {
		p.instance.CompareAndSwap(nil, new(c.instance))
	}
}
