// Package spawn is the seam between what runs and where it runs. A [Starter]
// starts processes on this machine, in a sandbox or over ssh, and the code
// above it cannot tell which.
package spawn

import (
	"context"
	"fmt"
	"os"
	"time"
)

// Command describes a process to start.
type Command struct {
	// Argv is the program and its arguments. No shell interprets them.
	Argv []string
	// Env holds K=V pairs, added to the environment of the place.
	Env []string
	// Dir is the working directory. Empty means the place's default.
	Dir string
	// The standard streams; nil is the null device. The caller keeps its
	// copies, and may close them once Start returns.
	Stdin, Stdout, Stderr *os.File
	// Terminal makes Stdin the controlling terminal of a new session.
	Terminal bool
	// Tied is for a process that ends at the end of its input, but hangs if nobody
	// reads its output. The starter sees that it ends after us, even if we are killed.
	Tied bool
}

// TiedGrace is how long a tied process has to end by itself before a starter may kill it.
const TiedGrace = time.Second

// Starter starts processes in one place.
type Starter interface {
	// Start starts cmd. The context bounds the start, not the process.
	Start(ctx context.Context, cmd Command) (Process, error)
}

// Process is a started command.
type Process interface {
	// Wait blocks until the process ends, and must be called exactly once.
	// A failure status is an [*ExitError].
	Wait() error
	// Kill ends the process. It does nothing once the process has ended.
	Kill()
}

// ExitError reports that a process ended with a failure status.
type ExitError struct {
	// Code is the exit status, or 128 plus the number of the fatal signal.
	Code int
	// Stderr is the start of what the process wrote there, when [Run] ran it.
	Stderr string
}

func (e *ExitError) Error() string {
	if e.Stderr != "" {
		return e.Stderr
	}
	return fmt.Sprintf("exit status %d", e.Code)
}
