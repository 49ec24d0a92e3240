package tracking

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/termtext"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

// Position is a place in one pane's output. It stays valid across restarts.
type Position struct {
	key    spoolKey
	offset int64
}

// MarshalText implements [encoding.TextMarshaler].
func (p Position) MarshalText() ([]byte, error) {
	return fmt.Appendf(nil, "%s.%d", p.key, p.offset), nil
}

// UnmarshalText implements [encoding.TextUnmarshaler].
func (p *Position) UnmarshalText(text []byte) error {
	tag, number, _ := strings.Cut(string(text), ".")
	key, ok := parseKey(tag)
	offset, err := strconv.ParseUint(number, 10, 62)
	if !ok || err != nil {
		return fmt.Errorf("%.60q is not a position in a pane's output", text)
	}
	*p = Position{key, int64(offset)}
	return nil
}

// Position is the present end of a pane's output, if that is being recorded and
// this process follows it. It starts nothing, and never asks tmux.
func (s *Server) Position(info tmuxsvc.Pane) (Position, bool) {
	p := s.cachedPane(info.Tag)
	if p == nil || p.id != info.ID {
		return Position{}, false
	}
	v := p.look("")
	return Position{p.key, v.scanned}, !v.ended()
}

// Chunk is a piece of a pane's output, as text.
type Chunk struct {
	Text string
	Next Position
	// More says that the chunk stops short of the present, and Missed that some
	// of what was asked for is no longer kept.
	More, Missed bool
}

// ReadFrom returns about maxBytes of what a pane has printed since from.
func (s *Server) ReadFrom(ctx context.Context, info tmuxsvc.Pane, from Position, maxBytes int) (Chunk, error) {
	if string(from.key) != info.Tag || info.Tag == "" {
		return Chunk{}, fmt.Errorf("the cursor is not from pane %s, or the pane was respawned since: read without it", info.ID)
	}
	p, err := s.pane(ctx, from.key, info.ID)
	if err == nil && p.mirror != nil {
		err = p.mirror.catchUp(ctx)
	}
	if err != nil {
		return Chunk{}, err
	}
	v := p.look("")
	chunk := Chunk{Next: from, Missed: v.closed || v.brokenAt >= from.offset && v.brokenAt > 0}
	var raw, text bytes.Buffer
	end := min(v.scanned, from.offset+int64(max(maxBytes, maxMarker)))
	chunk.Next.offset, err = p.spool.copyRange(from.offset, end, func(data []byte, skipped int64) error {
		chunk.Missed = chunk.Missed || skipped > 0
		_, err := raw.Write(data)
		return err
	})
	if err != nil {
		return Chunk{}, err
	}
	if raw.Len() > maxBytes || end < v.scanned {
		kept := cutRaw(raw.Bytes(), maxBytes)
		chunk.Next.offset -= int64(raw.Len() - kept)
		raw.Truncate(kept)
	}
	cleaner := termtext.NewCleaner(&text, info.Width, info.Height)
	_, _ = cleaner.Write(raw.Bytes()) // a bytes.Buffer cannot fail
	chunk.Text, chunk.More = string(cleaner.Pending(text.Bytes())), chunk.Next.offset < v.scanned
	return chunk, nil
}

// cutRaw finds a place near limit that is inside no character or escape
// sequence: after a line if it can.
func cutRaw(raw []byte, limit int) int {
	head := raw[:max(0, min(limit, len(raw)))]
	if i := bytes.LastIndexByte(head, '\n'); i >= 0 {
		return i + 1
	}
	switch i := bytes.LastIndexByte(head, '\x1b'); {
	case i > 0:
		return i
	case i == 0:
		if end := bytes.IndexAny(raw[1:], "\x1b\n"); end >= 0 {
			return end + 1
		}
	}
	return min(len(raw), len(termtext.Head(raw, max(min(limit, len(raw)-1), 4))))
}

// hold keeps the spool from being trimmed or deleted, until release is called.
func (p *pane) hold() (release func()) {
	count := func(change int) {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.readers += change
	}
	count(1)
	return func() { count(-1) }
}

func (p *pane) holders() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.readers
}

// Event is a piece of a pane's raw output, or the start of a tracked command's.
type Event struct {
	Data    []byte
	Started ID
}

