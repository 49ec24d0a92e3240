package netstat

import (
	"net"
	"net/netip"
	"testing"

	"golang.org/x/sys/unix"
)

func TestConnectedFindsTheClientsSocket(t *testing.T) {
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	client, err := net.DialTCP("tcp4", nil, listener.Addr().(*net.TCPAddr))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	var stat unix.Stat_t
	raw, _ := client.SyscallConn()
	if err := raw.Control(func(fd uintptr) { _ = unix.Fstat(int(fd), &stat) }); err != nil || stat.Ino == 0 {
		t.Fatal("no inode: ", err)
	}
	from, to := client.LocalAddr().(*net.TCPAddr).AddrPort(), listener.Addr().(*net.TCPAddr).AddrPort()
	for name, find := range map[string]func(from, to netip.AddrPort) Inode{"sock_diag": Connected, "/proc": connectedInTable} {
		if got := find(from, to); got != Inode(stat.Ino) {
			t.Errorf("by %s the inode is %d, want %d", name, got, stat.Ino)
		}
		if got := find(from, netip.AddrPortFrom(to.Addr(), 1)); got != 0 {
			t.Errorf("by %s a connection that does not exist has the inode %d", name, got)
		}
	}
}
