package confine

import (
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"testing"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// seccompData is struct seccomp_data, as words.
type seccompData [16]uint32

func (d seccompData) matches(r Rule) bool {
	fails := func(t Test) bool {
		word := d[t.offset/4]
		passes := t.jump == unix.BPF_JEQ && word == t.value || t.jump == unix.BPF_JSET && word&t.value != 0
		return passes == t.negated
	}
	return r.first <= d[0] && d[0] <= r.last && !slices.ContainsFunc(r.tests, fails)
}

// machine returns a function that runs a program.
func machine(t *testing.T, program []unix.SockFilter) func(seccompData) Action {
	t.Helper()
	var instructions []bpf.Instruction
	for _, f := range program {
		instructions = append(instructions, bpf.RawInstruction{Op: f.Code, Jt: f.Jt, Jf: f.Jf, K: f.K}.Disassemble())
	}
	vm, err := bpf.NewVM(instructions)
	if err != nil {
		t.Fatal(err)
	}
	return func(d seccompData) Action {
		packet, _ := binary.Append(nil, binary.BigEndian, d) // the machine loads words in network order
		action, err := vm.Run(packet)
		if err != nil {
			t.Fatal(err)
		}
		return Action(action)
	}
}

func TestFirstMatchingRuleDecides(t *testing.T) {
	const arch, calls = unix.AUDIT_ARCH_X86_64, 120
	random := rand.New(rand.NewPCG(1, 2))
	for range 100 {
		rules := make([]Rule, random.IntN(200))
		for i := range rules {
			tests := make([]Test, random.IntN(3))
			for j := range tests {
				test := []func(argument, value uint32) Test{Is, HasAny}[random.IntN(2)]
				if tests[j] = test(random.Uint32N(2), random.Uint32N(4)); random.IntN(3) == 0 {
					tests[j] = Not(tests[j])
				}
			}
			if rules[i] = On(random.Uint32N(calls), Fail(unix.Errno(i)), tests...); random.IntN(100) == 0 {
				rules[i] = After(random.Uint32N(calls), Notify)
			}
		}
		run := machine(t, compile(arch, rules))
		for call := range uint32(calls + 2) {
			data := seccompData{call, arch, 4: random.Uint32N(4), 6: random.Uint32N(4)}
			want := Allow
			if i := slices.IndexFunc(rules, data.matches); i >= 0 {
				want = rules[i].action
			}
			if got := run(data); got != want {
				t.Fatalf("%v under %v: got %#x, want %#x", data, rules, got, want)
			}
		}
		for _, foreign := range []seccompData{{1, unix.AUDIT_ARCH_I386}, {0x40000000, arch}, {0xffffffff, arch}} {
			if got := run(foreign); got != Fail(unix.ENOSYS) {
				t.Fatalf("%v: got %#x, want ENOSYS", foreign, got)
			}
		}
	}
}