// Follower reads a pane's raw output, less our markers, as it is printed.
type Follower struct {
	pane    *pane
	at      int64
	events  []Event
	release func()
}

// Follow follows a pane from now on. info is what tmux just said of it.
func (s *Server) Follow(ctx context.Context, info tmuxsvc.Pane) (*Follower, error) {
	p, v, err := s.open(ctx, info)
	if err != nil {
		return nil, err
	}
	return &Follower{pane: p, at: v.scanned, release: p.hold()}, nil
}

// Close ends the following. Call it once.
func (f *Follower) Close() { f.release() }

// Position is how far the spool has been read, in whole batches of events.
func (f *Follower) Position() Position { return Position{f.pane.key, f.at} }

// Rewind goes back to a position of this pane; any other means its first byte.
func (f *Follower) Rewind(to Position) {
	if f.at, f.events = 0, nil; to.key == f.pane.key {
		f.at = to.offset
	}
}

// Next waits for the next event. At the end of the pane or its pipe, the error
// is [io.EOF]. Output that is already there is returned even if ctx has ended.
func (f *Follower) Next(ctx context.Context) (Event, error) {
	for len(f.events) == 0 {
		v := f.pane.look("")
		if v.closed {
			v.scanned = v.brokenAt
		}
		if f.at < v.scanned {
			if err := f.read(v.scanned); err != nil {
				return Event{}, err
			}
			continue
		}
		if v.ended() {
			return Event{}, io.EOF
		}
		select {
		case <-v.grown:
		case <-f.pane.server.ctx.Done():
			return Event{}, ErrClosed
		case <-ctx.Done():
			return Event{}, context.Cause(ctx)
		}
	}
	event := f.events[0]
	f.events = f.events[1:]
	return event, nil
}

// read turns the next piece of the spool, up to end, into events.
func (f *Follower) read(end int64) error {
	const step = 64 << 10
	var raw []byte
	stop, err := f.pane.spool.copyRange(f.at, min(end, f.at+step), func(data []byte, _ int64) error {
		raw = append(raw, data...)
		return nil
	})
	taken := 0
	emit := func(upTo int) {
		if upTo > taken {
			f.events = append(f.events, Event{Data: raw[taken:upTo]})
		}
	}
	settled := scanMarkers(raw, f.pane.prefix, 0, func(m marker) {
		emit(int(m.start))
		taken = int(m.end)
		if m.kind == markStart && m.command.valid() {
			f.events = append(f.events, Event{Started: m.command})
		}
	})
	if stop == end {
		settled = len(raw)
	}
	emit(settled)
	f.at = stop - int64(len(raw)-settled)
	return err
}

// Stream copies a command's raw terminal output to w as it is printed, and
// returns the command once it has ended.
func (s *Server) Stream(ctx context.Context, id ID, w io.Writer) (Command, error) {
	rec, err := s.tracker.record(id)
	if err != nil {
		return Command{}, err
	}
	p := s.cachedPane(string(rec.Key))
	if p == nil {
		return rec.Command, fmt.Errorf("command %s was not submitted by this process", id)
	}
	f := &Follower{pane: p, release: p.hold()}
	defer f.Close()

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var cmd Command
	var waitErr error
	over := make(chan struct{})
	go func() {
		defer close(over)
		cmd, waitErr = s.Wait(ctx, id, WaitOptions{Timeout: time.Duration(1<<63 - 1)})
	}()
	for last := false; ; {
		v := p.look(id)
		if err := f.copySpan(&v, w); err != nil {
			return rec.Command, err
		}
		if last {
			return cmd, waitErr
		}
		select {
		case <-v.grown:
		case <-over:
			last = true
		}
	}
}

func (f *Follower) copySpan(v *view, w io.Writer) error {
	if v.span.start == 0 {
		return nil
	}
	f.at = max(f.at, v.span.start)
	end := v.span.outputEnd(v.scanned)
	if v.closed {
		end = min(end, v.brokenAt)
	}
	for f.at < end {
		if err := f.read(end); err != nil {
			return err
		}
		for _, event := range f.events {
			if _, err := w.Write(event.Data); err != nil {
				return err
			}
		}
		f.events = nil
	}
	return nil
}
