//go:build !linux

package recorder

import "golang.org/x/sys/unix"

const bootClock = unix.CLOCK_MONOTONIC
