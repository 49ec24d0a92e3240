package sandbox

import (
	"context"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sys/unix"
)

// pollInterval paces the waits for another process's start or stop.
const pollInterval = 2 * time.Millisecond

// place is a sandbox's directory. Only home, shared, tmp and sockets are ever
// writable from inside.
type place string

func sandboxesDir(stateDir string) string { return filepath.Join(stateDir, "sandboxes") }

func placeOf(stateDir, name string) place { return place(filepath.Join(sandboxesDir(stateDir), name)) }

func (p place) join(names ...string) string { return filepath.Join(string(p), filepath.Join(names...)) }

func (p place) name() string { return filepath.Base(string(p)) }

// These may outlast the sandbox.
func (p place) recordFile() string { return p.join("sandbox.json") }
func (p place) useFile() string    { return p.join("in-use") }
func (p place) home() string       { return p.join("home") }
func (p place) changes() string    { return p.join("changes") }
func (p place) log() string        { return p.join("keeper.log") }

// control is a FIFO that the keeper holds open for as long as it lives. Unlike
// a pid, that says nothing stale after a reboot or in another container.
func (p place) control() string { return p.join("control") }

// These go when it stops.
func (p place) run() string                { return p.join("run") }
func (p place) instance(id string) string  { return p.join("run", "id-"+id) }
func (p place) shared() string             { return p.join("run", "shared") }
func (p place) tmp() string                { return p.join("run", "tmp") }
func (p place) sockets() string            { return p.join("run", "s") }
func (p place) denials() string            { return p.join("run", "denials") }
func (p place) spawnSocket() string        { return p.join("run", "spawn.sock") }
func (p place) support(n ...string) string { return p.join("run", "support", filepath.Join(n...)) }

// openControl opens the FIFO for writing, which fails unless a keeper lives.
func (p place) openControl() (int, error) {
	return unix.Open(p.control(), unix.O_WRONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
}

func (p place) alive() bool {
	fd, err := p.openControl()
	if err == nil {
		_ = unix.Close(fd)
	}
	return err == nil
}

// touch notes that the sandbox was in use just now.
func (p place) touch() {
	now := time.Now()
	_ = os.Chtimes(p.useFile(), now, now)
}

// lockFile guards starting and stopping. Lock files cannot be removed safely,
// so names share a fixed number of them.
func (p place) lockFile() string {
	return filepath.Join(filepath.Dir(string(p)), fmt.Sprintf(".lock-%02x", byte(crc32.ChecksumIEEE([]byte(p.name())))))
}

func lock(ctx context.Context, path string) (*flock.Flock, error) {
	l := flock.New(path)
	if _, err := l.TryLockContext(ctx, pollInterval); err != nil {
		return nil, fmt.Errorf("wait for another tmux-mcp to release %s: %w", path, err)
	}
	return l, nil
}

func places(stateDir string) ([]place, error) {
	entries, err := os.ReadDir(sandboxesDir(stateDir))
	if os.IsNotExist(err) {
		return nil, nil
	}
	var all []place
	for _, entry := range entries {
		if entry.IsDir() && CheckName(entry.Name()) == nil {
			all = append(all, placeOf(stateDir, entry.Name()))
		}
	}
	return all, err
}

// withShortPath calls use with a name for path that fits a socket address.
func withShortPath[T any](path string, use func(string) (T, error)) (T, error) {
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		var none T
		return none, err
	}
	defer dir.Close()
	return use(fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), filepath.Base(path)))
}

func pause(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(pollInterval):
		return nil
	}
}
