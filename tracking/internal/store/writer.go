package store

import (
	"io"
	"os"
	"strings"
)

const (
	// MinOutputCap leaves room for a head and a tail of whole disk blocks.
	MinOutputCap = 64 << 10
	diskBlock    = 4096
)

// Writer stores a command's output. Settled text is appended; after it comes the
// text that the program may still redraw, which is overwritten each time. Past the
// cap, the blocks in the middle are freed.
type Writer struct {
	path  string
	limit int64
	file  *os.File
	// settled is the length of the settled text, and length that of the file.
	settled, length int64
	freed           int64
	err             error
}

// NewWriter returns the writer of a command that has no output yet. It creates
// the file only for the first byte, and only if no other driver has.
func (s *Store) NewWriter(rec Record) *Writer {
	return &Writer{path: s.outputPath(rec.ID), limit: rec.OutputCap}
}

// Reopen takes over the file of a driver that has ended.
func (w *Writer) Reopen() {
	w.file, w.err = openFile(w.path, os.O_RDWR|os.O_CREATE)
	if w.err == nil {
		w.length, w.err = w.file.Seek(0, io.SeekEnd)
	}
}

// Replace takes over from a suspended driver. It replaces the file with a copy, so that the
// old driver's writes go to an unlinked file. It leaves the file in place if stillOurs returns
// false.
func (w *Writer) Replace(driver string, stillOurs func() bool) {
	w.Reopen()
	if w.err != nil {
		return
	}
	old := w.file
	defer old.Close()
	w.file, w.err = openFile(w.path+"."+driver, os.O_RDWR|os.O_CREATE)
	if w.err != nil {
		return
	}
	defer os.Remove(w.file.Name())
	dropped := gapIn(w.length, w.limit)
	for _, part := range [][2]int64{{0, min(dropped.start+diskBlock, dropped.end)}, {dropped.end, w.length}} {
		if w.err == nil {
			_, w.err = io.Copy(io.NewOffsetWriter(w.file, part[0]), io.NewSectionReader(old, part[0], part[1]-part[0]))
		}
	}
	if w.err == nil && stillOurs() {
		w.err = os.Rename(w.file.Name(), w.path)
	}
}

// Resume makes the next write go to an offset, and drops what follows it.
func (w *Writer) Resume(offset int64) { w.settled = offset }

// Write appends settled text. It never fails, so that the command's end is still
// found on a full disk; see [Writer.Err].
func (w *Writer) Write(text []byte) (int, error) {
	w.writeAt(text)
	w.settled += int64(len(text))
	w.freeMiddle()
	return len(text), nil
}

// SetPending puts text that may still change at the end of the file.
func (w *Writer) SetPending(text []byte) {
	w.writeAt(text)
	if end := w.settled + int64(len(text)); end < w.length && w.open() {
		w.err, w.length = w.file.Truncate(end), end
	}
}

// Settled is the length of the settled text.
func (w *Writer) Settled() int64 { return w.settled }

// Len is the length of the file.
func (w *Writer) Len() int64 { return w.length }

// Err is the first failure, after which nothing more was stored.
func (w *Writer) Err() error { return w.err }

// HasText reports whether the output is more than the echo of Ctrl-C.
func (w *Writer) HasText() bool {
	head := make([]byte, 64)
	n, _ := w.file.ReadAt(head, 0) // a nil file is an error
	return strings.TrimSpace(strings.ReplaceAll(string(head[:n]), "^C", "")) != ""
}

// Close closes the file.
func (w *Writer) Close() { _ = w.file.Close() }

func (w *Writer) writeAt(text []byte) {
	if len(text) > 0 && w.open() {
		_, w.err = w.file.WriteAt(text, w.settled)
		w.length = max(w.length, w.settled+int64(len(text)))
	}
}

func (w *Writer) open() bool {
	if w.file == nil && w.err == nil {
		w.file, w.err = openFile(w.path, os.O_RDWR|os.O_CREATE|os.O_EXCL)
	}
	return w.err == nil
}

func (w *Writer) freeMiddle() {
	dropped := gapIn(w.settled, w.limit)
	// Readers look at the first dropped byte, to find a character's edge.
	start := max(w.freed, (dropped.start/diskBlock+1)*diskBlock)
	end := dropped.end / diskBlock * diskBlock
	if end-start > w.limit/32 && w.err == nil {
		w.err, w.freed = punchHole(w.file, start, end-start), end
	}
}
