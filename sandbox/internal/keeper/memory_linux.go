package keeper

import (
	"slices"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/procfs"
)

// placeProcesses keeps the server, and nothing else, outside the memory limit.
func (k *keeper) placeProcesses(findServer bool) {
	if k.split == nil {
		return
	}
	if findServer && len(k.record.Spec.Programs) > 0 {
		table := procfs.All().Descendants(k.record.SpawnerPID)
		for _, p := range table {
			// Its clients have the same name and parent, and no children.
			hasChildren := slices.ContainsFunc(table, func(child procfs.Process) bool { return child.Parent == p.PID })
			if p.Parent == k.record.SpawnerPID && p.Runs(k.record.Spec.Programs[0]) && hasChildren {
				k.server = p.PID
				k.split.Exempt(p.PID)
				break
			}
		}
	}
	k.split.LimitAllBut(k.server)
}
