package tmuxsvc

import (
	"context"
	"fmt"
	"sync/atomic"
)

// errRestarted refuses a command that was meant for an earlier run of the server.
var errRestarted = fmt.Errorf("%w: the server has restarted, and its ids name other things now", ErrDisconnected)

// Pinned returns a view of s that keeps to the run of the server which first
// answers it. A restarted server gives the same ids to other panes, so the steps
// of one operation belong on such a view.
func (s *Server) Pinned() *Server { return &Server{s.link, new(pin)} }

// connectPinned refuses a connection to any run but the one that s keeps to.
func (s *Server) connectPinned(ctx context.Context) (*conn, error) {
	c, err := s.connect(ctx)
	if err == nil && !s.pin.allows(c) {
		return nil, errRestarted
	}
	return c, err
}

// pin holds the [conn.run] that a view keeps to. A nil pin keeps to none.
type pin struct{ run atomic.Pointer[string] }

func (p *pin) allows(c *conn) bool {
	if p == nil {
		return true
	}
	run := p.run.Load()
	return run == nil || *run == c.run
}

func (p *pin) set(c *conn) {
	if p != nil && p.run.Load() == nil {
		p.run.CompareAndSwap(nil, new(c.run))
	}
}
