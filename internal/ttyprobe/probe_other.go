//go:build !linux

package ttyprobe

import (
	"errors"
	"fmt"
	"os/exec"
	"strconv"
	"strings"
)

// Leader returns the foreground process group of the terminal of panePID.
// With no procfs, it asks ps.
func Leader(_ string, panePID int) (int, error) {
	group, err := ps("tpgid=", panePID)
	if err != nil {
		return 0, fmt.Errorf("process %d: %w", panePID, err)
	}
	return strconv.Atoi(group)
}

// Probe describes the foreground of the terminal of panePID, as far as ps can.
func Probe(procDir string, panePID int) (Foreground, error) {
	leader, err := Leader(procDir, panePID)
	if err != nil {
		return Foreground{}, err
	}
	args, _ := ps("args=", leader) // the leader may have ended
	return Foreground{Leader: leader, PID: leader, Argv: strings.Fields(args), Input: Unknown}, nil
}

// Print needs a procfs to find the terminal by.
func Print(string, int, string) error { return errors.ErrUnsupported }

func ps(column string, pid int) (string, error) {
	out, err := exec.Command("ps", "-o", column, "-p", strconv.Itoa(pid)).Output()
	return strings.TrimSpace(string(out)), err
}
