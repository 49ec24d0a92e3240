package tracking

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/host/ssh"
	"github.com/tmux-mcp/tmux-mcp/internal/host/ssh/sshtest"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

// overSSH makes the rig reach its server through a real sshd.
func (r *rig) overSSH() *sshtest.Server {
	host := sshtest.Start(r.t, sshtest.Config{})
	client, err := ssh.New(ssh.Target{Destination: host.Destination, Options: host.Options})
	must(r.t, err)
	r.t.Cleanup(func() { _ = client.Close() })
	r.cfg.Starter, r.cfg.ProcDir, r.cfg.RemoteTemp = cleanStarter{r.env, client}, "", filepath.Join(r.dir, "far")
	must(r.t, os.Mkdir(r.cfg.RemoteTemp, 0o700))
	return host
}

func TestRemote(t *testing.T) {
	eachShell(t, []string{"bash", "fish", "ash"}, func(_ *testing.T, r *rig) {
		r.overSSH()
		for _, p := range []*term{r.launch(), r.foreign()} {
			p.expect("echo 'a\tb!' é; false", 1, "a\tb! é\n")
			p.expect(strings.Repeat("# padding\n", 10_000)+"echo end", 0, "end\n")
			p.expect("exit 3", 3, "")
			id := p.submit(`sh -c 'printf "Name: "; read x'`)
			p.prompted(id)
			p.send("me\n")
			p.check(p.wait(id), 0, "Name: me\n")
			id = p.start(`sh -c 'trap "" INT; echo started; sleep 100'`)
			if p.cancel(id, true); p.wait(id).Status != Cancelled {
				p.fail(p.wait(id), "cancelled")
			}
		}
	})
}

func TestRemoteDroppedConnection(t *testing.T) {
	t.Parallel()
	r := newRig(t, "bash")
	host := r.overSSH()
	p := r.launch()
	id, queued := p.start(gated), p.submit("echo queued")
	host.Refuse(true)
	host.Drop()
	r.open()
	testenv.Eventually(t, "the command to end", func() bool { return strings.Contains(r.tmux("capture-pane", "-p"), "\nended") })
	if got := p.status(id); got.Status != Running {
		t.Errorf("while the host is away the command is %s: %s", got.Status, got.Reason)
	}
	host.Refuse(false)
	p.check(p.wait(id), 7, "started\nended\n")
	p.check(p.wait(queued), 0, "queued\n")

	id = p.start(gated)
	p = p.restart()
	r.open()
	p.check(p.wait(id), 7, "started\nended\n")

	id = p.start(gated)
	r.tmux("kill-server")
	if got := p.wait(id); got.Status != Lost {
		p.fail(got, "lost")
	}
}

func TestRemoteLargeOutput(t *testing.T) {
	t.Parallel()
	r := newRig(t, "bash")
	host := r.overSSH()
	p := r.launch()
	id := p.start("echo started; " + manyWide)
	host.Drop()
	p.checkWide(id, "started\n")
	p.usable()
}

func TestRemoteRoundTrips(t *testing.T) {
	t.Parallel()
	r := newRig(t, "bash")
	host := r.overSSH()
	p := r.launch()
	p.usable()
	host.SetRoundTrip(40 * time.Millisecond)
	limit := 2
	if p.modesStall() {
		limit = 3
	}
	// Checks in the background add to the count of a slow command, so the least is its own.
	testenv.Eventually(t, fmt.Sprint("a command that takes, with finding its pane, ", limit, " round trips"), func() bool {
		before := host.RoundTrips()
		p.usable()
		trips := host.RoundTrips() - before
		t.Log(trips, "round trips")
		return trips <= limit
	})
}

func TestShellBehindSSH(t *testing.T) {
	eachShell(t, allShells, func(t *testing.T, r *rig) {
		host := sshtest.Start(t, sshtest.Config{})
		far := r.shellPath(r.shell)
		r.shell = "bash"
		p := r.launch()
		login := p.submit("ssh -t " + host.Connection() + " env HOME=" + r.home + " LANG=C.UTF-8 " + far)
		for !p.prompted(login).noted("shell") {
			continue
		}
		p.expect(`test -n "$SSH_TTY" && echo 'a	b!' é; false`, 1, "a\tb! é\n")
		p.expect(strings.Repeat("# padding\n", 500)+"echo end", 0, "end\n")
		if got := p.run(`echo "abc`); got.code() <= 0 {
			p.fail(got, "a syntax error")
		}
		id := p.start("sh -c 'echo started; exec sleep 100'")
		if p.cancel(id, false); p.wait(id).code() != 130 {
			p.fail(p.wait(id), "code 130")
		}
		p.expect("exit 4", 4, "")
		if got := p.wait(login); got.code() != 4 {
			p.fail(got, "code 4")
		}
		p.expect(`echo "near$SSH_TTY"`, 0, "near\n")
	})
}

func TestPromptFrameworkBehindSSH(t *testing.T) {
	eachShell(t, []string{"bash", "zsh"}, func(t *testing.T, r *rig) {
		host := sshtest.Start(t, sshtest.Config{})
		r.rc(`[ -z "$SSH_TTY" ] || eval "$(` + testenv.Need(t, "starship") + ` init ` + r.shell + `)"`)
		p := r.launch()
		login := p.submit("ssh -t " + host.Connection() + " env HOME=" + r.home + " LANG=C.UTF-8 " + r.shell)
		for !p.prompted(login).noted("shell") {
			continue
		}
		p.expect("echo a; false", 1, "a\n")
		id := p.start("sh -c 'echo started; exec sleep 100'")
		if p.cancel(id, false); p.wait(id).code() != 130 {
			p.fail(p.wait(id), "code 130")
		}
		p.usable()
	})
}
