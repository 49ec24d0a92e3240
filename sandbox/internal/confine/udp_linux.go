package confine

import (
	"fmt"
	"os"

	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

// ABIUDP is the Landlock ABI from which UDP can be restricted.
const ABIUDP = 10

// DenyUDP keeps this thread from giving a UDP socket any destination, where Landlock can.
func DenyUDP(abi int) error {
	if abi < ABIUDP {
		return nil
	}
	// A ruleset that does not allow it denies renames and links between directories, even if it is only for the network.
	fd, err := ll.LandlockCreateRuleset(&ll.RulesetAttr{HandledAccessFS: ll.AccessFSRefer, HandledAccessNet: ll.AccessNetConnectSendUDP}, 0)
	if err != nil {
		return fmt.Errorf("create a Landlock ruleset for UDP: %w", err)
	}
	defer unix.Close(fd)
	if err := (ruleset{fd, ll.AccessFSRefer}).allow("/", ll.AccessFSRefer); err != nil {
		return err
	}
	return os.NewSyscallError("landlock_restrict_self", ll.LandlockRestrictSelf(fd, 0))
}
