package tracking

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
	"github.com/tmux-mcp/tmux-mcp/tracking/internal/prompt"
)

// stallWriter stops the dd that fills the pane's spool, and lets it go on after a while.
func (p *term) stallWriter(pause time.Duration) {
	dir := p.spoolDir()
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
		p.stallWriter(4 * prompt.QuietUnknown)
		r.open()
		if got := p.prompted(id); got.output != "started\nPassword: " {
			p.fail(got, "the prompt in the output")
		}
	})
}
