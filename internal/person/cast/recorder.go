// Package cast records panes as asciicast v2 files, with a marker where each
// command starts.
//
// A recording is a copy of the pane's spool, and so holds what was printed and
// never what was typed. One process at a time writes it, and keeps a checkpoint
// in the state directory from which the next resumes, so that neither a
// crash nor a second process loses or repeats anything. The spool keeps no
// times: what was printed while nobody recorded plays back at once.
package cast

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unicode"

	"github.com/gofrs/flock"
	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
	"github.com/tmux-mcp/tmux-mcp/tracking"
)

const (
	// takeoverDelay is how often a process checks whether a recording's writer has ended.
	takeoverDelay = 250 * time.Millisecond
	// flushTimeout bounds Close and Finish, which a busy pane could prolong for ever.
	flushTimeout = 3 * time.Second
	// checkpointTTL is how long a silent pane can still resume in the same file.
	checkpointTTL = 90 * 24 * time.Hour
)

// Options say where recordings go.
type Options struct {
	// Dir receives the recordings, and StateDir their checkpoints.
	Dir, StateDir string
	// Limit bounds the bytes in Dir, unless it is zero.
	Limit int64
	// Label returns the text of a command's marker.
	Label func(tracking.ID) string
}

// Recorder records the panes of one server. It is safe for concurrent use.
type Recorder struct {
	opts   Options
	name   string
	server *tracking.Server

	// When closing ends, workers stop waiting for output. When closed ends, they stop copying it.
	closing, closed          context.Context
	stopWaiting, stopCopying context.CancelFunc
	workers                  sync.WaitGroup

	mu    sync.Mutex
	panes map[paneKey]*recording
}

// recording is a pane that is being recorded.
type recording struct {
	size atomic.Pointer[size]
	done chan struct{}
}

// paneKey changes when a pane is respawned, which starts a new spool.
type paneKey struct {
	id  tmuxsvc.PaneID
	pid int
}

// Prepare makes the directories, and removes expired checkpoints.
func Prepare(opts Options) error {
	err := errors.Join(os.MkdirAll(opts.Dir, 0o755), os.MkdirAll(opts.checkpointDir(), 0o700))
	if err == nil {
		err = unix.Access(opts.Dir, unix.W_OK)
	}
	if err != nil {
		return fmt.Errorf("cannot record to %s (TMUX_MCP_RECORD): %w", opts.Dir, err)
	}
	entries, err := os.ReadDir(opts.checkpointDir())
	for _, entry := range entries {
		info, err := entry.Info()
		if err == nil && time.Since(info.ModTime()) > checkpointTTL {
			_ = os.Remove(filepath.Join(opts.checkpointDir(), entry.Name())) // another process may have removed it
		}
	}
	return err
}

func (o Options) checkpointDir() string { return filepath.Join(o.StateDir, "recordings") }

// New returns a Recorder for the server of this name. [Prepare] comes first.
func New(opts Options, name string, server *tracking.Server) *Recorder {
	r := &Recorder{opts: opts, name: name, server: server, panes: map[paneKey]*recording{}}
	r.closed, r.stopCopying = context.WithCancel(context.Background())
	r.closing, r.stopWaiting = context.WithCancel(r.closed)
	return r
}

// Record starts recording a pane from its first byte, and updates its size. For a
// pane that is being recorded, it costs a map lookup.
func (r *Recorder) Record(ctx context.Context, pane tmuxsvc.Pane) error {
	key, now := paneKey{pane.ID, pane.PID}, size{pane.Width, pane.Height}
	r.mu.Lock()
	defer r.mu.Unlock()
	if known := r.panes[key]; known != nil {
		known.size.Store(&now)
		return nil
	}
	if r.closing.Err() != nil || pane.Dead {
		return nil
	}
	source, err := r.server.Follow(ctx, pane)
	if err != nil {
		return err
	}
	rec := &recording{done: make(chan struct{})}
	rec.size.Store(&now)
	r.panes[key] = rec
	r.workers.Go(func() {
		defer close(rec.done)
		defer source.Close()
		if err := r.record(pane, source, &rec.size); err != nil {
			slog.Warn("recording stopped; the next call on the pane resumes it", "pane", pane.ID, "error", err)
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.panes, key)
	})
	return nil
}

