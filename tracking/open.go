package tracking

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/term/termtext"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
	"github.com/tmux-mcp/tmux-mcp/tracking/internal/spool"
)

var errPaneClosed = errors.New("the pane was closed")

// drainTimeout is how long a spool's writer is given to store what it was sent. It
// allows for a very busy machine, and runs out only if the writer cannot say that it
// is done: it was killed, or remain-on-exit keeps its pipe open.
const drainTimeout = 3 * time.Second

// open returns a pane's reader, and ensures that its output is being recorded. info is the
// pane's current state, from tmux.
func (s *Server) open(ctx context.Context, info tmuxsvc.Pane) (*pane, snapshot, error) {
	if p := s.cachedPane(info.Tag); p != nil && p.id == info.ID && !info.Dead && !p.respawned(info) {
		if v := p.snapshot(""); !v.ended() && p.dir.Recording(info, p.key) == nil {
			p.setInfo(info)
			return p, v, nil
		}
	}
	// Another process may be doing the same, and tmux lets only one succeed.
	for {
		p, err := s.record(ctx, info.ID)
		if err == nil {
			return p, p.snapshot(""), nil
		} else if !errors.Is(err, tmuxsvc.ErrChanged) {
			return nil, snapshot{}, err
		}
	}
}

// record starts or resumes the recording of a pane.
func (s *Server) record(ctx context.Context, id tmuxsvc.PaneID) (*pane, error) {
	dir, err := s.spoolDir(ctx)
	if err != nil {
		return nil, err
	}
	info, err := s.tmux.Resolve(ctx, id.Target())
	if err != nil {
		return nil, err
	} else if info.Dead {
		return nil, fmt.Errorf("the program in pane %s has exited: respawn the pane, or use another", id)
	}
	key, tagged := spool.ParseKey(info.Tag)
	old := s.cachedPane(info.Tag)
	respawned, resume := old != nil && old.respawned(info), false
	switch {
	case !tagged:
		key, err = s.recordNew(ctx, dir, info)
	case respawned && dir.OwnsPipe(info, key):
		key = spool.NewKey(false)
		err = dir.ReplacePipe(ctx, info, key, "")
	case respawned, errors.Is(dir.Recording(info, key), spool.ErrSuspended):
		// A suspended process will write to its spool again, so that cannot be resumed.
		key = spool.NewKey(false)
		err = dir.Record(ctx, info, key, 0)
	default:
		resume = true
	}
	if err != nil {
		return nil, err
	}
	p, err := s.pane(ctx, key, id)
	if err != nil {
		return nil, err
	}
	p.setInfo(info)
	if resume {
		err = p.resume(ctx, info)
	}
	return p, err
}

// recordNew records a pane that has no tag: a person's, or one that a process which
// has since been killed or suspended was launching.
func (s *Server) recordNew(ctx context.Context, dir *spool.Dir, info tmuxsvc.Pane) (spool.Key, error) {
	startCommand, err := s.tmux.Expand(ctx, info.ID, "#{pane_start_command}")
	if err != nil {
		return "", err
	}
	_, rest, _ := strings.Cut(startCommand, s.launchWord(""))
	if key, launching := spool.ParseKey(termtext.Head(rest, spool.KeyLength)); launching {
		return key, dir.ReplacePipe(ctx, info, key, openGate)
	}
	key := spool.NewKey(false)
	return key, dir.Record(ctx, info, key, 0)
}

// respawned reports whether the pane has a new program. Only launch.sh says so in a marker.
func (p *pane) respawned(info tmuxsvc.Pane) bool {
	pid := p.lastInfo().PID
	return pid != 0 && pid != info.PID && !p.key.Launched()
}

// resume records the pane again if its spool's writer has ended.
func (p *pane) resume(ctx context.Context, info tmuxsvc.Pane) error {
	if err := p.spool.CatchUp(ctx); err != nil {
		return err
	}
	p.spool.SetErr(nil)
	if !p.dir.WriteFailed(p.key) {
		if v := p.snapshot(""); !v.Closed && p.dir.Recording(info, p.key) == nil {
			return nil
		}
		p.await(ctx, drainTimeout, (*snapshot).ended)
	}
	p.snapshot("")
	p.mu.Lock()
	end := p.scanned + int64(len(p.partial))
	p.mu.Unlock()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err := p.dir.Record(ctx, info, p.key, end); err != nil || end == 0 {
		return err
	}
	const startTimeout = 5 * time.Second
	_, started := p.await(ctx, startTimeout, func(v *snapshot) bool { return v.GapAt == end || p.dir.WriteFailed(p.key) })
	switch {
	case p.dir.WriteFailed(p.key):
		p.spool.SetErr(spool.ErrDiskFull)
	case !started && ctx.Err() == nil:
		p.spool.SetErr(fmt.Errorf("the output of pane %s cannot be recorded: its spool's writer did not start", p.id))
	}
	return cmp.Or(p.spool.Err(), context.Cause(ctx))
}

// check queries tmux, and returns an error if the pane can produce no more output. An
// unreachable server is not such an error, since it may come back.
func (p *pane) check(ctx context.Context) error {
	info, err := p.server.tmux.Resolve(ctx, p.id.Target())
	switch {
	case errors.Is(err, tmuxsvc.ErrNoServer):
		return errors.New("the tmux server ended")
	case errors.Is(err, tmuxsvc.ErrNotFound):
		return errPaneClosed
	case err != nil:
		return nil
	}
	recording := p.dir.Recording(info, p.key)
	switch {
	case errors.Is(recording, spool.ErrSuspended):
		return recording
	case info.Tag != string(p.key) || p.respawned(info):
		return errors.New("the pane was closed or respawned")
	case info.Dead:
		return errors.New("the program in the pane exited")
	case p.dir.WriteFailed(p.key):
		return spool.ErrDiskFull
	case recording == nil:
		p.setInfo(info)
	}
	return recording
}

// verify checks the pane. If it has ended in a way that leaves no marker, its spool
// gets the error, but only later: the last of its output may still be on the way.
func (p *pane) verify(ctx context.Context) {
	if p.confirming.Load() || p.check(ctx) == nil || p.confirming.Swap(true) {
		return
	}
	p.server.background(func() {
		defer p.confirming.Store(false)
		ctx := p.server.ctx
		if p.spool.CatchUp(ctx) != nil {
			return
		}
		if _, ended := p.await(ctx, drainTimeout, (*snapshot).ended); ended {
			return
		}
		if err := p.check(ctx); err != nil {
			p.spool.SetErr(err)
		}
	})
}

// whyEnded explains a spool that has ended.
func (p *pane) whyEnded(ctx context.Context, v *snapshot) error {
	return cmp.Or(p.startError(v), p.check(ctx), v.err, spool.ErrPipeClosed)
}

// startError reports a shell that ended as it started, with the last that it printed.
func (p *pane) startError(v *snapshot) error {
	if v.Failed.Status == nil {
		return nil
	}
	var text strings.Builder
	cleaner := termtext.NewCleaner(&text, 0, 0)
	_, _ = p.spool.Read(max(0, v.Failed.Start-1000), v.Failed.Start, func(data []byte, _ int64) { _, _ = cleaner.Write(data) })
	_ = cleaner.Flush() // a strings.Builder cannot fail
	return fmt.Errorf("the shell %.200q exited with code %d as it started, and printed %q: check TMUX_MCP_SHELL and the shell's rc files",
		v.Failed.Text, *v.Failed.Status, strings.TrimSpace(text.String()))
}
