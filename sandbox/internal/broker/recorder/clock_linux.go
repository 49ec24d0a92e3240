package recorder

import "golang.org/x/sys/unix"

// bootClock is the clock by which /proc gives the start of a process.
const bootClock = unix.CLOCK_BOOTTIME
