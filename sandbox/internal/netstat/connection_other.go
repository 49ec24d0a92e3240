//go:build !linux

package netstat

import "net/netip"

// Connected finds no socket on this system, which has no sandboxes.
func Connected(_, _ netip.AddrPort) Inode { return 0 }
