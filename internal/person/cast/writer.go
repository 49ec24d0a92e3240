package cast

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/term/termguard"
	"github.com/tmux-mcp/tmux-mcp/tracking"
)

const (
	checkpointVersion = 1
	extension         = ".cast"

	// A recording is split into parts of Options.Limit/partsPerLimit bytes. Only
	// the first and the last two are kept, so that one pane that prints without
	// end cannot displace the other recordings.
	partsPerLimit = 64
)

type size struct {
	Width  int `json:"width"`
	Height int `json:"height"`
}

// checkpoint maps a length of the recording to a position in the pane's output.
// Anything past that length was written just before a crash, and is written again.
type checkpoint struct {
	Version  int                `json:"version"`
	Path     string             `json:"path"`
	Length   int64              `json:"length"`
	Position *tracking.Position `json:"position,omitempty"`
	Pending  []byte             `json:"pending,omitempty"`
	Start    time.Time          `json:"start"`
	Elapsed  time.Duration      `json:"elapsed"`
	Size     size               `json:"size"`
	// Part counts from 0. Dropped is the size of the parts that were deleted.
	Part    int   `json:"part,omitempty"`
	Dropped int64 `json:"dropped,omitempty"`
}

// writer is an open recording. Its user must hold the lock on the checkpoint.
type writer struct {
	opts                 Options
	title                string
	file, checkpointFile *os.File
	saved                checkpoint
	lines                encoder
	filter               termguard.Filter
	text                 []byte
}

// openWriter resumes from the checkpoint. It starts a file named after title if
// there is none yet, or if it has been moved or truncated.
func openWriter(opts Options, checkpointPath, title string, initial size) (*writer, error) {
	checkpointFile, err := os.OpenFile(checkpointPath, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	w := &writer{opts: opts, title: title, checkpointFile: checkpointFile, filter: termguard.Filter{Answered: true}}
	err = w.resume()
	if w.file == nil && err == nil {
		err = w.create(initial)
	}
	if err != nil {
		w.close()
		return nil, err
	}
	return w, nil
}

func (w *writer) resume() error {
	// Decode stops after one value, and so ignores the tail of a longer, older one.
	err := json.NewDecoder(w.checkpointFile).Decode(&w.saved)
	switch {
	case w.saved.Version > checkpointVersion:
		return errors.New("a newer tmux-mcp began this recording")
	case errors.Is(err, io.EOF):
		return nil
	case err != nil:
		return fmt.Errorf("%s is damaged: %w", w.checkpointFile.Name(), err)
	}
	w.filter.Pending = w.saved.Pending
	info, err := os.Lstat(w.saved.Path)
	if err != nil || !info.Mode().IsRegular() || info.Size() < w.saved.Length {
		return nil
	}
	w.file, err = os.OpenFile(w.saved.Path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	tryLock(w.file)
	w.lines.offset = w.saved.Length
	return w.file.Truncate(w.saved.Length)
}

// create starts a new recording, under a name that is not taken.
func (w *writer) create(initial size) (err error) {
	stem := filepath.Join(w.opts.Dir, time.Now().UTC().Format("20060102T150405Z")+"-"+fileName(w.title))
	path := stem + extension
	for n := 2; w.file == nil; n++ {
		w.file, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
		path = fmt.Sprintf("%s-%d%s", stem, n, extension)
	}
	return w.startFile(checkpoint{Position: w.saved.Position, Size: initial})
}

// partPath returns the name of another part of the recording. Names sort in order.
func (w *writer) partPath(part int) string {
	dir, name := filepath.Split(w.saved.Path)
	stem, _, _ := strings.Cut(strings.TrimSuffix(name, extension), "_")
	return fmt.Sprintf("%s%s_%06d%s", dir, stem, part+1, extension)
}

// nextPart continues in a new file, and deletes the part before the previous one
// unless that is the first.
func (w *writer) nextPart() error {
	next := checkpoint{Position: w.saved.Position, Size: w.saved.Size, Part: w.saved.Part + 1, Dropped: w.saved.Dropped}
	file, err := os.OpenFile(w.partPath(next.Part), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o644) // a crash may have left it
	if err != nil {
		return err
	}
	_ = w.file.Close()
	w.file = file
	if next.Part > 2 {
		old := w.partPath(next.Part - 2)
		info, err := os.Lstat(old)
		if err == nil && os.Remove(old) == nil {
			next.Dropped += info.Size()
		}
	}
	if w.saved.Dropped == 0 && next.Dropped > 0 {
		slog.Warn("dropping the middle of a long recording; TMUX_MCP_MAX_RECORDINGS sets the limit", "file", file.Name())
	}
	return w.startFile(next)
}

// startFile writes the header of the file that was just created.
func (w *writer) startFile(state checkpoint) error {
	tryLock(w.file)
	state.Version, state.Path, state.Start = checkpointVersion, w.file.Name(), time.Now()
	w.saved, w.lines = state, encoder{}
	w.lines.header(state.Size, state.Start, w.title, w.opts.Limit > 0)
	if state.Dropped > 0 {
		w.lines.output(0, fmt.Appendf(nil, "[tmux-mcp dropped %d bytes of this recording after its first file: see TMUX_MCP_MAX_RECORDINGS]\r\n", state.Dropped))
	}
	if w.opts.Limit > 0 {
		prune(w.opts.Dir, w.opts.Limit)
	}
	return w.save()
}

// now never runs backwards, whatever the clock does.
func (w *writer) now() time.Duration {
	w.saved.Elapsed = max(w.saved.Elapsed, time.Since(w.saved.Start))
	return w.saved.Elapsed
}

// print drops unsafe escape sequences, since a recording is played in a terminal.
func (w *writer) print(data []byte) {
	w.text = w.filter.Append(w.text[:0], data)
	w.lines.output(w.now(), w.text)
}

func (w *writer) mark(label string) { w.lines.unsplit(w.now(), marker, label) }

func (w *writer) resize(to size) {
	if to != w.saved.Size {
		w.saved.Size = to
		w.lines.unsplit(w.now(), resize, fmt.Sprintf("%dx%d", to.Width, to.Height))
	}
}

// commit writes the buffered events, which are the pane's output up to a position.
func (w *writer) commit(upTo tracking.Position) error {
	if len(w.lines.buf) == 0 {
		return nil
	}
	w.saved.Position = &upTo
	err := w.save()
	if err == nil && w.opts.Limit > 0 && w.saved.Length >= w.opts.Limit/partsPerLimit {
		return w.nextPart()
	}
	return err
}

func (w *writer) save() error {
	if _, err := w.file.WriteAt(w.lines.buf, w.lines.offset); err != nil {
		return errors.Join(err, w.file.Truncate(w.lines.offset))
	}
	w.lines = encoder{offset: w.lines.offset + int64(len(w.lines.buf)), buf: w.lines.buf[:0]}
	w.saved.Length, w.saved.Pending = w.lines.offset, w.filter.Pending
	data, err := json.Marshal(w.saved)
	if err == nil {
		_, err = w.checkpointFile.WriteAt(data, 0) // within a page, so all or nothing
	}
	return err
}

func (w *writer) close() {
	_ = w.checkpointFile.Close()
	_ = w.file.Close()
}
