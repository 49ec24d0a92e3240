package sockets

import (
	"strings"

	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/broker/trap"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/netstat"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
)

// libcSockets are tried by the C library in any program, which does without them. Their refusal is not reported.
var libcSockets = []string{
	"/run/nscd", "/var/run/nscd", "/run/systemd/userdb", "/run/systemd/resolve", "/run/systemd/journal", "/dev/log",
	"/var/lib/sss/pipes", "/run/nslcd", "/run/avahi-daemon", "/run/samba/winbindd", "/run/winbindd",
}

// unixDestination returns an address that leads to the socket that was checked.
func (c call) unixDestination(s socket, given sockaddr) (sockaddr, error) {
	name, isAbstract := given.unixName()
	switch {
	case name == "": // it disconnects, or the kernel rejects it
		return given, nil
	case isAbstract:
		return given, c.checkAbstract(s, name)
	}
	f, _, err := c.FindFile(trap.Path{Dirfd: unix.AT_FDCWD, Text: name}, trap.Lookup{Follows: true})
	if err != nil {
		return nil, err
	}
	b := c.broker
	top, _ := b.View.At(f.Path)
	isMounted := top == f.Path && b.View.Shows(f.Path)
	switch {
	case b.OwnMounts, isMounted, b.View.Writes(f.Path):
		if b.config.Keep && s.kind == unix.SOCK_DGRAM {
			b.table.sweepKept() // or a socket that was closed would still receive
		}
		return unixSockaddr(trap.OwnPath(f.FD)), nil
	case !f.Is(unix.S_IFSOCK):
		return nil, unix.ECONNREFUSED
	case !paths.WithinAny(f.Path, libcSockets):
		c.reportSocket(f.Path, f.Path, "It is a unix socket outside the sandbox. The user can add it to TMUX_MCP_MOUNTS.")
	}
	return nil, errBlocked
}

func (c call) checkAbstract(s socket, name string) error {
	receiver, err := c.broker.receiverAmong(func() ([]netstat.Inode, error) { return netstat.Abstract(name, s.kind) })
	switch {
	case err != nil || receiver == ownReceiver:
		return err
	case receiver == noReceiver:
		return unix.ECONNREFUSED
	}
	c.reportSocket("@"+strings.TrimRight(name[1:], "\x00"), "", "It is an abstract unix socket outside the sandbox, which no setting opens.")
	return unix.EPERM // as Landlock does
}

func (c call) reportSocket(what, mount, why string) {
	c.broker.keeper.Report(spec.Blocked{
		Kind: spec.BlockedNetwork, What: what, Why: "The sandbox blocked " + what + ". " + why, Pane: c.Pane(), Needs: mount,
	})
}
