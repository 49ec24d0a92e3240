package cgroup

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/opencontainers/cgroups"
)

// ServerAllowance is the memory that the server may use beyond the sandbox's
// limit. tmux keeps scrollback in its own memory: up to 170 MB for 50,000 coloured lines.
const ServerAllowance = 1 << 30

// Split keeps the server's memory from counting against the memory limit. It
// moves the limit to a cgroup below the sandbox's, and only then raises the
// sandbox's own, so that after an error the limit still holds.
type Split struct{ server, work string }

// SplitMemory makes the split. Without a memory limit it returns nil.
func (g *Group) SplitMemory() (*Split, error) {
	if g.Limits.Memory == 0 {
		return nil, nil
	}
	top, isV1 := cmp.Or(g.Paths["memory"], g.Paths[""]), g.Paths["memory"] != ""
	s := &Split{filepath.Join(top, "server"), filepath.Join(top, workGroup)}
	if err := errors.Join(os.Mkdir(s.server, 0o755), os.Mkdir(s.work, 0o755), moveAll(top, s.work)); err != nil {
		return nil, err
	}
	limit, raised := strconv.FormatInt(g.Limits.Memory, 10), strconv.FormatInt(g.Limits.Memory+ServerAllowance, 10)
	steps := [][3]string{{top, "cgroup.subtree_control", "+memory"}, {s.work, "memory.max", limit}, {top, "memory.max", raised}}
	if isV1 {
		const memory, withSwap = "memory.limit_in_bytes", "memory.memsw.limit_in_bytes"
		steps = [][3]string{{s.work, memory, limit}, {s.work, withSwap, limit}, {top, withSwap, raised}, {top, memory, raised}}
		if g.Config.MemorySwap == 0 { // this kernel does not account for swap
			steps = slices.Delete(steps, 1, 3)
		}
	}
	for _, step := range steps {
		if err := cgroups.WriteFile(step[0], step[1], step[2]); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// Exempt moves the server out of the limit.
func (s *Split) Exempt(server int) { _ = cgroups.WriteCgroupProc(s.server, server) } // it may have ended

// LimitAllBut moves back under the limit what the server has started.
func (s *Split) LimitAllBut(server int) { _ = moveAll(s.server, s.work, server) }

func moveAll(from, to string, except ...int) error {
	pids, err := cgroups.GetPids(from)
	for _, pid := range pids {
		if !slices.Contains(except, pid) {
			err = errors.Join(err, cgroups.WriteCgroupProc(to, pid))
		}
	}
	return err
}
