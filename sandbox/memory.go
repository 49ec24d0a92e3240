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
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/keeper"
)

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
