package tracking

import (
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

// sweepDelay keeps a sweep out of the way of the call that set it off.
const sweepDelay = 100 * time.Millisecond

// Sweep soon releases what is held for panes that are gone. Without it, that
// waits until several more have been opened.
func (s *Server) Sweep() {
	if s.sweepDue.CompareAndSwap(false, true) {
		s.background(s.sweep)
	}
}

// sweep takes over the commands of processes that have ended, and deletes the
// spools of panes that are gone once their commands are accounted for.
func (s *Server) sweep() {
	select {
	case <-time.After(sweepDelay):
	case <-s.ctx.Done():
		return
	}
	s.sweepDue.Store(false)
	st, err := s.openSite(s.ctx)
	if err != nil {
		return
	}
	keys := s.knownKeys(st)
	busy := map[spoolKey]bool{}
	for key := range keys {
		busy[key] = s.resumeQueue(key)
	}
	lock, err := s.lock()
	if err != nil {
		return
	}
	panes, err := s.tmux.Panes(s.ctx)
	_ = lock.Close()
	if err != nil && !errors.Is(err, tmuxsvc.ErrNoServer) {
		return
	}
	for _, p := range panes {
		delete(keys, spoolKey(p.Tag))
	}
	var gone []spoolKey
	for key := range keys {
		if !busy[key] && !s.resumeQueue(key) && s.forget(key) {
			gone = append(gone, key)
			_ = os.Remove(s.queuePath(key))
			_ = os.Remove(s.tapPath(key))
		}
	}
	st.remove(s.ctx, gone)
}

// knownKeys finds the spools and the queues. A sandbox that was stopped leaves
// only the latter.
func (s *Server) knownKeys(st *site) map[spoolKey]struct{} {
	names := listNames(st.root, ".")
	queues, _ := os.ReadDir(s.dir)
	for _, entry := range queues {
		names = append(names, entry.Name())
	}
	keys := map[spoolKey]struct{}{}
	for _, name := range names {
		if key, ok := parseKey(name[:len(name)-len(filepath.Ext(name))]); ok {
			keys[key] = struct{}{}
		}
	}
	// Another process may have swept the files of a pane that this one still has open.
	s.mu.Lock()
	defer s.mu.Unlock()
	for key := range s.panes {
		keys[key] = struct{}{}
	}
	return keys
}

// resumeQueue follows the unfinished commands at the end of a pane's queue, and
// reports whether there are any.
func (s *Server) resumeQueue(key spoolKey) bool {
	last, _ := os.ReadFile(s.queuePath(key))
	for id := parseQueueEntry(last); id != ""; {
		j, rec, err := s.follow(s.ctx, id)
		if j != nil || err != nil && !errors.Is(err, ErrUnknown) {
			return true
		}
		if id = rec.After; !rec.Started.IsZero() {
			break
		}
	}
	return false
}

// forget drops a pane, unless somebody is still reading its spool.
func (s *Server) forget(key spoolKey) bool {
	p := s.cachedPane(string(key))
	if p == nil {
		return true
	}
	if p.holders() > 0 {
		return false
	}
	s.mu.Lock()
	delete(s.panes, key)
	s.mu.Unlock()
	p.fail(paneClosed)
	p.close()
	return true
}
