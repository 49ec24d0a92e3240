package netstat

import (
	"net"
	"net/netip"
	"slices"
	"testing"
)

func TestBothSourcesFindOurSockets(t *testing.T) {
	stream, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer stream.Close()
	packets, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer packets.Close()
	held := Held("/proc/self")
	for protocol, text := range map[Protocol]string{TCP: stream.Addr().String(), UDP: packets.LocalAddr().String()} {
		address := netip.MustParseAddrPort(text)
		isOurs := func(s Socket) bool { return s.Address == address && held[s.Inode] != "" }
		if found, err := OnPort(protocol, address.Port()); err != nil || !slices.ContainsFunc(found, isOurs) {
			t.Errorf("OnPort(%s, %s) = %v, %v", protocol, address, found, err)
		}
		if found, err := Table("/proc/net", protocol); err != nil || !slices.ContainsFunc(found, isOurs) {
			t.Errorf("the table of %s lacks %s: %v", protocol, address, err)
		}
	}
}
