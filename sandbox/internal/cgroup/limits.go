// Package cgroup enforces a sandbox's limits, and counts the times that they are hit.
package cgroup

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/internal/sys/procfs"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
)

// ByRlimit says that RLIMIT_NPROC enforces the limit, with no cgroup.
const ByRlimit = "rlimit"

// workGroup is the cgroup, below a sandbox's own, that has its memory limit.
const workGroup = "work"

// Paths maps controllers to their directories. That of cgroup v2 is under "".
type Paths map[string]string

// InContainer reports whether we run in a container.
func InContainer() bool { return paths.Exists("/.dockerenv") || paths.Exists("/run/.containerenv") }

// OfContainer returns where a container finds its own cgroup. Outside one, that
// is the root cgroup, which has no limits.
func OfContainer() Paths {
	const top = "/sys/fs/cgroup"
	if paths.Exists(top + "/cgroup.controllers") {
		return Paths{"": top}
	}
	return Paths{"memory": top + "/memory", "pids": top + "/pids", "cpu": top + "/cpu"}
}

// Limits reads the limits that the kernel has.
func (p Paths) Limits() (limits spec.Limits) {
	// "max" is not a number, and leaves the zero.
	scan := func(controller, file string, into ...any) {
		if dir, ok := p[controller]; ok {
			text, _ := os.ReadFile(filepath.Join(dir, file))
			_, _ = fmt.Sscan(string(text), into...)
		}
	}
	var quota, period int64
	for _, below := range []string{".", workGroup} {
		scan("", below+"/memory.max", &limits.Memory)
		scan("memory", below+"/memory.limit_in_bytes", &limits.Memory)
	}
	scan("", "pids.max", &limits.Pids)
	scan("", "cpu.max", &quota, &period)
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

// Counts are the times that limits were hit.
type Counts struct {
	// OOMKills counts processes killed for want of memory.
	OOMKills uint64
	// ForksRefused counts processes and threads that the process limit refused.
	ForksRefused uint64
	// Throttled counts the tenths of a second in which the CPU limit held processes back.
	Throttled uint64
}

// Add adds the counts of a cgroup. It reads one small file for each limit.
func (c *Counts) Add(limits spec.Limits, p Paths) {
	switch v1 := p["memory"]; {
	case limits.Memory == 0:
	case v1 != "": // which does not count for the groups below
		c.OOMKills += counter(v1, "memory.oom_control", "oom_kill") + counter(v1, workGroup+"/memory.oom_control", "oom_kill")
	default:
		c.OOMKills += counter(p[""], "memory.events", "oom_kill")
	}
	if limits.Pids > 0 {
		c.ForksRefused += counter(cmp.Or(p["pids"], p[""]), "pids.events", "max")
	}
	if limits.CPUs > 0 {
		c.Throttled += counter(cmp.Or(p["cpu"], p[""]), "cpu.stat", "nr_throttled")
	}
}

func counter(dir, file, key string) uint64 {
	data, _ := procfs.ReadFile(filepath.Join(dir, file)) // a missing one counts nothing
	for line := range strings.Lines(string(data)) {
		if value, ok := strings.CutPrefix(line, key+" "); ok {
			n, _ := strconv.ParseUint(strings.TrimSpace(value), 10, 64)
			return n
		}
	}
	return 0
}
