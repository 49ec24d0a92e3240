package hold

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/fsnotify/fsnotify"

	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

// watch is shared by all who wait on a board, and lasts only while they do: a
// user may have few inotify instances.
type watch struct {
	notifier *fsnotify.Watcher
	waiters  map[chan struct{}]struct{}
}

// Await blocks until nobody holds the pane, or ctx ends.
func (b *Board) Await(ctx context.Context, pane tmuxsvc.Pane) error {
	changed, stop, err := b.Changes()
	if err != nil {
		return err
	}
	defer stop()
	for {
		holds, err := b.Read()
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
func (b *Board) Changes() (changed <-chan struct{}, stop func(), err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.watch == nil {
		if b.watch, err = b.startWatch(); err != nil {
			return nil, nil, fmt.Errorf("watch %s: %w", b.path, err)
		}
	}
	w, signal := b.watch, make(chan struct{}, 1)
	w.waiters[signal] = struct{}{}
	return signal, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		if delete(w.waiters, signal); len(w.waiters) == 0 {
			b.watch = nil
			go w.notifier.Close() // the kernel takes milliseconds over it
		}
	}, nil
}

func (b *Board) startWatch() (*watch, error) {
	dir := filepath.Dir(b.path)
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
	go b.relayEvents(w)
	return w, nil
}

func (b *Board) relayEvents(w *watch) {
	for {
		select {
		case event, open := <-w.notifier.Events:
			if !open {
				return
			} else if event.Name != b.path {
				continue
			}
		case <-w.notifier.Errors: // events were lost, and one may have been ours
		}
		b.mu.Lock()
		for signal := range w.waiters {
			select {
			case signal <- struct{}{}:
			default:
			}
		}
		b.mu.Unlock()
	}
}
