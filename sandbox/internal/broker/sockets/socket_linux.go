package sockets

import (
	"errors"
	"strconv"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/broker/query"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/broker/trap"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/confine"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/netstat"
)

// The sandbox shares the machine's network, and the kernel would refuse no address.
// So the broker takes the caller's socket, and performs each call that names an
// address on its own copy of that. Data then flows with no help from the broker.

// Broker performs the calls that name an address.
type Broker struct {
	trap.Confinement
	config Config
	keeper *query.Client
	table  *socketTable
	// bindPath is nil if the callers can make sockets' files themselves.
	bindPath PathBinder
}

// PathBinder has bind make a unix socket's file, unless it leaves the call to the kernel.
type PathBinder func(c *trap.Call, path string, bind func(path string) error) (a trap.Answer, handled bool)

// New returns a broker. bindPath may be nil.
func New(confinement trap.Confinement, config Config, keeper *query.Client, bindPath PathBinder) *Broker {
	return &Broker{confinement, config, keeper, newSocketTable(), bindPath}
}

// call is a trapped call that makes a socket, or takes one as its first argument.
type call struct {
	*trap.Call
	broker *Broker
}

// setupCall makes, binds or connects a socket, or takes connections.
type setupCall struct{ call }

// messageCall sends or receives.
type messageCall struct{ call }

func (b *Broker) onSetup(h func(setupCall) trap.Answer) trap.Handler {
	return func(c *trap.Call) trap.Answer { return h(setupCall{call{c, b}}) }
}

func (b *Broker) onMessage(h func(messageCall) trap.Answer) trap.Handler {
	return func(c *trap.Call) trap.Answer { return h(messageCall{call{c, b}}) }
}

// Trap adds the rules for sockets. It runs on the thread that is being confined.
func (b *Broker) Trap(t *trap.Table) error {
	config := b.config
	t.On(unix.SYS_BIND, b.onSetup(setupCall.bindSocket))
	kernelSuffices := !config.checksAddresses() && b.OwnMounts && b.LandlockABI >= confine.ABIScopes
	if kernelSuffices && !config.Keep {
		return nil
	}
	if config.Restricted {
		refuseUncheckedRoutes(t, config)
	}
	if config.Keep {
		t.On(unix.SYS_SOCKET, b.onSetup(setupCall.makeSocket))
		t.On(unix.SYS_SOCKETPAIR, b.onSetup(setupCall.makeDatagramPair), confine.HasAny(1, unix.SOCK_DGRAM))
	}
	t.On(unix.SYS_CLONE, b.onSetup(setupCall.shareDescriptors), confine.HasAny(0, unix.CLONE_FILES), confine.Not(confine.HasAny(0, unix.CLONE_THREAD)))
	t.On(unix.SYS_CONNECT, b.onSetup(setupCall.connectSocket))
	t.On(unix.SYS_LISTEN, b.onSetup(setupCall.listenOnSocket))
	t.Decide(unix.SYS_SENDTO, confine.Allow, confine.IsNull(4)...)
	t.On(unix.SYS_SENDTO, b.onMessage(messageCall.sendto))
	t.On(unix.SYS_SENDMSG, b.onMessage(messageCall.sendmsg))
	t.On(unix.SYS_SENDMMSG, b.onMessage(messageCall.sendmmsg))
	// The kernel would send from the broker's buffer after the call has returned.
	refuseOption(t, unix.SOL_SOCKET, unix.SO_ZEROCOPY)
	if config.hidesPorts() {
		refuseOption(t, unix.SOL_IP, unix.IP_MINTTL)
		refuseOption(t, unix.SOL_IPV6, unix.IPV6_MINHOPCOUNT)
		t.On(unix.SYS_ACCEPT, b.onSetup(setupCall.accept))
		t.On(unix.SYS_ACCEPT4, b.onSetup(setupCall.accept))
	}
	if config.RedirectsDNS {
		t.Decide(unix.SYS_RECVFROM, confine.Allow, confine.IsNull(4)...)
		t.On(unix.SYS_RECVFROM, b.onMessage(messageCall.recvfrom))
		t.On(unix.SYS_RECVMSG, b.onMessage(messageCall.recvmsg))
	}
	if config.Restricted && config.Keep {
		return confine.DenyUDP(b.LandlockABI) // see [messageCall.sendingSocket]
	}
	return nil
}