// Finish waits briefly for the recordings of the panes not in remaining to complete.
func (r *Recorder) Finish(ctx context.Context, remaining []tmuxsvc.Pane) {
	r.mu.Lock()
	ending := maps.Clone(r.panes)
	r.mu.Unlock()
	// A pane that a person respawned has a new process, and its recording goes on.
	alive := make(map[tmuxsvc.PaneID]bool, len(remaining))
	for _, pane := range remaining {
		alive[pane.ID] = true
	}
	maps.DeleteFunc(ending, func(key paneKey, _ *recording) bool { return alive[key.id] })
	ctx, cancel := context.WithTimeout(ctx, flushTimeout)
	defer cancel()
	for _, rec := range ending {
		select {
		case <-rec.done:
		case <-ctx.Done():
		}
	}
}

// Close records what has been printed so far, and stops. Call it before closing
// the server.
func (r *Recorder) Close() {
	r.mu.Lock()
	r.stopWaiting()
	r.mu.Unlock()
	defer time.AfterFunc(flushTimeout, r.stopCopying).Stop()
	r.workers.Wait()
	r.stopCopying()
}

// checkpointPath is the same in every process that records a spool to one directory.
func (r *Recorder) checkpointPath(source *tracking.Follower) string {
	source.Rewind(tracking.Position{})
	origin, _ := source.Position().MarshalText() // it cannot fail
	sum := sha256.Sum256(fmt.Appendf(nil, "%s\x00%s\x00%s", r.opts.Dir, r.name, origin))
	return filepath.Join(r.opts.checkpointDir(), fmt.Sprintf("%x.json", sum[:10]))
}

func (r *Recorder) record(pane tmuxsvc.Pane, source *tracking.Follower, latest *atomic.Pointer[size]) error {
	path := r.checkpointPath(source)
	lock := flock.New(path)
	defer lock.Close()
	locked, err := lock.TryLockContext(r.closing, takeoverDelay)
	if !locked && r.closing.Err() != nil {
		locked, err = lock.TryLock()
	}
	if !locked {
		return err
	}
	w, err := openWriter(r.opts, path, fmt.Sprintf("%s %s %s", r.name, pane.SessionName, pane.ID), *latest.Load())
	if err != nil {
		return err
	}
	defer w.close()
	if w.saved.Position != nil {
		source.Rewind(*w.saved.Position)
	}
	return r.copy(w, source, latest)
}

// copy commits only between the source's batches, where it has a position.
func (r *Recorder) copy(w *writer, source *tracking.Follower, latest *atomic.Pointer[size]) error {
	noWait, cancel := context.WithCancel(r.closing)
	cancel()
	for r.closed.Err() == nil {
		before := source.Position()
		event, err := source.Next(noWait)
		if err != nil || source.Position() != before {
			if err := w.commit(before); err != nil {
				return err
			}
		}
		if errors.Is(err, context.Canceled) {
			event, err = source.Next(r.closing)
		}
		switch {
		case errors.Is(err, io.EOF), errors.Is(err, context.Canceled), errors.Is(err, tracking.ErrClosed):
			return nil
		case err != nil:
			return err
		}
		w.resize(*latest.Load())
		if event.Started != "" {
			w.mark(r.opts.Label(event.Started))
		}
		w.print(event.Data)
	}
	return nil
}

// fileName reduces a title to characters that are safe in any file system and CI artifact store.
func fileName(title string) string {
	const limit = 120
	name := strings.Join(strings.FieldsFunc(title, func(r rune) bool {
		alphanumeric := unicode.IsLetter(r) || unicode.IsDigit(r)
		return r > unicode.MaxASCII || !alphanumeric
	}), "-")
	return name[max(0, len(name)-limit):]
}
