package tracking

import "os"

const (
	// minOutputCap leaves room for a head and a tail of whole disk blocks.
	minOutputCap = 64 << 10
	diskBlock    = 4096
)

// outputFile stores a command's text. Settled text is appended; after it comes
// the text that the program may still redraw, which is written over each time.
// Past the cap, the disk gets back the blocks in the middle.
type outputFile struct {
	path  string
	limit int64
	file  *os.File
	// settled is the length of the settled text, and length that of the file.
	settled, length int64
	punched         int64
	// err is the first failure, after which nothing more is stored.
	err error
}

// resume drops whatever an earlier process wrote after its last checkpoint.
func (f *outputFile) resume(settled int64) {
	if info, err := os.Stat(f.path); err == nil {
		f.length = info.Size()
	}
	f.settled = settled
}

// Write appends settled text. It never fails, so that the command's end is
// still found on a full disk.
func (f *outputFile) Write(text []byte) (int, error) {
	f.writeAt(text)
	f.settled += int64(len(text))
	f.dropMiddle()
	return len(text), nil
}

// show puts unsettled text at the end of the file.
func (f *outputFile) show(text []byte) {
	f.writeAt(text)
	if end := f.settled + int64(len(text)); end < f.length && f.open() {
		f.err, f.length = f.file.Truncate(end), end
	}
}

func (f *outputFile) writeAt(text []byte) {
	if len(text) > 0 && f.open() {
		_, f.err = f.file.WriteAt(text, f.settled)
		f.length = max(f.length, f.settled+int64(len(text)))
	}
}

func (f *outputFile) open() bool {
	if f.file == nil && f.err == nil {
		f.file, f.err = openFile(f.path, os.O_WRONLY|os.O_CREATE)
	}
	return f.err == nil
}

func (f *outputFile) dropMiddle() {
	dropped := gapIn(f.settled, f.limit)
	// Readers look at the first dropped byte, to find a character's edge.
	start := max(f.punched, (dropped.start/diskBlock+1)*diskBlock)
	end := dropped.end / diskBlock * diskBlock
	if end-start > f.limit/32 && f.err == nil {
		f.err, f.punched = punchHole(f.file, start, end-start), end
	}
}

func (f *outputFile) close() {
	if f.file != nil {
		_ = f.file.Close()
	}
}
