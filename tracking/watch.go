package tracking

import (
	"errors"
	"path/filepath"
	"sync"

	"github.com/fsnotify/fsnotify"
)

// watcher tells panes that their spools grew. One serves them all, because a
// user may have only 128.
type watcher struct {
	mu     sync.Mutex
	notify *fsnotify.Watcher
	wakers map[string]func()
	closed bool
}

// add calls wake whenever a file in dir changes.
func (w *watcher) add(dir string, wake func()) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		return errors.New("the tracker is closed")
	}
	if w.notify == nil {
		notify, err := fsnotify.NewBufferedWatcher(16)
		if err != nil {
			return err
		}
		w.notify, w.wakers = notify, map[string]func(){}
		go w.dispatch()
	}
	w.wakers[dir] = wake
	return w.notify.Add(dir)
}

func (w *watcher) remove(dir string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if _, ok := w.wakers[dir]; ok {
		delete(w.wakers, dir)
		_ = w.notify.Remove(dir)
	}
}

func (w *watcher) dispatch() {
	for {
		var wakers []func()
		select {
		case event, ok := <-w.notify.Events:
			if !ok {
				return
			}
			w.mu.Lock()
			wakers = append(wakers, w.wakers[filepath.Dir(event.Name)])
			w.mu.Unlock()
		case <-w.notify.Errors:
			// Events were lost, and any spool may have grown.
			w.mu.Lock()
			for _, wake := range w.wakers {
				wakers = append(wakers, wake)
			}
			w.mu.Unlock()
		}
		for _, wake := range wakers {
			if wake != nil {
				wake()
			}
		}
	}
}

func (w *watcher) close() {
	w.mu.Lock()
	notify := w.notify
	w.closed = true
	w.mu.Unlock()
	if notify != nil {
		// Closing waits for the kernel's grace period, which nobody needs to see.
		go notify.Close()
	}
}
