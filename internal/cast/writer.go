package cast

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/termguard"
	"github.com/tmux-mcp/tmux-mcp/tracking"
)

const checkpointVersion = 1

type size struct {
	Width  int `json:"width"`
	Height int `json:"height"`
}

// checkpoint ties a length of a recording to the place in the pane's output
// that it reaches. What lies past that length was written by a process that
// did not live to say so, and is written again.
type checkpoint struct {
	Version  int                `json:"version"`
	Path     string             `json:"path"`
	Length   int64              `json:"length"`
	Position *tracking.Position `json:"position,omitempty"`
	Pending  []byte             `json:"pending,omitempty"`
	Start    time.Time          `json:"start"`
	Elapsed  time.Duration      `json:"elapsed"`
	Size     size               `json:"size"`
}

// tape is an open recording. Whoever has one holds the lock on its checkpoint.
type tape struct {
	file, checkpointFile *os.File
	saved                checkpoint
	lines                encoder
	filter               termguard.Filter
	text                 []byte
}

// openTape goes on from the checkpoint. It starts a file named after title if
// there is none yet, or if it has been moved away or cut short.
func openTape(checkpointPath, dir, title string, initial size) (*tape, error) {
	checkpointFile, err := os.OpenFile(checkpointPath, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	t := &tape{checkpointFile: checkpointFile, filter: termguard.Filter{Answered: true}}
	if err = t.resume(); t.file == nil && err == nil {
		err = t.begin(dir, title, initial)
	}
	if err != nil {
		t.close()
		return nil, err
	}
	return t, nil
}

func (t *tape) resume() error {
	// Decode stops after one value, and so ignores the tail of a longer, older one.
	err := json.NewDecoder(t.checkpointFile).Decode(&t.saved)
	switch {
	case t.saved.Version > checkpointVersion:
		return errors.New("a newer tmux-mcp began this recording")
	case errors.Is(err, io.EOF):
		return nil
	case err != nil:
		return fmt.Errorf("%s is damaged: %w", t.checkpointFile.Name(), err)
	}
	t.filter.Pending = t.saved.Pending
	info, err := os.Lstat(t.saved.Path)
	if err != nil || !info.Mode().IsRegular() || info.Size() < t.saved.Length {
		return nil
	}
	if t.file, err = os.OpenFile(t.saved.Path, os.O_WRONLY, 0); err != nil {
		return err
	}
	t.lines.offset = t.saved.Length
	return t.file.Truncate(t.saved.Length)
}

func (t *tape) begin(dir, title string, initial size) (err error) {
	start := time.Now()
	stem := filepath.Join(dir, start.UTC().Format("20060102T150405Z")+"-"+fileName(title))
	for n, path := 2, stem+".cast"; t.file == nil; n, path = n+1, fmt.Sprintf("%s-%d.cast", stem, n) {
		t.file, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	t.saved = checkpoint{Version: checkpointVersion, Path: t.file.Name(), Position: t.saved.Position, Start: start, Size: initial}
	t.lines.header(initial, start, title)
	return t.save()
}

// now never runs backwards, whatever the clock does.
func (t *tape) now() time.Duration {
	t.saved.Elapsed = max(t.saved.Elapsed, time.Since(t.saved.Start))
	return t.saved.Elapsed
}

// print filters, since a recording is played in a terminal.
func (t *tape) print(data []byte) {
	t.text = t.filter.Append(t.text[:0], data)
	t.lines.output(t.now(), t.text)
}

func (t *tape) mark(label string) { t.lines.whole(t.now(), marker, label) }

func (t *tape) resize(to size) {
	if to != t.saved.Size {
		t.saved.Size = to
		t.lines.whole(t.now(), resize, fmt.Sprintf("%dx%d", to.Width, to.Height))
	}
}

// commit writes what has been gathered, which is the pane's output up to a position.
func (t *tape) commit(upTo tracking.Position) error {
	if len(t.lines.buf) == 0 {
		return nil
	}
	t.saved.Position = &upTo
	return t.save()
}

func (t *tape) save() error {
	if _, err := t.file.WriteAt(t.lines.buf, t.lines.offset); err != nil {
		return errors.Join(err, t.file.Truncate(t.lines.offset))
	}
	t.lines = encoder{offset: t.lines.offset + int64(len(t.lines.buf)), buf: t.lines.buf[:0]}
	t.saved.Length, t.saved.Pending = t.lines.offset, t.filter.Pending
	data, err := json.Marshal(t.saved)
	if err == nil {
		_, err = t.checkpointFile.WriteAt(data, 0) // within a page, so all or nothing
	}
	return err
}

func (t *tape) close() {
	_ = t.checkpointFile.Close()
	_ = t.file.Close()
}
