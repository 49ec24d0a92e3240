package changes

import (
	"io"
	"io/fs"
	"os"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/gitrepo"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/journal"
)

// `git status` rewrites the index, on either side, and stages nothing by that. So an
// index is compared by a digest of what it stages, and not by its bytes or its stamp.

// indexDigest returns zero for anything but a git index that can be read.
func indexDigest(root *os.Root, name string, info fs.FileInfo) journal.Hash {
	if info == nil || !journal.MayBeIndex(name) || !info.Mode().IsRegular() || info.Size() > journal.MaxIndex {
		return journal.Hash{}
	}
	file, err := open(root, name, info)
	if err != nil {
		return journal.Hash{}
	}
	defer file.Close()
	data := make([]byte, info.Size())
	if _, err := io.ReadFull(file, data); err != nil {
		return journal.Hash{}
	}
	digest, _ := gitrepo.IndexDigest(data)
	return digest
}

// compareIndex reports whether the sandbox staged nothing in an index, and whether the user
// staged nothing. Both are false for any other file.
func (c *comparison) compareIndex(name string, before, after fs.FileInfo) (sameInside, sameOutside bool) {
	outside := indexDigest(c.workspace, name, before)
	if outside == (journal.Hash{}) {
		return false, false
	}
	inside := indexDigest(c.upper, name, after)
	recorded, isRecorded := c.baseline.Indexes[name]
	return inside == outside || isRecorded && inside == recorded, outside == recorded
}

// recordIndex does nothing for a file that is no index.
func (b *baseline) recordIndex(workspace *os.Root, name string, info fs.FileInfo) {
	if digest := indexDigest(workspace, name, info); digest != (journal.Hash{}) {
		b.Indexes[name] = digest
	}
}
