package sandbox

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// Events counts the times that a sandbox ran into its limits. Take one before a
// command and one after. The counts are the whole sandbox's, so commands that
// overlap share them.
type Events struct {
	// OOMKills counts processes killed for want of memory.
	OOMKills uint64 `json:"oom_kills,omitempty"`
	// ForksRefused counts processes and threads that the process limit refused.
	// It stays zero where that limit is an rlimit, which keeps no count.
	ForksRefused uint64 `json:"forks_refused,omitempty"`
	// Throttled counts the tenths of a second in which the CPU limit held it back.
	Throttled uint64 `json:"throttled,omitempty"`
	// DenialOffset is a position for [Sandbox.Denials].
	DenialOffset int64 `json:"denial_offset,omitempty"`
}

// LimitSince names the limit that was hit after before: "memory", "pids", "cpus"
// or "". The CPU limit only slows, so it counts from half a second of that.
func (e Events) LimitSince(before Events) string {
	const noticeable = 5
	switch {
	case e.OOMKills > before.OOMKills:
		return "memory"
	case e.ForksRefused > before.ForksRefused:
		return "pids"
	case e.Throttled >= before.Throttled+noticeable:
		return "cpus"
	}
	return ""
}

// Events returns the counts so far. It reads one small file for each limit.
func (s *Sandbox) Events() Events {
	var e Events
	if s.record.LimitsBy != byRlimit {
		e.add(s.record.Limits, s.record.Cgroups)
	}
	if s.record.ContainerLimits != (Limits{}) {
		e.add(s.record.ContainerLimits, containerCgroups())
	}
	if len(s.record.Spec.Network.Allow) > 0 {
		if info, err := os.Stat(s.place.denials()); err == nil {
			e.DenialOffset = info.Size()
		}
	}
	return e
}

func (e *Events) add(limits Limits, groups map[string]string) {
	if v1 := groups["memory"]; limits.Memory > 0 && v1 != "" {
		e.OOMKills += counter(v1, "memory.oom_control", "oom_kill")
	} else if limits.Memory > 0 {
		e.OOMKills += counter(groups[""], "memory.events", "oom_kill")
	}
	if limits.Pids > 0 {
		e.ForksRefused += counter(cmp.Or(groups["pids"], groups[""]), "pids.events", "max")
	}
	if limits.CPUs > 0 {
		e.Throttled += counter(cmp.Or(groups["cpu"], groups[""]), "cpu.stat", "nr_throttled")
	}
}

const byRlimit = "rlimit"

func counter(dir, file, key string) uint64 {
	// It is read twice for each command, where an [os.File] would take ten system calls for these three.
	fd, err := syscall.Open(filepath.Join(dir, file), syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return 0
	}
	defer syscall.Close(fd)
	var data [1024]byte
	size, _ := syscall.Read(fd, data[:])
	for line := range strings.Lines(string(data[:max(size, 0)])) {
		if value, ok := strings.CutPrefix(line, key+" "); ok {
			n, _ := strconv.ParseUint(strings.TrimSpace(value), 10, 64)
			return n
		}
	}
	return 0
}

// Denials explains, a sentence each and without repeats, the first few
// connections that the proxy refused after the given events.
func (s *Sandbox) Denials(after Events) []string {
	const maxBytes, maxDenials = 64 << 10, 10
	if len(s.record.Spec.Network.Allow) == 0 {
		return nil
	}
	log, err := os.Open(s.place.denials())
	if err != nil {
		return nil
	}
	defer log.Close()
	if info, err := log.Stat(); err == nil && info.Size() < after.DenialOffset {
		after.DenialOffset = 0 // the log filled up and began again
	}
	data, _ := io.ReadAll(io.NewSectionReader(log, after.DenialOffset, maxBytes))
	var denials []string
	seen := map[string]bool{}
	for line := range strings.Lines(string(data)) {
		line, whole := strings.CutSuffix(line, "\n")
		if _, text, _ := strings.Cut(line, " "); whole && !seen[text] && len(denials) < maxDenials {
			seen[text] = true
			denials = append(denials, text)
		}
	}
	return denials
}

// MarkWork makes a process, and what it starts from now on, the first to be
// killed when memory runs out, so that a server beside it survives. The pid is
// as the sandbox sees it. Without a memory limit it does nothing.
func (s *Sandbox) MarkWork(pid int) error {
	if limits, _ := s.record.inForce(); limits.Memory == 0 {
		return nil
	}
	// The sandbox chose the pid, and without a pid namespace it could be anyone's.
	if s.record.Tier != Namespaces && !descends(processTable(), pid, s.record.SpawnerPID) {
		return fmt.Errorf("process %d is not in sandbox %s", pid, s.Name())
	}
	return os.WriteFile(filepath.Join(s.ProcDir(), strconv.Itoa(pid), "oom_score_adj"), []byte("900"), 0)
}
