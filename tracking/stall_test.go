package tracking

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/testenv"
)

// stallWriter stops the dd that fills the pane's spool, and lets it go on after a while.
func (p *term) stallWriter(pause time.Duration) {
	dir := filepath.Join(p.srv.site.dir, p.info().Tag)
	testenv.Eventually(p.t, "the spool's writer", func() bool {
		procs, _ := filepath.Glob("/proc/[0-9]*")
		for _, proc := range procs {
			name, _ := os.ReadFile(proc + "/comm")
			if cwd, _ := os.Readlink(proc + "/cwd"); cwd != dir || strings.TrimSpace(string(name)) != "dd" {
				continue
			}
			pid, _ := strconv.Atoi(filepath.Base(proc))
			resume := func() { _ = syscall.Kill(pid, syscall.SIGCONT) }
			if syscall.Kill(pid, syscall.SIGSTOP) == nil {
				time.AfterFunc(pause, resume)
				p.t.Cleanup(resume)
				return true
			}
		}
		return false
	})
}

func TestAPromptIsNotReportedAheadOfItsOutput(t *testing.T) {
	eachShell(t, []string{"bash"}, func(_ *testing.T, r *rig) {
		r.cfg.ProcDir = ""
		p := r.launch()
		id := p.start(`sh -c 'echo started; until [ -e ~/gate ]; do sleep 0.02; done; printf "Password: "; read x'`)
		p.stallWriter(4 * quietUnknown)
		r.open()
		if got := p.prompted(id); got.output != "started\nPassword: " {
			p.fail(got, "the prompt in the output")
		}
	})
}

func TestCancelReachesEachJobOnce(t *testing.T) {
	eachShell(t, []string{"bash"}, func(_ *testing.T, r *rig) {
		// The first job takes its interrupt for an ordinary end, so the list goes on.
		// It has a second to do that in, which a busy machine may not give it each time.
		testenv.Eventually(r.t, "one call to end both jobs", func() bool {
			p := r.launch()
			id := p.start(`sh -c 'trap "exit 0" INT; echo started; while :; do sleep 0.02; done'; sleep 600`)
			cmd, err := p.srv.Cancel(p.ctx, id, false)
			return err == nil && cmd.Status == Cancelled
		})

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

func TestCancelWhileFishRunsItsHooks(t *testing.T) {
	t.Parallel()
	r := newRig(t, "fish")
	r.rc("function stall --on-event fish_postexec; if test -e ~/slow; rm ~/slow; echo >~/in; while true; end; end; end")
	p := r.launch()
	id := p.submit("touch ~/slow")
	p.await("the hook to run", func() bool { return r.read("in") != "" })
	p.cancel(id, false)
	if got := p.wait(id); got.ExitCode == nil || got.output != "" {
		p.fail(got, "an end")
	}
	p.usable()
}
