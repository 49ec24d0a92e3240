package tracking

import (
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
	"github.com/tmux-mcp/tmux-mcp/tracking/internal/shell"
)

const (
	// stoppable takes an interrupt for an ordinary end, so that its shell goes on.
	// The quotes keep its trap from passing for the shell's.
	stoppable = `sh -c 'trap "exit 0" "INT"; echo started; while :; do sleep 0.02; done'`
	untilGate = `sh -c 'until [ -e ~/gate ]; do sleep 0.02; done'`
)

func TestCancelReachesEachJobOnce(t *testing.T) {
	eachShell(t, []string{"bash"}, func(_ *testing.T, r *rig) {
		for _, text := range []string{
			stoppable + "; sleep 600",
			stoppable + "; while :; do :; done",
			"trap 'rm -f x' EXIT; " + stoppable + "; sleep 600",
		} {
			// The first job has a second to end in, which a busy machine may not give it each time.
			testenv.Eventually(r.t, "one call to end "+text, func() bool {
				p := r.launch()
				return p.cancel(p.start(text), false).Status == Cancelled
			})
		}

		p := r.launch()
		id := p.start(`sh -c 'trap "echo caught" INT; echo started; until [ -e ~/gate ]; do sleep 0.02; done'`)
		_, err := p.srv.Cancel(p.ctx, id, false)
		must(r.t, err)
		r.open()
		if got := p.wait(id); strings.Count(got.output, "caught") != 1 {
			p.fail(got, "one interrupt")
		}
	})
}

func TestForceTriesCtrlCOnEachJobFirst(t *testing.T) {
	eachShell(t, keyedShells, func(t *testing.T, r *rig) {
		// The first job has half a second to end in, which a busy machine may not give it each time.
		testenv.Eventually(t, "the shell to outlive the command", func() bool {
			p := r.launch()
			p.run("export V=kept")
			p.cancel(p.start(stoppable+"; read x"), true)
			return p.run("echo $V").output == "kept\n"
		})
	})
}

func TestCancelSparesWhatCleansUp(t *testing.T) {
	t.Parallel()
	for _, test := range []struct{ name, shell, rc, text string }{
		{"a trap's job", "bash", "", "trap : INT; " + stoppable + "; " + untilGate + " && echo >cleaned"},
		{"zsh's hook", "zsh", "precmd() { [ ! -e slow ] || { rm slow; " + untilGate + " && echo >cleaned }; }", "touch slow; sh -c 'echo started; exec sleep 600'"},
		{
			"fish's hook", "fish",
			"function tidy --on-event fish_postexec; test -e slow; and " + untilGate + "; and echo >cleaned; end",
			"touch slow; sh -c 'echo started; exec sleep 600'",
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, test.shell)
			r.rc(test.rc)
			p := r.launch()
			id := p.start(test.text)
			p.cancel(id, false)
			r.open()
			if got := p.wait(id); r.read("cleaned") == "" {
				p.fail(got, "the clean-up to finish")
			}
		})
	}
}

func TestCancelStopsInsistingAtAReaction(t *testing.T) {
	t.Parallel()
	r := newRig(t, "bash")
	// The reaction has half a second to show in, which a busy machine may not give it each time.
	testenv.Eventually(t, "a silent command to get one interrupt", func() bool {
		r.write("up", "")
		p := r.launch()
		id := p.submit(`sh -c 'trap "echo caught" INT; echo >up; until [ -e gate ]; do sleep 0.02; done; rm gate'`)
		p.await("the trap", func() bool { return r.read("up") != "" })
		p.cancel(id, false)
		r.open()
		return p.wait(id).output == "^Ccaught\n"
	})
}

func TestAQuestionAfterCancel(t *testing.T) {
	t.Parallel()
	r := newRig(t, "fish")
	r.rc("function ask; " + stoppable + "; read -P 'Roll back? ' x; echo got $x; end")
	p := r.launch()
	id := p.start("ask")
	got := p.cancel(id, false)
	if got.Status != WaitingForInput {
		got = p.prompted(id)
	}
	if !strings.Contains(got.output, "Roll back?") {
		p.fail(got, "the question")
	}
	p.send("y\n")
	if got := p.wait(id); !strings.HasSuffix(got.output, "got y\n") {
		p.fail(got, "the answer")
	}
}

func TestCtrlCWhileFishRunsItsHooks(t *testing.T) {
	t.Parallel()
	r := newRig(t, "fish")
	r.rc("function stall --on-event fish_postexec; if test -e ~/slow; rm ~/slow; echo >~/in; while true; end; end; end\n" +
		"function fish_prompt; echo first line; printf '> '; end")
	p := r.launch()
	id := p.submit("touch ~/slow; printf abc; sh -c 'exit 7'")
	p.await("the hook to run", func() bool { return r.read("in") != "" })
	p.send(shell.Interrupt)
	if got := p.wait(id); got.code() != 7 || got.output != "abc" {
		p.fail(got, `code 7, output "abc"`)
	}
	p.usable()
}
