//go:build linux

package sandbox

import (
	"errors"
	"os"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/procfs"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/cgroup"
	"github.com/tmux-mcp/tmux-mcp/spawn"
)

func openLimited(t *testing.T, tier Tier, limits Limits) *Sandbox {
	t.Helper()
	spec := newSpec(t, tier)
	spec.Limits = limits
	if _, err := Open(t.Context(), spec); err != nil && strings.Contains(err.Error(), "need a cgroup") {
		testenv.Skip(t, "%v", err)
	}
	box := open(t, spec)
	equal(t, "limits in force", box.record.Limits, limits)
	if box.record.LimitsBy != cgroup.ByRlimit {
		has := box.record.Cgroups.Limits()
		if limits.Pids == 0 {
			has.Pids = 0 // systemd has a default of its own
		}
		equal(t, "limits that the kernel has", has, limits)
	}
	t.Logf("enforced by %s", box.record.LimitsBy)
	return box
}

func TestCgroupMemory(t *testing.T) {
	t.Parallel()
	eachTier(t, func(t *testing.T, tier Tier) {
		box := openLimited(t, tier, Limits{Memory: 64 << 20})
		pid, err := strconv.Atoi(tmuxIn(t, box, "new", "-dP", "-F", "#{pane_pid}", "sh", "-i"))
		must(t, err)
		must(t, box.RegisterPane(t.Context(), pid))
		if tier != Namespaces {
			failsWith(t, box.RegisterPane(t.Context(), os.Getpid()), "not in sandbox")
		}
		before := box.Events()
		defer func() {
			if t.Failed() {
				t.Logf("%+v, after %+v\n%+v\n%s", box.Events(), before, members(box), tmuxIn(t, box, "capture-pane", "-p"))
			}
		}()
		tmuxIn(t, box, "send-keys", `dd if=/dev/zero of=/dev/null bs=200M count=1 iflag=fullblock; echo "code=$? $(cat /proc/self/oom_score_adj)"`, "Enter")
		testenv.Eventually(t, "the kill", func() bool { return box.Events().LimitSince(before) == "memory" })
		testenv.Eventually(t, "the shell and tmux to live on", func() bool {
			return strings.Contains(tmuxIn(t, box, "capture-pane", "-p"), "code=137 900")
		})
		equal(t, "limit of a later command", box.Events().LimitSince(box.Events()), "")
	})
}

func TestCgroupCPU(t *testing.T) {
	t.Parallel()
	for _, tier := range confiningTiers {
		box := openLimited(t, tier, Limits{CPUs: 0.05})
		before := box.Events()
		busy, err := box.Start(t.Context(), spawn.Command{Argv: []string{"sh", "-c", "while :; do :; done"}})
		must(t, err)
		testenv.Eventually(t, "throttling", func() bool { return box.Events().LimitSince(before) == "cpus" })
		busy.Kill()
		_ = busy.Wait()
	}
}

func TestCgroupPids(t *testing.T) {
	t.Parallel()
	eachTier(t, func(t *testing.T, tier Tier) { testProcessLimit(t, tier) })
}

// With no pid namespace and nobody left to end them, only the cgroup knows them.
func TestCgroupOrphansAreSwept(t *testing.T) {
	t.Parallel()
	box := openLimited(t, Landlock, Limits{Pids: 100})
	pids := startDaemons(t, box)
	keeper, spawner := pids[0], pids[1]
	must(t, unix.Kill(keeper, unix.SIGSTOP))
	testenv.Eventually(t, "the keeper to halt", func() bool {
		p, _ := procfs.Find(keeper)
		return p.State == 'T'
	})
	must(t, errors.Join(unix.Kill(spawner, unix.SIGKILL), unix.Kill(keeper, unix.SIGKILL)))
	testenv.Eventually(t, "the crash", func() bool { return !box.Running() })
	equal(t, "ended by themselves", ended(pids), false)
	_, err := Sweep(t.Context(), box.record.Spec.StateDir, 0)
	must(t, err)
	testenv.Eventually(t, "the orphans to end", func() bool { return ended(pids) })
	leftNothing(t, box)
}

// Without a cgroup, as for most ordinary users, this is the rlimit.
func TestProcessLimit(t *testing.T) {
	t.Parallel()
	testProcessLimit(t, Namespaces)
}

func testProcessLimit(t *testing.T, tier Tier) {
	const limit = 40
	box := openLimited(t, tier, Limits{Pids: limit})
	tmuxIn(t, box, "new", "-d", "cat")
	before := box.Events()
	var started []spawn.Process
	var err error
	for err == nil && len(started) <= limit {
		var p spawn.Process
		if p, err = box.Start(t.Context(), spawn.Command{Argv: []string{"sleep", "100"}}); err == nil {
			started = append(started, p)
		}
	}
	failsWith(t, err, "TMUX_MCP_PIDS")
	if box.record.LimitsBy != cgroup.ByRlimit {
		equal(t, "limit", box.Events().LimitSince(before), "pids")
	}
	// The spawner has to serve all of these with no room for a new thread.
	for range 50 {
		_, _ = try(t, box, "true")
	}
	for _, p := range started {
		p.Kill()
		equal(t, "exit code", exitCode(p.Wait()), 137)
	}
	tmuxIn(t, box, "has-session")
}

func TestCgroupMemoryLeavesOutScrollback(t *testing.T) {
	t.Parallel()
	box := openLimited(t, Namespaces, Limits{Memory: 32 << 20})
	pid, err := strconv.Atoi(tmuxIn(t, box, "set", "-g", "history-limit", "50000", ";", "new", "-dP", "-x", "200", "-F", "#{pane_pid}", "sh", "-i"))
	must(t, err)
	must(t, box.RegisterPane(t.Context(), pid))
	before := box.Events()
	tmuxIn(t, box, "send-keys", `yes "$(printf '\033[38;2;1;2;3m%0190d' 0)" | head -n 12000; echo "code=$?"`, "Enter")
	testenv.Eventually(t, "the end", func() bool { return strings.Contains(tmuxIn(t, box, "capture-pane", "-p"), "code=0") })
	held, err := strconv.Atoi(tmuxIn(t, box, "display", "-p", "#{history_bytes}"))
	must(t, err)
	equal(t, "the scrollback is over the limit", held > 32<<20, true)
	equal(t, "limit", box.Events().LimitSince(before), "")
}
