package files

import (
	"time"

	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/broker/trap"
)

// umasks remembers callers' umasks, since reading one from /proc costs more than creating a file.
type umasks struct {
	// own is the spawner's.
	own int
	// byThread caches each thread's umask, and cleared is when it was last emptied.
	byThread map[uint32]int
	cleared  time.Time
	// changed is when a process last called umask.
	changed time.Time
}

// umaskAge is long enough for a call of umask to take effect, and too short for a thread's id to be used again.
const umaskAge = 20 * time.Millisecond

func (t table) trapUmask() {
	u := &t.broker.umasks
	u.own, u.byThread = unix.Umask(0), map[uint32]int{}
	unix.Umask(u.own)
	t.On(unix.SYS_UMASK, t.change(func(call) trap.Answer {
		u.changed = time.Now()
		clear(u.byThread)
		return trap.Proceed
	}))
}

func (c call) umask() (int, error) {
	u, now := &c.broker.umasks, time.Now()
	if now.Sub(u.cleared) > umaskAge {
		u.cleared = now
		clear(u.byThread)
	}
	if mask, known := u.byThread[c.Thread]; known {
		return mask, nil
	}
	s, err := c.Status()
	mask := int(s.Number("Umask", 8))
	if err == nil && now.Sub(u.changed) > umaskAge {
		u.byThread[c.Thread] = mask
	}
	return mask, err
}

// withUmask runs create with the caller's umask, which the kernel applies unless the directory has a default ACL.
func (c call) withUmask(create func() error) error {
	mask, err := c.umask()
	if err != nil {
		return err
	}
	if own := c.broker.umasks.own; mask != own {
		unix.Umask(mask)
		defer unix.Umask(own)
	}
	return create()
}
