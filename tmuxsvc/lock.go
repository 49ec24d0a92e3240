package tmuxsvc

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/gofrs/flock"
)

// lockTimeout is the longest wait for a [connectLock].
const lockTimeout = 2 * time.Second

// A connectLock is a lock file that keeps our processes from changing a server
// while one of them connects to it. Up to 3.6, tmux crashes if it has a change
// to announce during a control client's handshake.
//
// It only lowers a risk, so callers go on without a lock that they cannot get.
type connectLock struct {
	path string
	// stuck is set while the last wait timed out, as it does behind a suspended
	// process. Nobody waits then, so that such a process delays us once.
	stuck atomic.Bool
}

func (l *connectLock) forConnect(ctx context.Context) (unlock func()) {
	return l.acquire(ctx, (*flock.Flock).TryLock)
}

func (l *connectLock) forChange(ctx context.Context) (unlock func()) {
	return l.acquire(ctx, (*flock.Flock).TryRLock)
}

func (l *connectLock) acquire(ctx context.Context, try func(*flock.Flock) (bool, error)) (unlock func()) {
	if l.path == "" {
		return func() {}
	}
	file := flock.New(l.path, flock.SetFlag(os.O_CREATE|os.O_RDONLY|syscall.O_NONBLOCK)) // O_NONBLOCK saves four system calls
	locked, err := try(file)
	if errors.Is(err, fs.ErrNotExist) {
		err = os.MkdirAll(filepath.Dir(l.path), 0o700)
	}
	for start := time.Now(); !locked && err == nil && ctx.Err() == nil && !l.stuck.Load(); {
		time.Sleep(time.Millisecond)
		locked, err = try(file)
		l.stuck.Store(time.Since(start) > lockTimeout)
	}
	if locked {
		l.stuck.Store(false)
	}
	return func() { _ = file.Close() }
}
