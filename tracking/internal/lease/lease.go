// Package lease tells other processes that this one is at work on a file.
//
// A lock on the file shows at once that its holder has ended, and the file's
// modification time, which the holder renews, shows that it is suspended. Nobody
// ever waits for a lease, so whoever takes over from a suspended holder must see
// to it that the holder does no harm when it resumes.
package lease

import (
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/gofrs/flock"
)

const (
	renewEvery = time.Second
	// Expiry is how long a lease lasts without being renewed.
	Expiry = 3 * time.Second
	// lockTimeout outlasts the moment for which [Check] holds the lock.
	lockTimeout = 100 * time.Millisecond
)

// State is what is known of a file's holders.
type State int

// A lease is Free with no holder, Held while it is renewed, and Expired if its holder has
// stopped renewing it.
const (
	Free State = iota
	Held
	Expired
)

// O_NONBLOCK saves the runtime four system calls.
func newLock(path string) *flock.Flock {
	return flock.New(path, flock.SetFlag(os.O_RDONLY|syscall.O_NONBLOCK))
}

// Check returns the state of the lease on a file. A missing file is free.
func Check(path string) State {
	info, err := os.Stat(path)
	if err != nil {
		return Free
	}
	lock := newLock(path)
	defer lock.Close()
	if locked, _ := lock.TryLock(); locked {
		return Free
	}
	if time.Since(info.ModTime()).Abs() > Expiry {
		return Expired
	}
	return Held
}

// Lease is this process's hold on a file.
type Lease struct {
	mu    sync.Mutex
	lock  *flock.Flock
	timer *time.Timer
}

// Share takes a lease on an existing file, beside any other holder's.
func Share(path string) *Lease {
	lock := newLock(path)
	retry(lock.TryRLock)
	return renew(lock, lock.TryRLock)
}

// Acquire takes the only lease on an existing file. It returns nil if there is one already.
func Acquire(path string) *Lease {
	lock := newLock(path)
	if !retry(lock.TryLock) {
		return nil
	}
	_ = os.Chtimes(path, time.Time{}, time.Now())
	return renew(lock, lock.TryLock)
}

func retry(try func() (bool, error)) bool {
	for deadline := time.Now().Add(lockTimeout); ; time.Sleep(time.Millisecond) {
		if locked, err := try(); locked || err != nil || time.Now().After(deadline) {
			return locked
		}
	}
}

func renew(lock *flock.Flock, relock func() (bool, error)) *Lease {
	l := &Lease{lock: lock}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.timer = time.AfterFunc(renewEvery, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.lock != nil {
			_, _ = relock() // in case it could not be had at first
			_ = os.Chtimes(lock.Path(), time.Time{}, time.Now())
			l.timer.Reset(renewEvery)
		}
	})
	return l
}

// Release ends the lease. Call it once.
func (l *Lease) Release() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.timer.Stop()
	_ = l.lock.Close()
	l.lock = nil
}
