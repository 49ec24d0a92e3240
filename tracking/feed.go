package tracking

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/shellquote"
	"github.com/tmux-mcp/tmux-mcp/spawn"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

// Why nothing more will come from a pane.
const (
	paneClosed = "the pane was closed"
	pipeClosed = "the pane's pipe-pane was closed or replaced, so its output is no longer recorded; the command may still be running"
	diskFull   = "the pane's output could not be written: no space left on the device"
)

// drainLimit is how long a spool's writer is given to store what it was sent. It
// allows for a very busy machine, and is waited out only if the writer cannot say
// that it is done: it was killed, or remain-on-exit keeps its pipe open.
const drainLimit = 3 * time.Second

// open returns the follower of a pane's spool, and sees to it that the spool is
// being fed. info is what tmux just said of the pane.
func (s *Server) open(ctx context.Context, info tmuxsvc.Pane) (*pane, view, error) {
	if p := s.cachedPane(info.Tag); p != nil && p.id == info.ID && !info.Dead && !p.respawned(info) {
		if v := p.look(""); !v.ended() && (info.Piped || p.tapped()) {
			p.remember(info)
			return p, v, nil
		}
	}
	lock, err := s.lock()
	if err != nil {
		return nil, view{}, err
	}
	defer lock.Close()
	// Another process may have been at work on it.
	if info, err = s.tmux.Resolve(ctx, info.ID.Target()); err != nil {
		return nil, view{}, err
	}
	if info.Dead {
		return nil, view{}, fmt.Errorf("the program in pane %s has exited: respawn the pane, or use another", info.ID)
	}
	key, tagged := parseKey(info.Tag)
	if old := s.cachedPane(info.Tag); old != nil && old.respawned(info) {
		tagged, info.Piped = false, info.Piped && old.tapped()
	}
	if !tagged {
		key = newKey(false)
	}
	p, err := s.pane(ctx, key, info.ID)
	if err != nil {
		return nil, view{}, err
	}
	p.remember(info)
	if tagged {
		err = p.resume(ctx, info)
	} else {
		err = p.feed(ctx, info, 0)
	}
	if err != nil {
		return nil, view{}, err
	}
	return p, p.look(""), nil
}

// respawned reports whether the pane has a new program, which the markers say
// only where launch.sh starts it.
func (p *pane) respawned(info tmuxsvc.Pane) bool {
	pid := p.known().PID
	return pid != 0 && pid != info.PID && !p.key.launched()
}

// resume feeds a spool again if its writer has ended.
func (p *pane) resume(ctx context.Context, info tmuxsvc.Pane) error {
	if p.mirror != nil {
		if err := p.mirror.catchUp(ctx); err != nil {
			return err
		}
	}
	p.fail("")
	v := p.look("")
	switch {
	case p.spool.failed():
		_ = p.spool.root.Remove(p.spool.failedName())
		info.Piped = false // ours, though tmux has yet to notice that it is dead
	case !v.closed && (info.Piped || p.tapped()):
		return nil
	default:
		v, _ = p.await(ctx, "", drainLimit, (*view).ended)
	}
	p.mu.Lock()
	end := p.scanned + int64(len(p.partial))
	p.mu.Unlock()
	if err := p.feed(ctx, info, end); err != nil || end == 0 {
		return err
	}
	const startLimit = 5 * time.Second
	if _, ok := p.await(ctx, "", startLimit, func(v *view) bool { return v.brokenAt == end || p.spool.failed() }); ok && !p.spool.failed() {
		return nil
	}
	reason := fmt.Sprintf("the output of pane %s cannot be recorded: its spool's writer did not start", p.id)
	if p.spool.failed() {
		reason = diskFull
	}
	p.fail(reason)
	return errors.New(reason)
}

// feed starts spool.sh on the pane's output, from offset on.
func (p *pane) feed(ctx context.Context, info tmuxsvc.Pane, offset int64) error {
	if err := p.site.install(); err != nil {
		return err
	}
	writer := []string{
		"/bin/sh", p.site.scriptPath("spool.sh"), p.site.base(p.key),
		strconv.FormatInt(offset, 10), strconv.Itoa(segmentBytes), strconv.FormatInt(p.server.ringSegments(), 10),
	}
	if info.Piped || p.site.apart {
		return p.startTap(ctx, info, writer)
	}
	return p.server.tmux.Pipe(ctx, p.id, string(p.key), "exec "+shellquote.Line(writer...))
}

// tap feeds a spool from this process, for a pane whose pipe we cannot have.
type tap struct{ stop func() }

func (s *Server) tapPath(key spoolKey) string { return filepath.Join(s.dir, string(key)+".tap") }

func (p *pane) startTap(ctx context.Context, info tmuxsvc.Pane, writer []string) error {
	lock, err := openLocked(p.server.tapPath(p.key), os.O_RDONLY|os.O_CREATE)
	if err != nil {
		return err
	}
	proc, err := spawn.Open(ctx, p.site.starter, spawn.Command{Argv: writer})
	if err != nil {
		return errors.Join(err, lock.Close())
	}
	finish := func() {
		_ = proc.Stdin.Close()
		_ = proc.Wait()
		p.mu.Lock()
		p.tap = nil
		p.mu.Unlock()
		_ = lock.Close()
	}
	stop, done, err := p.server.tmux.Tap(ctx, info, proc.Stdin)
	if err != nil {
		finish()
		return err
	}
	finished := make(chan struct{})
	p.mu.Lock()
	p.tap = &tap{func() { stop(); <-finished }}
	p.mu.Unlock()
	go func() {
		defer close(finished)
		<-done
		finish()
	}()
	return p.server.tmux.Tag(ctx, p.id, string(p.key))
}

// tapped reports whether this process, or another, taps the pane.
func (p *pane) tapped() bool {
	if p.tappedHere() {
		return true
	}
	file, err := openFile(p.server.tapPath(p.key), os.O_RDONLY)
	if err != nil {
		return false
	}
	defer file.Close()
	return !tryLock(file)
}

func (p *pane) tappedHere() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.tap != nil
}

// check asks tmux about the pane, and returns why nothing more will come from
// it, if so. A host that cannot be reached is no reason: it may come back.
func (p *pane) check(ctx context.Context) string {
	info, err := p.server.tmux.Resolve(ctx, p.id.Target())
	switch {
	case errors.Is(err, tmuxsvc.ErrNoServer):
		return "the tmux server ended"
	case errors.Is(err, tmuxsvc.ErrNotFound):
		return paneClosed
	case err != nil:
		return ""
	case info.Tag != string(p.key) || p.respawned(info):
		return "the pane was closed or respawned"
	case info.Dead:
		return "the program in the pane exited"
	case p.spool.failed():
		return diskFull
	case !info.Piped && !p.tapped():
		return pipeClosed
	}
	p.remember(info)
	return ""
}

// verify fails the pane if it has ended in a way that left no marker.
func (p *pane) verify(ctx context.Context) {
	reason := p.check(ctx)
	if reason == "" || p.mirror != nil && p.mirror.catchUp(ctx) != nil {
		return
	}
	// The last of its output may still be on the way.
	if _, ended := p.await(ctx, "", drainLimit, (*view).ended); !ended && ctx.Err() == nil {
		if reason = p.check(ctx); reason != "" {
			p.fail(reason)
		}
	}
}

// whyEnded explains a spool that has ended.
func (p *pane) whyEnded(ctx context.Context, v *view) string {
	if reason := p.check(ctx); reason != "" {
		return reason
	}
	if v.failure != "" {
		return v.failure
	}
	return pipeClosed
}
