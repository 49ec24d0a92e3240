// Package confine restricts a thread with Linux's own means: capabilities,
// Landlock and seccomp. Each passes from the thread to the processes that it starts.
package confine

import (
	"runtime"
	"sync"
)

// ReserveThreads has the runtime start every thread that it will need. At the
// process limit it could start none, and would crash.
func ReserveThreads(spare int) {
	var held sync.WaitGroup
	release := make(chan struct{})
	defer close(release)
	held.Add(spare)
	for range spare {
		go func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			held.Done()
			<-release
		}()
	}
	held.Wait()
}