// refuseUncheckedRoutes refuses the ways to reach an address other than the one that the broker sees.
func refuseUncheckedRoutes(t *trap.Table, config Config) {
	isNoneOf := func(argument uint32, values ...uint32) (tests []confine.Test) {
		for _, value := range values {
			tests = append(tests, confine.Not(confine.Is(argument, value)))
		}
		return tests
	}
	protocols := []uint32{0, unix.IPPROTO_TCP, unix.IPPROTO_UDP}
	if !config.Keep { // Landlock cannot stand in for the broker on ICMP sockets
		protocols = append(protocols, unix.IPPROTO_ICMP, unix.IPPROTO_ICMPV6)
	}
	for _, call := range []uint32{unix.SYS_SOCKET, unix.SYS_SOCKETPAIR} {
		t.Decide(call, confine.Fail(unix.EAFNOSUPPORT), isNoneOf(0, unix.AF_UNIX, unix.AF_NETLINK, unix.AF_INET, unix.AF_INET6)...)
	}
	const typesBeyondRaw = 0xc // their default protocols are SCTP and DCCP
	for _, family := range []uint32{unix.AF_INET, unix.AF_INET6} {
		t.Decide(unix.SYS_SOCKET, confine.Fail(unix.ESOCKTNOSUPPORT), confine.Is(0, family), confine.HasAny(1, typesBeyondRaw))
		// SOCK_RAW has both bits. It gets the errno that the kernel gives an ordinary user.
		t.Decide(unix.SYS_SOCKET, confine.Fail(unix.EPERM), confine.Is(0, family), confine.HasAny(1, unix.SOCK_STREAM), confine.HasAny(1, unix.SOCK_DGRAM))
		t.Decide(unix.SYS_SOCKET, confine.Fail(unix.EPROTONOSUPPORT), append(isNoneOf(2, protocols...), confine.Is(0, family))...)
	}
	// A send with this flag connects.
	for call, flags := range map[uint32]uint32{unix.SYS_SENDTO: 3, unix.SYS_SENDMSG: 2, unix.SYS_SENDMMSG: 3} {
		t.Decide(call, confine.Fail(unix.EOPNOTSUPP), confine.HasAny(flags, unix.MSG_FASTOPEN))
	}
	// This delays the connection until the first send, when the port may be somebody else's.
	refuseOption(t, unix.SOL_TCP, unix.TCP_FASTOPEN_CONNECT)
	// A source route sends packets to its first hop.
	const flowLabelManager = 32
	refuseOption(t, unix.SOL_IP, unix.IP_OPTIONS, confine.Not(confine.Is(4, 0)))
	for _, option := range []uint32{unix.IPV6_RTHDR, unix.IPV6_2292PKTOPTIONS, flowLabelManager} {
		refuseOption(t, unix.SOL_IPV6, option)
	}
}

func refuseOption(t *trap.Table, level, option uint32, tests ...confine.Test) {
	t.Decide(unix.SYS_SETSOCKOPT, confine.Fail(unix.ENOPROTOOPT), append(tests, confine.Is(1, level), confine.Is(2, option))...)
}

// CanTakeDescriptors reports whether pidfd_getfd is allowed, which in a plain `docker run` it is not.
func CanTakeDescriptors() bool {
	process, err := unix.PidfdOpen(unix.Getpid(), 0)
	if err != nil {
		return false
	}
	defer unix.Close(process)
	fd, err := unix.PidfdGetfd(process, process, 0)
	return err == nil && unix.Close(fd) == nil
}

