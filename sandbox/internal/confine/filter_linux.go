package confine

import (
	"fmt"
	"math"
	"runtime"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Filters are assembled here because the filter libraries let a foreign ABI's calls
// through a deny list, and compare all 64 bits of arguments that the kernel cuts to 32.

// Action is what a filter does with a system call.
type Action uint32

// The actions besides [Fail].
const (
	Allow Action = unix.SECCOMP_RET_ALLOW
	// Notify makes the call wait for the answer of whoever holds the filter's listener.
	Notify Action = unix.SECCOMP_RET_USER_NOTIF
)

// Fail makes a call return errno. With zero it succeeds and does nothing.
func Fail(errno unix.Errno) Action { return unix.SECCOMP_RET_ERRNO | Action(errno) }

// Rule gives an action to the calls that pass all of its tests.
type Rule struct {
	// first and last bound the numbers of the calls.
	first, last uint32
	tests       []Test
	action      Action
}

// Test is a condition on one 32-bit word of struct seccomp_data.
type Test struct {
	offset  uint32
	jump    uint16
	value   uint32
	negated bool
}

// Offsets in struct seccomp_data. An argument's low half comes first.
const numberOffset, architectureOffset, argumentsOffset = 0, 4, 16

// On returns a rule for one system call.
func On(call uint32, action Action, tests ...Test) Rule {
	return Rule{call, call, tests, action}
}

// After returns a rule for the system calls with higher numbers than call.
func After(call uint32, action Action) Rule {
	return Rule{first: call + 1, last: math.MaxUint32, action: action}
}

// Is tests the low half of an argument, counted from zero.
func Is(argument, value uint32) Test {
	return Test{argumentsOffset + 8*argument, unix.BPF_JEQ, value, false}
}

// HasAny tests whether the low half of an argument has one of the bits.
func HasAny(argument, bits uint32) Test {
	return Test{argumentsOffset + 8*argument, unix.BPF_JSET, bits, false}
}

// IsNull tests both halves of a pointer.
func IsNull(argument uint32) []Test {
	high := Is(argument, 0)
	high.offset += 4
	return []Test{Is(argument, 0), high}
}

// Not negates a test.
func Not(t Test) Test {
	t.negated = !t.negated
	return t
}

// Filter installs a seccomp filter on this thread. The first rule that matches
// decides, and a call that none matches is allowed. It returns the listener, if
// the flags ask for one.
func Filter(rules []Rule, flags uintptr) (listener int, err error) {
	arch, ok := map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}[runtime.GOARCH]
	if !ok {
		return -1, fmt.Errorf("there is no seccomp filter for %s", runtime.GOARCH)
	}
	program := compile(arch, rules)
	filter := unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]}
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&filter)))
	if errno != 0 {
		return -1, fmt.Errorf("install the seccomp filter: %w", errno)
	}
	return int(fd), nil
}

// compile finds a call's rules by a binary search. The kernel runs every filter for each
// call that any of them has a test for, and stat, open and close are among those.
func compile(arch uint32, rules []Rule) []unix.SockFilter {
	const x32Calls = 0x40000000
	rules = append([]Rule{After(x32Calls-1, Fail(unix.ENOSYS))}, rules...)
	starts := []uint32{0}
	for _, r := range rules {
		starts = append(starts, r.first, r.last+1)
	}
	slices.Sort(starts)
	program := Rule{tests: []Test{{architectureOffset, unix.BPF_JEQ, arch, true}}, action: Fail(unix.ENOSYS)}.appendTo(nil)
	return slices.Concat(program, []unix.SockFilter{load(numberOffset)}, search(slices.Compact(starts), rules))
}

// search emits the code for some ranges of calls, given by their first numbers. All calls in a range have the same rules.
func search(starts []uint32, rules []Rule) (program []unix.SockFilter) {
	if middle := len(starts) / 2; middle > 0 {
		low, high := search(starts[:middle], rules), search(starts[middle:], rules)
		return slices.Concat([]unix.SockFilter{
			{Code: unix.BPF_JMP | unix.BPF_JGE, K: starts[middle], Jf: 1},
			{Code: unix.BPF_JMP | unix.BPF_JA, K: uint32(len(low))}, // a conditional jump reaches only 255 instructions
		}, low, high)
	}
	for _, r := range rules {
		if r.first <= starts[0] && starts[0] <= r.last {
			program = r.appendTo(program)
		}
	}
	return Rule{action: Allow}.appendTo(program)
}

// appendTo emits a load and a jump for each test. A test that fails jumps past the rule's return.
func (r Rule) appendTo(program []unix.SockFilter) []unix.SockFilter {
	for i, t := range r.tests {
		jump := unix.SockFilter{Code: unix.BPF_JMP | t.jump, K: t.value, Jf: uint8(2*(len(r.tests)-i) - 1)}
		if t.negated {
			jump.Jt, jump.Jf = jump.Jf, 0
		}
		program = append(program, load(t.offset), jump)
	}
	return append(program, unix.SockFilter{Code: unix.BPF_RET, K: uint32(r.action)})
}

func load(offset uint32) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}
}
