package tmuxsvc

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// gatePatience keeps a process that hangs from holding up the others.
const gatePatience = 3 * time.Second

// A gate is a lock file that keeps our processes from changing a server while
// one of them connects to it. Up to 3.6, tmux crashes, with every pane, if it
// has a change to announce while a control client is introducing itself.
//
// It only lowers a risk, so a gate that cannot be had is passed without it.
type gate string

func (g gate) connecting(ctx context.Context) (leave func()) { return g.enter(ctx, syscall.LOCK_EX) }
func (g gate) changing(ctx context.Context) (leave func())   { return g.enter(ctx, syscall.LOCK_SH) }

func (g gate) enter(ctx context.Context, how int) (leave func()) {
	fd, err := g.open()
	if err != nil {
		return func() {}
	}
	for start := time.Now(); ctx.Err() == nil && time.Since(start) < gatePatience; time.Sleep(time.Millisecond) {
		if !errors.Is(syscall.Flock(fd, how|syscall.LOCK_NB), syscall.EWOULDBLOCK) {
			break
		}
	}
	return func() {
		_ = syscall.Flock(fd, syscall.LOCK_UN) // a child that is starting may share the descriptor
		_ = syscall.Close(fd)
	}
}

// open is on the path of every command, so it spares the cost of an [os.File].
func (g gate) open() (fd int, err error) {
	const flags = syscall.O_RDONLY | syscall.O_CREAT | syscall.O_CLOEXEC
	if g == "" {
		return 0, os.ErrNotExist
	}
	if fd, err = syscall.Open(string(g), flags, 0o600); errors.Is(err, syscall.ENOENT) && os.MkdirAll(filepath.Dir(string(g)), 0o700) == nil {
		return syscall.Open(string(g), flags, 0o600)
	}
	return fd, err
}