// socket is our descriptor for one of the caller's sockets. The call holds it.
type socket struct {
	fd                     int
	inode                  netstat.Inode
	family, kind, protocol int
}

func (s socket) isInternet() bool { return s.family == unix.AF_INET || s.family == unix.AF_INET6 }

func (s socket) isTCP() bool { return s.isInternet() && s.kind == unix.SOCK_STREAM }

// ignoresAddress reports whether a send can only go to the socket's peer.
func (s socket) ignoresAddress() bool {
	return s.kind == unix.SOCK_STREAM || s.kind == unix.SOCK_SEQPACKET
}

// errNotKept is for a descriptor that the broker may not take, and has no copy of:
// a socket that has connected or listens, or anything but a socket in SCM_RIGHTS.
var errNotKept = errors.New("the broker has no copy of the descriptor")

// socket returns the socket that the call's first argument names.
func (c call) socket() (socket, error) {
	fd, err := c.takeDescriptor(c.Int(0))
	if err != nil {
		return socket{}, err
	}
	return describeSocket(fd)
}

func describeSocket(fd int) (s socket, err error) {
	var stat unix.Stat_t
	if s.family, err = unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_DOMAIN); err != nil {
		return s, err
	}
	if s.kind, err = unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_TYPE); err != nil {
		return s, err
	}
	if s.protocol, err = unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_PROTOCOL); err != nil {
		return s, err
	}
	err = unix.Fstat(fd, &stat)
	s.fd, s.inode = fd, netstat.Inode(stat.Ino)
	return s, err
}

// takeDescriptor returns a duplicate of one of the caller's descriptors.
func (c call) takeDescriptor(number int) (int, error) {
	if c.broker.config.Keep {
		inode, err := c.socketInode(number)
		if err != nil {
			return -1, err
		}
		return c.Hold(c.broker.table.duplicate(inode))
	}
	const anyThread = unix.O_EXCL // PIDFD_THREAD, as of Linux 6.9
	process, err := unix.PidfdOpen(int(c.Thread), anyThread)
	if errors.Is(err, unix.EINVAL) {
		process, err = unix.PidfdOpen(c.ProcessID(), 0)
	}
	if err != nil {
		return -1, err
	}
	defer unix.Close(process)
	return c.Hold(unix.PidfdGetfd(process, number, 0))
}

func (c call) descriptorPath(number int) string {
	return c.Proc("fd/" + strconv.Itoa(number))
}

func (c call) socketInode(number int) (netstat.Inode, error) {
	var stat unix.Stat_t
	switch err := unix.Stat(c.descriptorPath(number), &stat); {
	case errors.Is(err, unix.ENOENT):
		return 0, unix.EBADF
	case err != nil:
		return 0, err
	case stat.Mode&unix.S_IFMT != unix.S_IFSOCK:
		return 0, unix.ENOTSOCK
	}
	return netstat.Inode(stat.Ino), nil
}

// shareDescriptors notes a clone after which two processes have one table of descriptors.
func (c setupCall) shareDescriptors() trap.Answer {
	c.broker.table.sharedDescriptors.Store(true)
	return trap.Proceed
}

// hasPrivateDescriptors reports whether nothing can replace the caller's descriptors
// while it waits. It says nothing of a descriptor that was examined earlier.
func (c call) hasPrivateDescriptors() bool {
	const oneThread = 3 // the links of a directory with one subdirectory
	var stat unix.Stat_t
	return unix.Stat(c.Proc("task"), &stat) == nil && stat.Nlink == oneThread && !c.broker.table.sharedDescriptors.Load()
}

// makeSocket is socket(2) where the broker keeps descriptors.
func (c setupCall) makeSocket() trap.Answer {
	fd, err := unix.Socket(c.Int(0), c.Int(1)|unix.SOCK_CLOEXEC, c.Int(2))
	if err != nil {
		return trap.Result(err)
	}
	return c.handOverAndKeep(fd)
}

