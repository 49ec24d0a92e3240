package tracking

import (
	"bytes"
	"cmp"
	"fmt"

	"github.com/tmux-mcp/tmux-mcp/internal/term/termtext"
	"github.com/tmux-mcp/tmux-mcp/tracking/internal/shell"
	"github.com/tmux-mcp/tmux-mcp/tracking/internal/spool"
	"github.com/tmux-mcp/tmux-mcp/tracking/internal/store"
)

// checkpointBytes is how much of the spool a driver that takes over may have to read again.
const checkpointBytes = 8 << 20

// collector turns a command's part of the spool into its output.
type collector struct {
	driver *driver
	// rec is the record at the time the collector was created.
	rec     store.Record
	file    *store.Writer
	cleaner *termtext.Cleaner
	// at is how far the spool has been read, and is zero until the output has begun.
	// checkpoint is where it began, or the last checkpoint since.
	at, checkpoint int64
	pending        []byte
	// skipped counts the bytes that the spool discarded before they were read.
	skipped    int64
	incomplete bool
	hasEscapes bool
}

func newCollector(d *driver, rec store.Record) *collector {
	return &collector{driver: d, rec: rec, file: d.server.tracker.store.NewWriter(rec), cleaner: termtext.NewCleaner(nil, 0, 0), skipped: rec.Checkpoint.Skipped}
}

// advance reads the command's output as far as v shows it.
func (c *collector) advance(v *snapshot) error {
	// Under set -x the start moves once, to leave out the trace of our eval.
	if c.at == 0 || v.span.Start > c.checkpoint {
		c.begin(v)
	}
	if c.at == 0 {
		return nil
	}
	end := v.span.OutputEnd(v.scanned)
	if v.span.Outcome == shell.Unfinished && v.GapAt >= c.rec.SentAt {
		end = v.GapAt
	}
	_, err := c.driver.pane.spool.Read(c.at, end, c.take)
	return err
}

// begin finds where the output starts, if that is known yet.
func (c *collector) begin(v *snapshot) {
	from := c.rec.Checkpoint
	switch {
	case from.Spool > v.span.Start:
	case v.span.Start != 0:
		from = store.Checkpoint{Spool: v.span.Start}
	case v.oldest > c.rec.SentAt:
		// The spool has discarded the start, so keep what an earlier driver stored.
		from = store.Checkpoint{Spool: c.rec.SentAt, Output: c.file.Len()}
	case v.span.Outcome != shell.Unfinished:
		// The shell never started the command, but may have printed an error.
		from.Spool = cmp.Or(v.span.Accepted, c.rec.SentAt)
	default:
		return
	}
	c.at, c.checkpoint = from.Spool, from.Spool
	c.cleaner = termtext.NewCleaner(c.file, c.rec.Width, c.rec.Height)
	c.file.Resume(from.Output)
}

// take converts the next piece of the spool to plain text, and stores it. Writes to c.file do not fail.
func (c *collector) take(data []byte, skipped int64) {
	if skipped > 0 {
		_ = c.cleaner.Flush()
		_, _ = c.file.Write([]byte(store.Omission(skipped, "dropped")))
		c.at, c.skipped = c.at+skipped, c.skipped+skipped
	}
	if c.at-c.checkpoint > checkpointBytes && !c.cleaner.AltScreen() {
		data = c.takeCheckpoint(data)
	}
	c.noteEscapes(data)
	_, _ = c.cleaner.Write(data)
	c.at += int64(len(data))
}

// takeCheckpoint records a checkpoint after the last line of data, and returns the rest.
func (c *collector) takeCheckpoint(data []byte) []byte {
	n := bytes.LastIndexByte(data, '\n') + 1
	if n == 0 {
		return data
	}
	_, _ = c.cleaner.Write(data[:n])
	_ = c.cleaner.Flush()
	c.at += int64(n)
	c.checkpoint = c.at
	checkpoint := store.Checkpoint{Spool: c.at, Output: c.file.Settled(), Skipped: c.skipped}
	if rec, err := c.driver.update(store.Record{Checkpoint: checkpoint}); err == nil && rec.Checkpoint == checkpoint {
		c.trimSpool()
	}
	return data[n:]
}

// trimSpool drops the part of the spool that was stored long ago, unless another reader may need it.
func (c *collector) trimSpool() {
	if p := c.driver.pane; c.file.Err() == nil && p.readers.Load() == 1 {
		p.spool.Trim(c.at - spool.SegmentBytes/2)
	}
}

// storePending stores the text that the command may still redraw.
func (c *collector) storePending() {
	if c.at != 0 {
		c.pending = c.cleaner.Pending(c.pending[:0])
		c.file.SetPending(c.pending)
	}
}

// tail returns the text that has yet to be stored, less what the shell itself printed.
func (c *collector) tail(v *snapshot) string {
	text := string(c.cleaner.Pending(c.pending[:0]))
	if !v.began(&c.rec) && c.rec.Checkpoint.Spool == 0 {
		text = shell.TrimEcho(text, c.rec.Text)
	}
	return v.span.TrimTrailer(text, c.rec.Text)
}

// finish stores the rest of the output, and returns a note for each reason that it is incomplete.
func (c *collector) finish(v *snapshot) (notes []string) {
	if c.at != 0 {
		_, _ = c.file.Write([]byte(c.tail(v)))
		c.file.SetPending(nil)
		c.saveStyled(cmp.Or(v.span.Start, c.checkpoint))
	}
	if c.skipped > 0 {
		notes = append(notes, fmt.Sprintf("%d bytes of the middle were dropped: they were printed faster than, or while not, being read.", c.skipped))
	}
	if v.GapAt >= c.rec.SentAt && v.GapAt < v.span.End {
		notes = append(notes, "Some output may be missing: the pane's pipe-pane was closed for a while.")
	}
	if err := c.file.Err(); err != nil {
		notes = append(notes, fmt.Sprintf("The output is incomplete, because it could not be stored: %v.", err))
	}
	losses := c.cleaner.Losses()
	if losses.Binary {
		notes = append(notes, "Bytes that are not text were dropped or replaced. To get them exactly, pipe the output through base64.")
	}
	if losses.AltScreen {
		notes = append(notes, "What a full-screen program drew is not part of the output.")
	}
	c.incomplete = len(notes) > 0
	return notes
}
