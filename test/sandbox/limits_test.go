//go:build linux

package sandbox_test

import (
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/dockertest"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
)

// Each load goes a little past its limit, and ends by itself, but never by the clock.
const (
	memoryLoad = `dd if=/dev/zero of=/dev/null bs=300M count=1 iflag=fullblock`
	// The children read a FIFO until their parent, its only writer, has ended.
	pidsLoad = `: "$(sh -c 'f=$(mktemp -d)/f; mkfifo $f; exec 3<>$f 4<$f; for i in $(seq 120); do cat <&4 3>&- & done')"`
	// It spins until it has had ten ticks, a tenth of a second, of the processor.
	cpuLoad = `sh -c 'until read -r stat </proc/self/stat; set -- $stat; [ $((${14} + ${15})) -ge 10 ]; do :; done'`
)

// survives runs a load between two other commands of the same shell.
func survives(t *testing.T, s e2e.Caller, load, limit string) result {
	t.Helper()
	run(t, s, "", "kept=yes")
	hit := run(t, s, "", load)
	e2e.Equal(t, "limit of "+load, hit.Limit, limit)
	next := run(t, s, "", "echo $kept")
	e2e.Equal(t, "the next command's output and limit", next.Output+next.Limit, "yes")
	return hit
}

func TestLimitsAreReportedAndSurvived(t *testing.T) {
	for _, tier := range []string{"namespaces", "landlock"} {
		t.Run(tier, func(t *testing.T) {
			s := newEnv(t, "TMUX_MCP_SANDBOX="+tier, "TMUX_MCP_MEMORY=128m", "TMUX_MCP_PIDS=100").Start()
			e2e.Equal(t, "exit code", survives(t, s, memoryLoad, "memory").ExitCode, 137)
			survives(t, s, pidsLoad, "pids")
		})
	}
}

func TestCPULimitIsReported(t *testing.T) {
	survives(t, newEnv(t, "TMUX_MCP_CPUS=0.05").Start(), cpuLoad, "cpus")
}

func TestLimitsInDocker(t *testing.T) {
	t.Parallel()
	image := dockertest.Image(t)
	refused, _ := dockertest.RunCommand(t, "--network", "none", "--env", "TMUX_MCP_MEMORY=128m", image)
	expect(t, dockertest.Finish(t, refused), 1, "TMUX_MCP_MEMORY", "docker run --memory")

	c := dockertest.Start(t, "--network", "none", "--memory", "192m", "--memory-swap", "192m", "--pids-limit", "120", "--cpus", "2", image)
	e2e.Equal(t, "limits", e2e.Call[report](c, "show", args{}).Limits, limits{192 << 20, 120, 2, "the container"})
	e2e.Equal(t, "exit code", survives(t, c, memoryLoad, "memory").ExitCode, 137)
	survives(t, c, pidsLoad, "pids")
}
