package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"sync"
)

// containerCgroups are where a container finds its own cgroup, in the form of
// [record.Cgroups]. Outside one they are the root cgroup, which has no limits.
func containerCgroups() map[string]string {
	const top = "/sys/fs/cgroup"
	if exists(top + "/cgroup.controllers") {
		return map[string]string{"": top}
	}
	return map[string]string{"memory": top + "/memory", "pids": top + "/pids", "cpu": top + "/cpu"}
}

// limitsOf reads the limits of a cgroup.
func limitsOf(groups map[string]string) (limits Limits) {
	// "max" is not a number, and leaves the zero.
	scan := func(controller, file string, into ...any) {
		if dir, ok := groups[controller]; ok {
			text, _ := os.ReadFile(filepath.Join(dir, file))
			_, _ = fmt.Sscan(string(text), into...)
		}
	}
	var quota, period int64
	scan("", "memory.max", &limits.Memory)
	scan("", "pids.max", &limits.Pids)
	scan("", "cpu.max", &quota, &period)
	scan("memory", "memory.limit_in_bytes", &limits.Memory)
	scan("pids", "pids.max", &limits.Pids)
	scan("cpu", "cpu.cfs_quota_us", &quota)
	scan("cpu", "cpu.cfs_period_us", &period)
	if limits.Memory >= 1<<62 { // cgroup v1's way to say max
		limits.Memory = 0
	}
	if quota > 0 && period > 0 {
		limits.CPUs = float64(quota) / float64(period)
	}
	return limits
}

// inForce returns the tighter of the sandbox's and the container's limits.
func (r record) inForce() (limits Limits, by string) {
	own, outer := r.Limits, r.ContainerLimits
	limits = Limits{
		Memory: tighter(own.Memory, outer.Memory), CPUs: tighter(own.CPUs, outer.CPUs),
		Pids: tighter(own.Pids, outer.Pids),
	}
	limits.PidsOptional = own.PidsOptional && limits.Pids == own.Pids
	switch limits {
	case own:
		return own, r.LimitsBy
	case outer:
		return outer, "the container"
	}
	return limits, r.LimitsBy + " and the container"
}

func tighter[T int64 | float64](a, b T) T {
	if a == 0 || b == 0 {
		return max(a, b)
	}
	return min(a, b)
}

// outlastProcessLimit readies a process that shares a container's limit on
// processes with the sandbox.
func (r record) outlastProcessLimit(spareThreads int) {
	if r.ContainerLimits.Pids > 0 {
		reserveThreads(spareThreads)
	}
}

// reserveThreads has the runtime start every thread that it will need. At the
// process limit it could start none, and would crash.
func reserveThreads(spare int) {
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
