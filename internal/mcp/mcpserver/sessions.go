package mcpserver

import (
	"crypto/rand"
	"errors"
	"sync"
	"time"
)

// A sessionTable holds the HTTP sessions, up to a limit. Clients often leave
// without ending their session, so a full table evicts the longest idle one.
// It is also mcp-go's SessionIdManager, whose own never frees an ended id.
type sessionTable struct {
	limit int
	// minIdle is how long a session that has called a tool is safe from eviction.
	minIdle time.Duration

	mu       sync.Mutex
	byID     map[string]*session
	reserved int // slots for requests that may start a session
}

type session struct {
	client     *client
	active     int // requests in progress, an open event stream included
	idleSince  time.Time
	calledTool bool
}

func (t *sessionTable) Generate() string { return rand.Text() }

func (t *sessionTable) Validate(id string) (terminated bool, _ error) {
	if t.client(id) == nil {
		return false, errors.New("unknown session")
	}
	return false, nil
}

// Terminate does nothing: mcp-go's unregister hook calls remove.
func (t *sessionTable) Terminate(string) (notAllowed bool, _ error) { return false, nil }

// client returns the client of a session, or nil.
func (t *sessionTable) client(id string) *client {
	t.mu.Lock()
	defer t.mu.Unlock()
	if s := t.byID[id]; s != nil {
		return s.client
	}
	return nil
}

func (t *sessionTable) add(id string, c *client) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.byID[id] = &session{client: c, idleSince: time.Now()}
}

func (t *sessionTable) remove(id string) {
	t.mu.Lock()
	s := t.byID[id]
	delete(t.byID, id)
	t.mu.Unlock()
	if s != nil {
		s.client.leave()
	}
}

// use marks a session as active until done is called.
func (t *sessionTable) use(id string) (done func(calledTool bool)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	s := t.byID[id]
	if s == nil {
		return func(bool) {}
	}
	s.active++
	return func(calledTool bool) {
		t.mu.Lock()
		defer t.mu.Unlock()
		s.active--
		s.idleSince, s.calledTool = time.Now(), s.calledTool || calledTool
	}
}

func (t *sessionTable) isEvictable(s *session) bool {
	protected := s.calledTool && time.Since(s.idleSince) < t.minIdle
	return s.active == 0 && !protected
}

// reserve takes a slot that is free or can be freed. The caller must release it.
func (t *sessionTable) reserve() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	taken := t.reserved
	for _, s := range t.byID {
		if !t.isEvictable(s) {
			taken++
		}
	}
	if taken >= t.limit {
		return false
	}
	t.reserved++
	return true
}

func (t *sessionTable) release() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.reserved--
}

// evict removes the longest idle session other than keep, if the table is over
// its limit. The caller must end the session that it returns.
func (t *sessionTable) evict(keep string) (id string, evicted *session) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.byID) <= t.limit {
		return "", nil
	}
	for candidate, s := range t.byID {
		older := evicted == nil || s.idleSince.Before(evicted.idleSince)
		if older && candidate != keep && t.isEvictable(s) {
			id, evicted = candidate, s
		}
	}
	delete(t.byID, id)
	return id, evicted
}
