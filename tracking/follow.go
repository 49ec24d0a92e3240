package tracking

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/internal/term/termtext"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
	"github.com/tmux-mcp/tmux-mcp/tracking/internal/shell"
	"github.com/tmux-mcp/tmux-mcp/tracking/internal/spool"
)

// Position is a place in one pane's output. It stays valid across restarts.
type Position struct {
	key    spool.Key
	offset int64
}

// MarshalText implements [encoding.TextMarshaler].
func (p Position) MarshalText() ([]byte, error) {
	return fmt.Appendf(nil, "%s.%d", p.key, p.offset), nil
}

// UnmarshalText implements [encoding.TextUnmarshaler].
func (p *Position) UnmarshalText(text []byte) error {
	tag, number, _ := strings.Cut(string(text), ".")
	key, ok := spool.ParseKey(tag)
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
	v := p.snapshot("")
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
	if err == nil {
		err = p.spool.CatchUp(ctx)
	}
	if err != nil {
		return Chunk{}, err
	}
	v := p.snapshot("")
	gapSince := v.GapAt > 0 && v.GapAt >= from.offset
	chunk := Chunk{Next: from, Missed: v.Closed || gapSince}
	var raw, text bytes.Buffer
	end := min(v.scanned, from.offset+int64(max(maxBytes, shell.MaxMarker)))
	chunk.Next.offset, err = p.spool.Read(from.offset, end, func(data []byte, skipped int64) {
		chunk.Missed = chunk.Missed || skipped > 0
		raw.Write(data)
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
	// skipped counts the bytes that the spool discarded before they were read.
	skipped int64
}

// Follow follows a pane's output from now on. info is the pane's current state, from tmux.
func (s *Server) Follow(ctx context.Context, info tmuxsvc.Pane) (*Follower, error) {
	p, v, err := s.open(ctx, info)
	if err != nil {
		return nil, err
	}
	return &Follower{pane: p, at: v.scanned, release: p.hold()}, nil
}

// Close releases the follower. Call it once.
func (f *Follower) Close() { f.release() }

// Position is how far the spool has been read, in whole batches of events.
func (f *Follower) Position() Position { return Position{f.pane.key, f.at} }

// Rewind goes back to a position of this pane; any other means its first byte.
func (f *Follower) Rewind(to Position) {
	f.at, f.events = 0, nil
	if to.key == f.pane.key {
		f.at = to.offset
	}
}

// Next waits for the next event. At the end of the pane or its pipe, the error
// is [io.EOF]. Output that is already there is returned even if ctx has ended.
func (f *Follower) Next(ctx context.Context) (event Event, err error) {
	closed := f.pane.server.ctx
	waitErr := waitFor(ctx, func(next *wakeup) bool {
		for len(f.events) == 0 && err == nil {
			v := f.pane.snapshot("")
			switch end := v.recorded(); {
			case f.at < end:
				err = f.read(end)
			case v.ended():
				err = io.EOF
			case closed.Err() != nil:
				err = ErrClosed
			default:
				next.output, next.other = v.changed, closed.Done()
				return false
			}
		}
		return true
	})
	err = cmp.Or(waitErr, err)
	if err == nil {
		event, f.events = f.events[0], f.events[1:]
	}
	return event, err
}

// recorded is the end of the pane's own output, without the spool's closing marker.
func (v *snapshot) recorded() int64 {
	if v.Closed {
		return v.GapAt
	}
	return v.scanned
}

// read turns the next piece of the spool, up to end, into events.
func (f *Follower) read(end int64) error {
	const step = 64 << 10
	var raw []byte
	stop, err := f.pane.spool.Read(f.at, min(end, f.at+step), func(data []byte, skipped int64) {
		raw, f.skipped = append(raw, data...), f.skipped+skipped
	})
	taken := 0
	emit := func(upTo int) {
		if upTo > taken {
			f.events = append(f.events, Event{Data: raw[taken:upTo]})
		}
	}
	settled := shell.Scan(raw, string(f.pane.key), 0, func(m shell.Marker) {
		emit(int(m.Start))
		taken = int(m.End)
		if m.Kind == shell.MarkStart && ID(m.Command).Valid() {
			f.events = append(f.events, Event{Started: ID(m.Command)})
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
	j, rec, err := s.follow(ctx, id)
	p := s.cachedPane(rec.Key)
	if err != nil || p == nil {
		return rec.Command, cmp.Or(err, fmt.Errorf("command %s was not submitted by this process", id))
	}
	f := &Follower{pane: p, release: p.hold()}
	defer f.Close()
	waitErr := waitFor(ctx, func(next *wakeup) bool {
		if j != nil {
			next.record = j.changed.Next()
			rec = j.record()
		}
		v := p.snapshot(id)
		next.output = v.changed
		err = cmp.Or(f.copySpan(&v, w), context.Cause(s.ctx))
		return err != nil || rec.Status.Final()
	})
	if f.skipped > 0 {
		rec.Notes = append(slices.Clip(rec.Notes), fmt.Sprintf("%d bytes were dropped from the stream, because it was read too slowly.", f.skipped))
	}
	return rec.Command, cmp.Or(waitErr, err)
}

func (f *Follower) copySpan(v *snapshot, w io.Writer) error {
	if v.span.Start == 0 {
		return nil
	}
	f.at = max(f.at, v.span.Start)
	end := min(v.span.OutputEnd(v.scanned), v.recorded())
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
