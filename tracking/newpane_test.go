package tracking

import (
	"strconv"
	"testing"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
	"github.com/tmux-mcp/tmux-mcp/tracking/internal/prompt"
)

func TestAPaneIsNotJudgedBeforeItsProgramStarts(t *testing.T) {
	t.Parallel()
	for _, procDir := range []string{"/proc", ""} {
		for _, refuseBusy := range []bool{false, true} {
			t.Run(procDir+" "+strconv.FormatBool(refuseBusy), func(t *testing.T) {
				t.Parallel()
				r := newRig(t, "bash")
				r.cfg.ProcDir = procDir
				// It stands for a fork of tmux that the machine is slow to run.
				r.write("fork", "until [ -e ~/gate ]; do sleep 0.02; done; exec bash")
				info, err := r.newSession([]string{"bash", "-c", "exec -a tmux bash fork"})
				must(t, err)
				p := &term{r, r.server(), info.ID}
				testenv.Eventually(t, "the fork", func() bool { return p.info().Command == "tmux" })
				slow := p.info()

				opened := make(chan struct{})
				time.AfterFunc(2*prompt.QuietUnknown, func() { defer close(opened); r.open() })
				cmd, err := p.srv.Submit(r.ctx, slow, Request{Text: "echo usable", RefuseBusy: refuseBusy})
				<-opened
				must(t, err)
				p.check(p.wait(cmd.ID), 0, "usable\n")
			})
		}
	}
}

func TestAnotherProcessFindsAPaneWhileItIsLaunched(t *testing.T) {
	t.Parallel()
	r := newRig(t, "bash")
	info, err := r.server().Launch(r.ctx, Program{Shell: r.shellPath("bash")}, func(argv []string) (tmuxsvc.Pane, error) {
		info, err := r.newSession(argv)
		must(t, err)
		other := &term{r, r.process(), info.ID}
		other.usable()
		return other.info(), nil
	})
	must(t, err)
	p := &term{r, r.server(), info.ID}
	p.expect("echo once; sleep 0.1", 0, "once\n")
	if p.srv.cachedPane(info.Tag).snapshot("").GapAt != 0 {
		t.Errorf("the pipe was opened twice\n%s", p.evidence())
	}
}
