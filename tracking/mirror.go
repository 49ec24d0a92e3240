package tracking

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"sync"
	"time"

	"github.com/tmux-mcp/tmux-mcp/spawn"
)

const (
	mirrorRetry  = 500 * time.Millisecond
	catchUpLimit = 30 * time.Second
	// noSpoolStatus is how mirror.sh says that there is nothing to follow.
	noSpoolStatus = 3
)

// mirror copies a remote spool into a local one of the same shape, so that all
// the reading is local. Every byte goes to its own offset, so two processes can
// share a mirror, and a dropped connection loses nothing.
type mirror struct {
	pane *pane

	mu     sync.Mutex
	cancel context.CancelFunc
	// level closes once the running copy has reached the end that it first saw.
	level chan struct{}
}

// start makes sure that the copy runs, and returns its level channel.
func (m *mirror) start() <-chan struct{} {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.cancel == nil {
		var ctx context.Context
		ctx, m.cancel = context.WithCancel(m.pane.server.ctx)
		level := make(chan struct{})
		m.level = level
		m.pane.server.background(func() { m.run(ctx, sync.OnceFunc(func() { close(level) })) })
	}
	return m.level
}

func (m *mirror) stop() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.cancel != nil {
		m.cancel()
	}
}

// catchUp waits until the mirror has what the spool had when the copy started.
func (m *mirror) catchUp(ctx context.Context) error {
	giveUp := time.After(catchUpLimit)
	for {
		select {
		case <-m.start():
			return nil
		case <-time.After(mirrorRetry): // a copy that has failed never gets level
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-giveUp:
			return errors.New("the pane's output cannot be fetched from the host")
		}
	}
}

// run copies until the connection drops. It then wakes the pane's waiters,
// whose next look starts it again; with none, it stays down.
func (m *mirror) run(ctx context.Context, level func()) {
	var err error
	for err == nil {
		err = m.copySegment(ctx, level)
	}
	if exit, ok := errors.AsType[*spawn.ExitError](err); ok && exit.Code == noSpoolStatus {
		m.pane.fail("the pane's output is no longer on the host")
		level()
		return
	}
	select {
	case <-ctx.Done():
		return
	case <-time.After(mirrorRetry):
	}
	m.mu.Lock()
	m.cancel()
	m.cancel = nil
	m.mu.Unlock()
	m.pane.mu.Lock()
	defer m.pane.mu.Unlock()
	m.pane.wakeLocked()
}

func (m *mirror) copySegment(ctx context.Context, level func()) error {
	st, local := m.pane.site, m.pane.spool
	from := m.end()
	proc, err := spawn.Open(ctx, st.starter, spawn.Command{Argv: []string{
		"sh", st.scriptPath("mirror.sh"), st.base(local.key), strconv.FormatInt(from, 10), strconv.Itoa(segmentBytes),
	}})
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, proc.Kill)()
	err = m.receive(bufio.NewReaderSize(proc, 32<<10), from, level)
	_ = proc.Stdin.Close()
	if !errors.Is(err, io.EOF) {
		proc.Kill()
	}
	if exit := proc.Wait(); exit != nil && errors.Is(err, io.EOF) {
		return exit
	}
	return err
}

// receive stores what mirror.sh sends, until its segment is full.
func (m *mirror) receive(stream *bufio.Reader, from int64, level func()) error {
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
	local := m.pane.spool
	if at > from {
		local.trim(at)
	}
	local.trim(at - m.pane.server.ringSegments()*segmentBytes)
	file, err := openRegular(local.root, local.segmentName(at/segmentBytes), os.O_WRONLY|os.O_CREATE)
	if err != nil {
		return err
	}
	defer file.Close()
	buf := make([]byte, 32<<10)
	for full := (at/segmentBytes + 1) * segmentBytes; at < full; {
		if at >= end {
			level()
		}
		n, err := stream.Read(buf[:min(int64(len(buf)), full-at)])
		if err != nil {
			return err
		}
		if _, err := file.WriteAt(buf[:n], at%segmentBytes); err != nil {
			return err
		}
		at += int64(n)
	}
	return nil
}

// end is the offset that the local copy has reached.
func (m *mirror) end() int64 {
	local := m.pane.spool
	segments := local.segments()
	if len(segments) == 0 {
		return 0
	}
	last := segments[len(segments)-1]
	info, err := local.root.Stat(local.segmentName(last))
	if err != nil {
		return last * segmentBytes
	}
	return last*segmentBytes + info.Size()
}