// makeDatagramPair is socketpair(2) for the one type whose sockets can send elsewhere too.
func (c setupCall) makeDatagramPair() trap.Answer {
	var numbers [2]int32
	if err := c.Write(c.Args[3], rawBytes(&numbers)); err != nil {
		return trap.Result(err)
	}
	pair, err := unix.Socketpair(c.Int(0), c.Int(1)|unix.SOCK_CLOEXEC, c.Int(2))
	if err != nil {
		return trap.Result(err)
	}
	first, second := c.handOverAndKeep(pair[0]), c.handOverAndKeep(pair[1])
	if errno := max(first.Errno, second.Errno); errno != 0 {
		return trap.Result(errno)
	}
	numbers = [2]int32{int32(first.Value), int32(second.Value)}
	return trap.Result(c.Write(c.Args[3], rawBytes(&numbers)))
}

func (c setupCall) handOverAndKeep(fd int) trap.Answer {
	var stat unix.Stat_t
	a := trap.Result(unix.Fstat(fd, &stat))
	if a.Errno == 0 {
		a = c.HandOver(fd, c.Int(1)&unix.SOCK_CLOEXEC != 0)
	}
	if a.Errno != 0 {
		_ = unix.Close(fd)
		return a
	}
	c.broker.table.keep(netstat.Inode(stat.Ino), fd, c.descriptorPath(int(a.Value)))
	return a
}

// rawBytes returns the memory of a value that holds no pointer.
func rawBytes[T any](value *T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(value)), unsafe.Sizeof(*value))
}

// blocks reports whether a call with these MSG_ flags waits for the socket.
func (b *Broker) blocks(s socket, flags int) bool {
	b.table.switching.Lock()
	defer b.table.switching.Unlock()
	return flags&unix.MSG_DONTWAIT == 0 && !s.isNonBlocking()
}

func (s socket) isNonBlocking() bool {
	flags, _ := unix.FcntlInt(uintptr(s.fd), unix.F_GETFL, 0)
	return flags&unix.O_NONBLOCK != 0
}

// withoutBlocking runs a call that has no flag for that, such as connect.
func (b *Broker) withoutBlocking(s socket, f func() trap.Answer) trap.Answer {
	b.table.switching.Lock()
	defer b.table.switching.Unlock()
	if s.isNonBlocking() {
		return f()
	}
	if err := unix.SetNonblock(s.fd, true); err != nil {
		return trap.Result(err)
	}
	defer func() { _ = unix.SetNonblock(s.fd, false) }()
	return f()
}

// readiness is what a call that blocks waits for, and the socket option that limits the wait.
type readiness struct {
	events  uint32
	timeout int
}

var (
	untilReadable = readiness{unix.EPOLLIN, unix.SO_RCVTIMEO}
	untilWritable = readiness{unix.EPOLLOUT, unix.SO_SNDTIMEO}
)

// perform tries a call that does not block, and repeats it for as long as the caller's would have blocked.
func (c call) perform(s socket, flags int, until readiness, try func() trap.Answer) trap.Answer {
	isPending := func(a trap.Answer) bool {
		return a.Errno == unix.EAGAIN || a.Errno == unix.EINPROGRESS || a.Errno == unix.EALREADY
	}
	first := try()
	if !isPending(first) || !c.broker.blocks(s, flags) {
		return first
	}
	limit, err := unix.GetsockoptTimeval(s.fd, unix.SOL_SOCKET, until.timeout)
	if err != nil {
		return trap.Result(err)
	}
	timeout, started := time.Duration(limit.Nano()), time.Now()
	return c.Await(s.fd, until.events, func() (trap.Answer, bool) {
		if a := try(); !isPending(a) {
			return a, true
		}
		return first, timeout > 0 && time.Since(started) >= timeout
	}).Then(func(a trap.Answer) trap.Answer {
		if a.Errno == trap.ErrRestart && timeout > 0 { // as in signal(7)
			return trap.Result(unix.EINTR)
		}
		return a
	})
}
