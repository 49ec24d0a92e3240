package spool

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/shellquote"
	"github.com/tmux-mcp/tmux-mcp/spawn"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
	"github.com/tmux-mcp/tmux-mcp/tracking/internal/lease"
	"github.com/tmux-mcp/tmux-mcp/tracking/internal/shell"
)

// Why a pane's output is not being recorded. Users see these as a lost command's reason.
var (
	ErrPipeClosed = errors.New("the pane's pipe-pane was closed or replaced, so its output is no longer recorded; the command may still be running")
	ErrDiskFull   = errors.New("the pane's output could not be written: no space left on the device")
	ErrSuspended  = errors.New("the tmux-mcp process that recorded the pane's output is suspended; the command may still be running")
)

func (d *Dir) ringSegments() int64 { return d.cfg.RingBytes/SegmentBytes + 2 }

// serverSegments is how many full segments all the spools keep together.
func (d *Dir) serverSegments() string { return strconv.FormatInt(2*d.ringSegments(), 10) }

func (d *Dir) writerArgv(key Key, offset int64) ([]string, error) {
	scripts, err := d.Scripts()
	return []string{
		"/bin/sh", path.Join(scripts, "spool.sh"), d.Base(key), strconv.FormatInt(offset, 10),
		strconv.Itoa(SegmentBytes), strconv.FormatInt(d.ringSegments(), 10), d.serverSegments(),
	}, err
}

// Record tags a pane with key, and records its output in that spool from offset on.
// It leaves a person's pipe open. If another process has changed the pane since it
// was as given, the error is [tmuxsvc.ErrChanged].
func (d *Dir) Record(ctx context.Context, pane tmuxsvc.Pane, key Key, offset int64) error {
	// If the writer failed, the pipe is ours, and tmux has yet to notice that it is broken.
	piped := pane.Piped && d.root.Remove(failureName(key)) != nil
	writer, err := d.writerArgv(key, offset)
	if err != nil {
		return err
	}
	_ = d.root.Remove(failureName(key))
	if piped || d.unreachable {
		return d.tap(ctx, pane, key, writer)
	}
	return d.cfg.Tmux.Pipe(ctx, pane, string(key), "exec "+shellquote.Line(writer...), "")
}

// ReplacePipe is Record for a new spool, in place of whatever pipe the pane has. In
// the same step it gives the pane input, if there is any.
func (d *Dir) ReplacePipe(ctx context.Context, pane tmuxsvc.Pane, key Key, input string) error {
	writer, err := d.writerArgv(key, 0)
	if err != nil {
		return err
	}
	return d.cfg.Tmux.Pipe(ctx, pane, string(key), "exec "+shellquote.Line(writer...), input)
}

// Recording returns why the output of a pane tagged with key is not being recorded, or
// nil. A pipe that has replaced ours shows only in the spool, as a closing marker.
func (d *Dir) Recording(pane tmuxsvc.Pane, key Key) error {
	switch tap := lease.Check(d.tapPath(key)); {
	case tap == lease.Expired && d.Durable(key):
		return ErrSuspended
	case tap == lease.Free && !pane.Piped:
		return ErrPipeClosed
	}
	return nil
}

// Durable reports whether a pane's recording would outlive this process.
func (d *Dir) Durable(key Key) bool {
	_, ours := d.taps.Load(key)
	return !ours
}

// InUse reports whether any process taps the pane with this key, or is about to. A tap
// begins before the pane is tagged.
func (d *Dir) InUse(key Key) bool { return lease.Check(d.tapPath(key)) != lease.Free }

// OwnsPipe reports whether the pipe of a pane tagged with key is ours, and not a person's.
func (d *Dir) OwnsPipe(pane tmuxsvc.Pane, key Key) bool { return pane.Piped && !d.InUse(key) }

// WriteFailed reports whether the spool's writer has given up because the disk is full.
func (d *Dir) WriteFailed(key Key) bool {
	_, err := d.root.Lstat(failureName(key))
	return err == nil
}

func failureName(key Key) string { return path.Join(string(key), "failed") }

func (d *Dir) tapPath(key Key) string { return filepath.Join(d.cfg.Private, string(key)+".tap") }

// tap feeds the writer from this process, until the pane ends or the Dir is closed.
func (d *Dir) tap(ctx context.Context, pane tmuxsvc.Pane, key Key, writer []string) error {
	if err := os.WriteFile(d.tapPath(key), nil, 0o600); err != nil {
		return err
	}
	held := lease.Acquire(d.tapPath(key))
	if held == nil {
		return tmuxsvc.ErrChanged
	}
	proc, err := spawn.Open(ctx, d.cfg.Starter, spawn.Command{Argv: writer})
	if err != nil {
		held.Release()
		return err
	}
	finish := func() {
		_ = proc.Stdin.Close()
		_ = proc.Wait()
		d.taps.Delete(key)
		held.Release()
	}
	stop, done, err := d.cfg.Tmux.Tap(ctx, pane, proc.Stdin)
	if err != nil {
		finish()
		return err
	}
	d.taps.Store(key, stop)
	wait := func() {
		defer context.AfterFunc(d.ctx, stop)()
		<-done
		finish()
	}
	if !d.background(wait) {
		wait()
	}
	err = d.cfg.Tmux.Tag(ctx, pane, string(key))
	if err != nil {
		stop()
	}
	return err
}

// RemoveClosed deletes the spools that match a pattern and were closed more than
// age ago. It is for servers that nobody uses any more, whose spools are never swept.
func RemoveClosed(pattern string, age time.Duration) {
	segments, _ := filepath.Glob(filepath.Join(pattern, "[0-9]*"))
	for _, segment := range segments {
		info, err := os.Stat(segment)
		if err != nil || time.Since(info.ModTime()) < age {
			continue
		}
		data, _ := os.ReadFile(segment)
		lastLine := data[max(0, len(data)-100):]
		if bytes.Contains(lastLine, []byte(";"+shell.MarkClosed+";")) && bytes.HasSuffix(lastLine, []byte("\a\n")) {
			_ = os.RemoveAll(filepath.Dir(segment))
		}
	}
}
