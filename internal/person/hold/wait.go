package hold

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/fsnotify/fsnotify"

	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

// watch is shared by a store's waiters, and closed with the last: Linux allows
// 128 inotify instances per user.
type watch struct {
	notifier *fsnotify.Watcher
	waiters  map[chan struct{}]struct{}
}

// Await blocks until nobody holds the pane, or ctx ends.
func (s *Store) Await(ctx context.Context, pane tmuxsvc.Pane) error {
	changed, stop, err := s.Changes()
	if err != nil {
		return err
	}
	defer stop()
	for {
		holds, err := s.Read()
		if _, held := holds.On(pane); !held {
			return err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// Changes signals whenever any process may have changed the holds, until stop
// is called.
func (s *Store) Changes() (changed <-chan struct{}, stop func(), err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.watch == nil {
		if s.watch, err = s.startWatch(); err != nil {
			return nil, nil, fmt.Errorf("watch %s: %w", s.path, err)
		}
	}
	w, signal := s.watch, make(chan struct{}, 1)
	w.waiters[signal] = struct{}{}
	return signal, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(w.waiters, signal)
		if len(w.waiters) == 0 {
			s.watch = nil
			go w.notifier.Close() // closing takes milliseconds
		}
	}, nil
}

func (s *Store) startWatch() (*watch, error) {
	dir := filepath.Dir(s.path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	notifier, err := fsnotify.NewWatcher()
	if err != nil {
		return nil, err
	}
	if err := notifier.Add(dir); err != nil {
		_ = notifier.Close()
		return nil, err
	}
	w := &watch{notifier, map[chan struct{}]struct{}{}}
	go s.relayEvents(w)
	return w, nil
}

func (s *Store) relayEvents(w *watch) {
	for {
		select {
		case event, open := <-w.notifier.Events:
			if !open {
				return
			} else if event.Name != s.path {
				continue
			}
		case <-w.notifier.Errors: // events were lost, and one may have been ours
		}
		s.mu.Lock()
		for signal := range w.waiters {
			select {
			case signal <- struct{}{}:
			default:
			}
		}
		s.mu.Unlock()
	}
}
