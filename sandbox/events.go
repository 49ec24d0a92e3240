package sandbox

import (
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/cgroup"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
)

// Events counts the times that a sandbox ran into its limits. Take one before a
// command and one after. The counts are the whole sandbox's, so commands that
// overlap share them. It is also a position for [Sandbox.Blocked].
type Events struct {
	cgroup.Counts
	blockedOffset int64
}

// LimitSince names the limit that was hit since the earlier counts: "memory", "pids", "cpus"
// or "". The CPU limit counts only after half a second of throttling.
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
	if s.record.LimitsBy != cgroup.ByRlimit {
		e.Add(s.record.Limits, s.record.Cgroups)
	}
	if s.record.ContainerLimits != (Limits{}) {
		e.Add(s.record.ContainerLimits, cgroup.OfContainer())
	}
	e.blockedOffset = s.dir.BlockedOffset()
	return e
}

// Blocked is a file or a connection that the sandbox stopped.
type Blocked = spec.Blocked

// Blocked returns the first few distinct files and connections that were blocked after the
// given events, outside all panes.
func (s *Sandbox) Blocked(after Events) []Blocked { return s.BlockedFor(after, 0, "") }

// BlockedFor is [Sandbox.Blocked] with those of a command too. panePID is its pane's first
// process, as the sandbox sees it.
func (s *Sandbox) BlockedFor(after Events, panePID int, command string) []Blocked {
	s.dir.AwaitDecisions()
	return s.dir.BlockedSince(after.blockedOffset, panePID, command)
}
