package recorder

import (
	"sync"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/journal"
)

// earlyHash reads a closed file while the recorder is unlocked. Its methods but for version accept nil.
type earlyHash struct {
	file journal.File
	// path is empty for a file with no name, which is not read.
	path string

	once   sync.Once
	result journal.Version

	// isOutdated is guarded by [Recorder.mu].
	isOutdated bool
}

// version reads the file, or waits for whoever does.
func (h *earlyHash) version() journal.Version {
	h.once.Do(func() {
		if v, err := h.file.Stat(); err == nil && h.path != "" {
			h.result = h.file.Hash(h.path, v)
		}
	})
	return h.result
}

func (h *earlyHash) isCurrent() bool { return h != nil && !h.isOutdated }

// outdate says that the file may have been written since h was made.
func (h *earlyHash) outdate() {
	if h != nil {
		h.isOutdated = true
	}
}

// cancel returns once h no longer uses its file, which may take as long as hashing that.
func (h *earlyHash) cancel() {
	if h.outdate(); h != nil {
		h.once.Do(func() {})
	}
}

// earlyHashes returns those of the closed files. Its order is random, so two callers share the work.
func (w *watcher) earlyHashes() (hashes []*earlyHash) {
	for _, f := range w.closed() {
		if f.lacksEarlyHash() {
			f.early.cancel()
			f.early = &earlyHash{file: f.reader, path: f.path()}
		}
		if f.early.isCurrent() {
			hashes = append(hashes, f.early)
		}
	}
	return hashes
}

// lacksEarlyHash is false for a file with no watch, which can have none: nothing would say that it is outdated.
func (f *openFile) lacksEarlyHash() bool { return f.watch >= 0 && !f.early.isCurrent() }

// path returns the file's latest name, or "".
func (f *openFile) path() string {
	if len(f.steps) == 0 {
		return ""
	}
	return f.steps[len(f.steps)-1].Path
}

// version returns what the file is now, with its hash.
func (f *openFile) version() journal.Version {
	if len(f.steps) == 0 {
		return journal.Version{}
	}
	v, err := f.reader.Stat()
	if err != nil { // we have no descriptor of it
		f.isShared = true
		return f.opened
	}
	if h := f.early; h.isCurrent() && h.path == f.path() && !f.isOpen() {
		if early := h.version(); early.Size == v.Size && early.ModTime == v.ModTime {
			v.Hash = early.Hash
			return v
		}
	}
	return f.reader.Hash(f.path(), v)
}
