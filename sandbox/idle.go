package sandbox

import (
	"slices"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/procfs"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spawner"
)

// shells are the programs, besides [Spec.Programs], that count as idle while they wait at a prompt.
var shells = []string{"sh", "ash", "dash", "bash", "zsh", "fish"}

// Idle reports whether nothing runs in the sandbox but its server, shells that
// wait at a prompt, and sleeping helpers of the server whose arguments name
// [Sandbox.SharedDir]. In doubt it is not idle.
func (s *Sandbox) Idle() bool {
	first, programs := s.record.SpawnerPID, s.record.Spec.Programs
	if !slices.Contains(procfs.Process{PID: first}.Args(), spawner.Role) {
		return false // it lives in a pid namespace that we cannot see
	}
	table := slices.DeleteFunc(procfs.All().Descendants(first), func(p procfs.Process) bool { return p.State == 'Z' })
	isParent, isHelper := map[int]bool{}, map[int]bool{}
	for _, p := range table {
		isParent[p.Parent] = true
	}
	for _, p := range table { // parents come first
		var expected bool
		switch {
		case p.HasTerminal():
			// The first process on a terminal may be a script that waits for the real shell.
			launcher := p.Session == p.PID && isParent[p.PID]
			waits := p.Interactive || launcher
			expected = waits && slices.ContainsFunc(slices.Concat(shells, programs), p.Runs)
		case len(programs) > 0 && p.Runs(programs[0]):
			expected = true
		case p.Parent != first:
			isHelper[p.PID] = isHelper[p.Parent] || strings.Contains(strings.Join(p.Args(), " "), s.SharedDir())
			expected = isHelper[p.PID]
		}
		if !expected || p.State != 'S' {
			return false
		}
	}
	return true
}
