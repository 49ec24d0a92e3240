// Package notify wakes goroutines: on a signal, or when a file changes.
package notify

import (
	"errors"
	"path/filepath"
	"sync"

	"github.com/fsnotify/fsnotify"
)

// Signal wakes any number of goroutines, any number of times. The zero value is ready.
type Signal struct {
	mu   sync.Mutex
	next chan struct{}
}

// Next returns a channel that the next [Signal.Broadcast] closes. Get it before
// looking at what may change, or a change in between is missed.
func (s *Signal) Next() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next == nil {
		s.next = make(chan struct{})
	}
	return s.next
}

// Broadcast wakes all who wait.
func (s *Signal) Broadcast() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next != nil {
		close(s.next)
		s.next = nil
	}
}

// Watcher reports changes to files. Share one: Linux allows 128 inotify instances
// per user. The zero value is ready.
type Watcher struct {
	mu        sync.Mutex
	inotify   *fsnotify.Watcher
	closed    bool
	callbacks sync.Map // by path, a func()
}

// Add calls changed whenever the file at path, or a file in that directory, is written.
func (w *Watcher) Add(path string, changed func()) (err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		return errors.New("the file watcher is closed")
	}
	if w.inotify == nil {
		w.inotify, err = fsnotify.NewBufferedWatcher(16)
		if err != nil {
			return err
		}
		go w.dispatch()
	}
	w.callbacks.Store(path, changed)
	return w.inotify.Add(path)
}

// Remove undoes [Watcher.Add], if that was called.
func (w *Watcher) Remove(path string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if _, ok := w.callbacks.LoadAndDelete(path); ok {
		_ = w.inotify.Remove(path)
	}
}

func (w *Watcher) dispatch() {
	call := func(callback any, ok bool) {
		if changed, _ := callback.(func()); ok {
			changed()
		}
	}
	for {
		select {
		case event, ok := <-w.inotify.Events:
			if !ok {
				return
			}
			if event.Op != fsnotify.Chmod {
				call(w.callbacks.Load(event.Name))
				call(w.callbacks.Load(filepath.Dir(event.Name)))
			}
		case <-w.inotify.Errors:
			// Events were lost, so anything may have changed.
			for _, callback := range w.callbacks.Range {
				call(callback, true)
			}
		}
	}
}

// Close stops all watching.
func (w *Watcher) Close() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.closed = true
	if w.inotify != nil {
		go w.inotify.Close() // it waits for a grace period in the kernel
	}
}
