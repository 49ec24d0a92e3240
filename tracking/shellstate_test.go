package tracking

import (
	"strings"
	"testing"
)

// The hooks must work, and stay out of the output, whatever a command does to its shell.
func TestHooksNeedNoShellState(t *testing.T) {
	const hideBuiltins = "printf() { false; }; read() { false; }; test() { false; }; command() { false; }"
	bourne := []string{"export PATH=/opt/x", "unset PATH", "unset PWD", "set -v", hideBuiltins, "alias eval=false read=false command=false return=false set=false"}
	changes := map[string][]string{
		"bash": append([]string{"unset -f $(compgen -A function)", "enable -n printf read test", "builtin() { false; }", "eval() { false; }"}, bourne...),
		"zsh":  append([]string{"unfunction -m '__tm*'", "disable printf read test", "builtin() { false; }", "alias -g case=false"}, bourne...),
		"fish": {"set PATH /opt/x", "bind -e -a"},
		"ash":  append([]string{"unset -f __tm __tm_done __tm_mark __tm_hook"}, bourne...),
		"dash": append([]string{"unset -f __tm __tm_done __tm_mark __tm_hook"}, bourne...),
	}
	eachShell(t, allShells, func(t *testing.T, r *rig) {
		for _, change := range changes[r.shell] {
			t.Run(change, func(t *testing.T) {
				t.Parallel()
				p := newRig(t, r.shell).launch()
				p.expect(change, 0, "")
				p.expect("/bin/sh -c 'echo out; exit 4'", 4, "out\n")
				p.expect("echo "+strings.Repeat("a", 600), 0, strings.Repeat("a", 600)+"\n")
				p.expect("exit 5", 5, "")
				p.usable()
			})
		}
	})
}

func TestARestrictedShell(t *testing.T) {
	eachShell(t, []string{"bash", "zsh"}, func(_ *testing.T, r *rig) {
		p := r.launch()
		p.expect("set -r", 0, "")
		p.expect("sh -c 'echo out; exit 4'", 4, "out\n")
		p.expect("echo a\necho b", 0, "a\nb\n")
	})
}

func TestATraceHoldsNothingOfTheHooks(t *testing.T) {
	eachShell(t, bourneLike, func(_ *testing.T, r *rig) {
		p := r.launch()
		p.expect("PS4='+> '; set -x", 0, "")
		p.expect("echo a", 0, "+> echo a\na\n")
		p.expect("exit 5", 5, "+> exit 5\n")
	})
}

func TestATerminalInUpperCase(t *testing.T) {
	eachShell(t, allShells, func(_ *testing.T, r *rig) {
		p := r.launch()
		p.expect("stty olcuc", 0, "")
		p.expect("sh -c 'echo out; exit 4'", 4, "OUT\n")
		p.expect("stty -olcuc", 0, "")
		p.usable()
	})
}

func TestACommandThatRemovesAllHooksIsLost(t *testing.T) {
	eachShell(t, []string{"bash", "fish"}, func(_ *testing.T, r *rig) {
		p := r.launch()
		got := p.run(r.pick("unset ${!__@}", "functions -e (functions -an | string match '__tm*')"))
		if got.Status != Lost || !strings.Contains(got.Reason, "removed the shell's hooks") {
			p.fail(got, "lost, with the cause")
		}
		p.usable()
	})
}

func TestAFishHookIsNotOutput(t *testing.T) {
	t.Parallel()
	r := newRig(t, "fish")
	const hooks = `function noisy_before --on-event fish_preexec; echo before; end
function noisy_after --on-event fish_postexec; echo after; end
function noisy_prompt --on-event fish_prompt; echo prompt; end`
	r.rc(hooks)
	for _, p := range []*term{r.launch(), r.foreign()} {
		p.expect("sh -c 'echo out; exit 4'", 4, "out\n")
		p.expect(strings.ReplaceAll(hooks, "noisy", "later"), 0, "")
		p.usable()
	}
}

func TestCancellingFishsRead(t *testing.T) {
	t.Parallel()
	p := newRig(t, "fish").launch()
	for _, text := range []string{"read x", "read -P 'name? ' x; echo after"} {
		id := p.submit(text)
		p.prompted(id)
		p.cancel(id, false)
		if got := p.wait(id); got.Status != Cancelled || got.code() != 130 {
			p.fail(got, "cancelled")
		}
	}
	p.usable()
}
