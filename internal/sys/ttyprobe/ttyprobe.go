// Package ttyprobe tells what the foreground of a pane's terminal is doing,
// above all whether it waits for input. It never signals, traces, or reads
// from the terminal.
//
// The procfs that it is given may be a sandbox's, whose processes choose their
// own arguments and descriptors. So every read is bounded, and nothing but a
// pty is ever opened through it.
package ttyprobe

// Input says whether the foreground waits for the terminal. A greater value is
// stronger evidence that it does.
type Input int

const (
	// Busy means that nothing waits for the terminal.
	Busy Input = iota
	// Unknown means that the system does not let us see.
	Unknown
	// Polling means that a thread is blocked in select, poll or epoll on the
	// terminal, perhaps among other things. Line editors do that, but so do ssh
	// and servers that take key presses.
	Polling
	// Reading means that a thread is blocked in a read of the terminal.
	Reading
)

func (i Input) String() string { return [...]string{"busy", "unknown", "polling", "reading"}[i] }

// Foreground describes the foreground process group of a terminal.
type Foreground struct {
	// Leader is the id of the group.
	Leader int
	// PID is the process that waits, or else the leader.
	PID int
	// Argv is the command line of PID. It is empty if that has just ended.
	Argv []string
	// Raw is set when the terminal passes on keys and not lines, and Echo when
	// it shows what is typed. All three are false if we may not open the terminal.
	Raw, Echo, ModesKnown bool
	Input                 Input
	// OneByte says that it is [Reading] a single byte, as a shell's read builtin does.
	OneByte bool
}
