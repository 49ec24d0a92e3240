//go:build linux && full

package sandbox

import (
	"os"
	"sync"
	"sync/atomic"
	"testing"
)

// A rename anywhere on the machine can make runc fall back on chroot, which a
// container's seccomp profile must then allow. The race needs two free processors,
// and disturbs whatever else starts a container, so only a full run has it.
func TestStartAmidRenames(t *testing.T) {
	from := writeFile(t, tempDir(t)+"/file", "")
	var started atomic.Bool
	var renamer sync.WaitGroup
	defer renamer.Wait()
	defer started.Store(true)
	renamer.Go(func() {
		for to := from + "2"; !started.Load() && os.Rename(from, to) == nil; {
			from, to = to, from
		}
	})
	for range 10 {
		open(t, newSpec(t, Namespaces))
	}
}
