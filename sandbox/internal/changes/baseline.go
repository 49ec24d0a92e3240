package changes

import (
	"bufio"
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/journal"
)

const baselineVersion = 1

// baseline is stored with gob, since file names need not be UTF-8.
type baseline struct {
	Version int
	// Workspace is each path as the sandbox found it, or as Apply left it.
	Workspace map[string]stamp
	// Applied is each applied path as it then was in the upper directory.
	Applied map[string]stamp
	// Indexes has the digest of each git index in Workspace. The first release kept none.
	Indexes map[string]journal.Hash
}

func newBaseline() *baseline {
	return &baseline{Workspace: map[string]stamp{}, Applied: map[string]stamp{}, Indexes: map[string]journal.Hash{}}
}

// A stamp changes whenever a file does, and costs no reading. It is zero for a
// missing path. Inode numbers are left out: not every file system keeps them.
type stamp struct {
	Exists            bool
	Mode              fs.FileMode
	Size              int64
	Modified, Changed int64
}

func stampOf(info fs.FileInfo) stamp {
	switch {
	case info == nil:
		return stamp{}
	case info.IsDir():
		return stamp{Exists: true, Mode: modeOf(info)}
	}
	return stamp{true, modeOf(info), info.Size(), info.ModTime().UnixNano(), changeTime(statOf(info))}
}

func statOf(info fs.FileInfo) *syscall.Stat_t { return info.Sys().(*syscall.Stat_t) }

// Begin records the state of the workspace, against which later edits from
// outside are found. Call it before each mount. While the upper directory holds
// earlier work, the baseline of that work is kept. Otherwise Begin calls visit for each file.
func (o Overlay) Begin(visit func(path string, info fs.FileInfo)) error {
	if earlier, _ := os.ReadDir(o.Upper); len(earlier) > 0 {
		if _, err := loadBaseline(o.Baseline); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if err := os.MkdirAll(filepath.Dir(o.Baseline), 0o700); err != nil {
		return err
	}
	top, err := filepath.EvalSymlinks(o.Workspace)
	if err != nil {
		return err
	}
	root, err := os.OpenRoot(top)
	if err != nil {
		return err
	}
	defer root.Close()
	recorded := newBaseline()
	recorded.Version = baselineVersion
	err = filepath.Walk(top, func(name string, info fs.FileInfo, err error) error {
		// What cannot be read now counts as changed outside, should it matter later.
		if info == nil {
			return nil
		}
		visit(name, info)
		relative, relErr := filepath.Rel(top, name)
		recorded.Workspace[relative] = stampOf(info)
		recorded.recordIndex(root, relative, info)
		if err != nil && name == top {
			return err
		}
		return relErr
	})
	if err != nil {
		return fmt.Errorf("record the workspace's state: %w", err)
	}
	return recorded.save(o.Baseline)
}

func loadBaseline(path string) (*baseline, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("read the workspace's baseline: %w", err)
	}
	defer file.Close()
	loaded := newBaseline()
	err = gob.NewDecoder(bufio.NewReader(file)).Decode(loaded)
	if loaded.Version > baselineVersion {
		return nil, fmt.Errorf("%s was written by a newer tmux-mcp (format %d): upgrade this one", path, loaded.Version)
	}
	if err != nil {
		return nil, fmt.Errorf("the baseline %s is damaged: %w", path, err)
	}
	return loaded, nil
}

func (b *baseline) save(path string) error {
	var data bytes.Buffer
	if err := gob.NewEncoder(&data).Encode(b); err != nil {
		return err
	}
	return paths.Replace(path, data.Bytes())
}
