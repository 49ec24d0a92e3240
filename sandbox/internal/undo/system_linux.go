package undo

import (
	"errors"

	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/journal"
)

// renameToNew renames, unless the new name is taken.
func renameToNew(fromDir int, from string, toDir int, to string) error {
	err := unix.Renameat2(fromDir, from, toDir, to, unix.RENAME_NOREPLACE)
	if !errors.Is(err, unix.EINVAL) {
		return err
	}
	// Network file systems, and Docker Desktop's file sharing, lack the flag.
	source, _, _ := journal.Lstat(fromDir, from)
	if taken, _, _ := journal.Lstat(toDir, to); taken.Exists() && source.Exists() {
		return unix.EEXIST
	}
	return unix.Renameat(fromDir, from, toDir, to)
}

// makeNode makes a FIFO, or the file of a socket.
func makeNode(dir int, name string, mode uint32) error { return unix.Mknodat(dir, name, mode, 0) }
