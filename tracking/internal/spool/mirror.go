package spool

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strconv"
	"sync"
	"time"

	"github.com/tmux-mcp/tmux-mcp/spawn"
)

const (
	mirrorRetry    = 500 * time.Millisecond
	catchUpTimeout = 30 * time.Second
	// noSpoolStatus is how mirror.sh says that there is nothing to follow.
	noSpoolStatus = 3
)

// mirror copies a remote spool into a local one of the same shape, so that all
// the reading is local. Every byte goes to its own offset, so two processes can
// share a mirror, and a dropped connection loses nothing.
type mirror struct {
	spool *Spool
	ctx   context.Context
	stop  context.CancelFunc

	mu sync.Mutex
	// caughtUp is nil while no copy runs. It closes once the copy has reached the end that it first saw.
	caughtUp chan struct{}
}

func newMirror(s *Spool) *mirror {
	ctx, stop := context.WithCancel(s.dir.ctx)
	return &mirror{spool: s, ctx: ctx, stop: stop}
}

// start makes sure that a copy runs, and returns its caughtUp channel.
func (m *mirror) start() <-chan struct{} {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.caughtUp == nil {
		caughtUp := make(chan struct{})
		m.caughtUp = caughtUp
		m.spool.dir.background(func() { m.run(sync.OnceFunc(func() { close(caughtUp) })) })
	}
	return m.caughtUp
}

func (m *mirror) catchUp(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, catchUpTimeout, errors.New("the pane's output cannot be fetched from the host"))
	defer cancel()
	for {
		select {
		case <-m.start():
			return nil
		case <-time.After(mirrorRetry): // the copy may have failed
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// run copies until the connection drops. It then wakes the spool's readers, if
// there are any, which starts it again.
func (m *mirror) run(caughtUp func()) {
	var err error
	for err == nil {
		err = m.copySegment(caughtUp)
	}
	if exit, ok := errors.AsType[*spawn.ExitError](err); ok && exit.Code == noSpoolStatus {
		m.spool.SetErr(errors.New("the pane's output is no longer on the host"))
		caughtUp()
		return
	}
	select {
	case <-m.ctx.Done():
		return
	case <-time.After(mirrorRetry):
	}
	m.mu.Lock()
	m.caughtUp = nil
	m.mu.Unlock()
	m.spool.changed.Broadcast()
}

func (m *mirror) copySegment(caughtUp func()) error {
	dir, from := m.spool.dir, m.spool.End()
	all, name := scripts()
	proc, err := spawn.Open(m.ctx, dir.cfg.Starter, spawn.Command{Argv: []string{
		"sh", path.Join(dir.path, name, "mirror.sh"), dir.Base(m.spool.key), strconv.FormatInt(from, 10), strconv.Itoa(SegmentBytes),
	}})
	if err != nil {
		return err
	}
	defer context.AfterFunc(m.ctx, proc.Kill)()
	err = m.receive(bufio.NewReaderSize(proc, 32<<10), from, caughtUp)
	_ = proc.Stdin.Close()
	if !errors.Is(err, io.EOF) {
		proc.Kill()
	}
	exit := proc.Wait()
	if err == nil {
		_ = spawn.Run(m.ctx, spawn.Local{}, []string{"/bin/sh", "-c", all["trim.sh"], "sh", dir.cfg.Local, dir.serverSegments()}, nil, nil)
	} else if exit != nil && errors.Is(err, io.EOF) {
		return exit
	}
	return err
}

// receive stores what mirror.sh sends, until its segment is full.
func (m *mirror) receive(stream *bufio.Reader, from int64, caughtUp func()) error {
	var at, end int64
	// The login shell's rc file may print something before the header.
	for {
		line, err := stream.ReadSlice('\n')
		if err != nil {
			return err
		}
		if _, err := fmt.Sscanf(string(line), "spool %d %d\n", &at, &end); err == nil && at >= from {
			break
		}
	}
	local := m.spool
	if at > from {
		local.Trim(at)
	}
	local.Trim(at - local.dir.ringSegments()*SegmentBytes)
	file, err := local.dir.openRegular(local.segmentName(at/SegmentBytes), os.O_WRONLY|os.O_CREATE)
	if err != nil {
		return err
	}
	defer file.Close()
	buf := make([]byte, 32<<10)
	for full := (at/SegmentBytes + 1) * SegmentBytes; at < full; {
		if at >= end {
			caughtUp()
		}
		n, err := stream.Read(buf[:min(int64(len(buf)), full-at)])
		if err != nil {
			return err
		}
		if _, err := file.WriteAt(buf[:n], at%SegmentBytes); err != nil {
			return err
		}
		at += int64(n)
	}
	return nil
}
