package sockets

import (
	"bytes"
	"net/netip"
	"testing"

	"golang.org/x/sys/unix"
)

// The address that the broker has checked is the one that it passes to the kernel.
func FuzzSockaddr(f *testing.F) {
	f.Add([]byte(newSockaddr(unix.AF_INET, make([]byte, 14)...)))
	f.Add([]byte(newSockaddr(unix.AF_INET6, make([]byte, 26)...).with(netip.MustParseAddrPort("192.0.2.1:443"))))
	f.Add([]byte(unixSockaddr("\x00abstract\x00")))
	f.Add([]byte(unixSockaddr("/a\x00/b")))
	f.Fuzz(func(t *testing.T, data []byte) {
		given := sockaddr(data[:min(len(data), maxSockaddr)])
		if name, isAbstract := given.unixName(); !isAbstract && bytes.ContainsRune([]byte(name), 0) {
			t.Fatalf("the path %q goes on after a NUL", name)
		}
		to, err := given.internet()
		if err != nil {
			return
		}
		for _, want := range []netip.AddrPort{to, netip.MustParseAddrPort("127.0.0.1:53")} {
			if got, err := given.with(want).internet(); got != want {
				t.Fatalf("with %s it leads to %s, %v", want, got, err)
			}
		}
		if source, _ := given.asSourceFor(socket{family: unix.AF_INET6}).internet(); source != to {
			t.Fatalf("%s is %s as a source", to, source)
		}
	})
}

// The kernel finds no source route in the control messages that the broker has let through.
func FuzzControlMessages(f *testing.F) {
	message := func(level, name int32, data string) []byte {
		header := unix.Cmsghdr{Level: level, Type: name}
		header.SetLen(unix.CmsgLen(len(data)))
		return append(append(rawBytes(&header), data...), make([]byte, unix.CmsgSpace(len(data))-unix.CmsgLen(len(data)))...)
	}
	f.Add(append(message(unix.SOL_IP, unix.IP_TTL, "ttl"), message(unix.SOL_IPV6, unix.IPV6_HOPLIMIT, "hops")...))
	f.Add(append(message(unix.SOL_IP, unix.IP_TTL, ""), message(unix.SOL_IP, unix.IP_RETOPTS, "route")...))
	c := messageCall{call{broker: &Broker{config: Config{Restricted: true}}}}
	f.Fuzz(func(t *testing.T, given []byte) {
		if bytes.Contains(given, rawBytes(new(int32(unix.SOL_SOCKET)))) {
			return // descriptors and credentials need a caller
		}
		control, err := c.ownControl(given)
		if err != nil {
			return
		}
		messages, err := unix.ParseSocketControlMessage(control)
		if err != nil {
			t.Fatal(err)
		}
		for _, m := range messages {
			if route := [2]int32{m.Header.Level, m.Header.Type}; route == [2]int32{unix.SOL_IP, unix.IP_RETOPTS} || route == [2]int32{unix.SOL_IPV6, unix.IPV6_RTHDR} {
				t.Fatalf("%v got through", m.Header)
			}
		}
	})
}
