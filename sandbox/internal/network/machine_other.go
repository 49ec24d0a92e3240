//go:build !linux

package network

import "net/netip"

func kindHere(address netip.Addr) addressKind { return kindOf(address) }

func isNeighbourContainer(netip.Addr) bool { return false }
