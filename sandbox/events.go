package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/procfs"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/cgroup"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/keeper"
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
// given events. It omits those of other panes. panePID is the pane's first process, as the
// sandbox sees it.
func (s *Sandbox) Blocked(after Events, panePID int) []Blocked {
	s.dir.AwaitDecisions()
	return s.dir.BlockedSince(after.blockedOffset, panePID)
}

// RegisterPane tells the sandbox of a process that its server has started. When memory
// runs out, that process and its children are killed before the server, and the
// server's own memory does not count. The pid is as the sandbox sees it. Without
// a memory limit it does nothing.
func (s *Sandbox) RegisterPane(ctx context.Context, pid int) error {
	if limits, _ := s.record.LimitsInForce(); limits.Memory == 0 {
		return nil
	}
	// The sandbox chose the pid, and without a pid namespace it could be anyone's.
	isIt := func(p procfs.Process) bool { return p.PID == pid }
	if !s.record.Tier.HasNamespaces() && !slices.ContainsFunc(procfs.All().Descendants(s.record.SpawnerPID), isIt) {
		return fmt.Errorf("process %d is not in sandbox %s", pid, s.Name())
	}
	_, err := keeper.Ask(ctx, s.dir, s.record, keeper.Request{Kind: keeper.PlaceProcesses})
	return errors.Join(err, os.WriteFile(filepath.Join(s.ProcDir(), strconv.Itoa(pid), "oom_score_adj"), []byte("900"), 0))
}
