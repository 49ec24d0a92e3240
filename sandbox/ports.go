package sandbox

import (
	"cmp"
	"fmt"
	"net/netip"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/procfs"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/netstat"
)

// Port is a TCP port on which a process in the sandbox listens.
type Port struct {
	Address netip.AddrPort
	// PID and Session are as the sandbox sees them. The process chose the name Program.
	PID, Session int
	Program      string
	// ForegroundOf is the session in whose foreground job the process is, or zero.
	ForegroundOf int
	// Published says that it also answers outside the sandbox, on this machine or in this container.
	Published bool
	// Note says what the user's browser needs to reach it, unless that is nothing.
	Note string
}

// Ports returns the ports that listen in the sandbox, in order.
func (s *Sandbox) Ports() (ports []Port, err error) {
	if !s.Running() {
		return nil, s.stopped()
	}
	proc, first := s.ProcDir(), s.record.SpawnerPID
	if s.record.Tier.HasNamespaces() {
		first = 1
	}
	listeners, err := netstat.Table(filepath.Join(proc, strconv.Itoa(first), "net"), netstat.TCP)
	if err != nil {
		return nil, fmt.Errorf("list the ports of sandbox %s: %w", s.Name(), err)
	}
	// A parent comes first, and so stands for the workers that share its socket.
	processes := procfs.AllIn(proc).Descendants(first)
	for _, p := range processes {
		held := netstat.Held(filepath.Join(proc, strconv.Itoa(p.PID)))
		for _, listener := range listeners {
			isListed := slices.ContainsFunc(ports, func(port Port) bool { return port.Address == listener.Address })
			if held[listener.Inode] != "" && !isListed {
				port := describePort(s.record.Spec, listener.Address, p)
				port.ForegroundOf = processes.ForegroundOf(p)
				ports = append(ports, port)
			}
		}
	}
	slices.SortFunc(ports, func(a, b Port) int {
		return cmp.Or(cmp.Compare(a.Address.Port(), b.Address.Port()), a.Address.Compare(b.Address))
	})
	return ports, nil
}

func describePort(s Spec, address netip.AddrPort, p procfs.Process) Port {
	number := address.Port()
	port := Port{Address: address, PID: p.PID, Session: p.Session, Program: p.Name, Published: s.Published().Has(number)}
	if !port.Published {
		port.Note = fmt.Sprintf("Port %d answers only inside the sandbox, until the user adds it to TMUX_MCP_PUBLISH.", number)
	}
	if !s.InImage {
		return port
	}
	if port.Note != "" {
		port.Note += " "
	}
	port.Note += fmt.Sprintf("To open port %d from outside the container, the user starts it with `docker run -p 127.0.0.1:%[1]d:%[1]d`", number)
	if address.Addr().IsLoopback() {
		port.Note += ", and the server must listen on 0.0.0.0, not on " + address.Addr().String()
	}
	port.Note += "."
	return port
}
