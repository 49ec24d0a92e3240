package tracking

import (
	"errors"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
	"github.com/tmux-mcp/tmux-mcp/tracking/internal/spool"
)

// sweepDelay keeps a sweep from slowing the call that set it off.
const sweepDelay = 100 * time.Millisecond

// Sweep schedules the release of closed panes' resources. Otherwise that happens only after
// several more panes have been opened.
func (s *Server) Sweep() {
	if !s.sweepQueued.Swap(true) {
		s.background(s.sweep)
	}
}

// sweep takes over the commands of processes that have ended, and deletes the files
// of panes that are gone once their commands have finished.
func (s *Server) sweep() {
	select {
	case <-time.After(sweepDelay):
	case <-s.ctx.Done():
		return
	}
	s.sweepQueued.Store(false)
	dir, err := s.spoolDir(s.ctx)
	if err != nil {
		return
	}
	// A pane is tagged before it has files, so list those first. Another process may
	// have deleted the files of a pane that this one still has open.
	s.mu.Lock()
	keys := slices.Collect(maps.Keys(s.panes))
	s.mu.Unlock()
	keys = slices.Compact(slices.Sorted(slices.Values(append(keys, dir.Keys()...))))
	keys = slices.DeleteFunc(keys, s.followQueue)
	panes, err := s.tmux.Panes(s.ctx)
	if err != nil && !errors.Is(err, tmuxsvc.ErrNoServer) {
		return
	}
	live := map[spool.Key]bool{}
	for _, p := range panes {
		live[spool.Key(p.Tag)] = true
	}
	keys = slices.DeleteFunc(keys, func(key spool.Key) bool { return live[key] || s.followQueue(key) || !s.forget(dir, key) })
	for _, key := range keys {
		_ = os.Remove(string(s.queue(key)))
	}
	dir.Remove(s.ctx, keys)
}

// followQueue follows the unfinished commands at the end of a pane's queue, and
// reports whether there are any.
func (s *Server) followQueue(key spool.Key) bool {
	var id ID
	for id = range s.queue(key).NewestFirst() {
		break
	}
	for id != "" {
		j, rec, err := s.follow(s.ctx, id)
		switch {
		case errors.Is(err, ErrUnknown):
			return false
		case j != nil, err != nil:
			return true
		case !rec.Started.IsZero():
			return false
		}
		id = s.previous(rec)
	}
	return false
}

// forget drops a pane, unless somebody is still reading or writing its spool.
func (s *Server) forget(dir *spool.Dir, key spool.Key) bool {
	p := s.cachedPane(string(key))
	if p == nil {
		return !dir.InUse(key)
	} else if p.readers.Load() > 0 {
		return false
	}
	s.mu.Lock()
	delete(s.panes, key)
	s.mu.Unlock()
	p.spool.SetErr(errPaneClosed)
	p.spool.Close()
	return true
}
