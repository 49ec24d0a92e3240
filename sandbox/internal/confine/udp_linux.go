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
	fd, err := ll.LandlockCreateRuleset(&ll.RulesetAttr{HandledAccessNet: ll.AccessNetConnectSendUDP}, 0)
	if err != nil {
		return fmt.Errorf("create a Landlock ruleset for UDP: %w", err)
	}
	defer unix.Close(fd)
	return os.NewSyscallError("landlock_restrict_self", ll.LandlockRestrictSelf(fd, 0))
}
