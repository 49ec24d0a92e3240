//go:build !linux

package ttyprobe

import (
	"errors"
	"fmt"
	"os/exec"
	"strconv"
	"strings"
)

// Probe describes the foreground of the terminal of panePID, as far as ps can.
func Probe(_ string, panePID int) (Foreground, error) {
	group, err := ps("tpgid=", panePID)
	if err != nil {
		return Foreground{}, fmt.Errorf("process %d: %w", panePID, err)
	}
	leader, err := strconv.Atoi(group)
	if err != nil {
		return Foreground{}, err
	}
	args, _ := ps("args=", leader) // the leader may have ended
	return Foreground{Leader: leader, PID: leader, Argv: strings.Fields(args), Input: Unknown}, nil
}

// Print is not supported: it needs a procfs to find the terminal.
func Print(string, int, string) error { return errors.ErrUnsupported }

func ps(column string, pid int) (string, error) {
	out, err := exec.Command("ps", "-o", column, "-p", strconv.Itoa(pid)).Output()
	return strings.TrimSpace(string(out)), err
}
