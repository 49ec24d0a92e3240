//go:build linux

package bench_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/dockertest"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
)

// workTable has a row for each kind of work: its time with no sandbox, and each sandbox's ratio to that.
var workTable [][]string

// makeTree writes $1 directories of $2 small files each, as npm packages.
const makeTree = `tree() { for d in $(seq $1); do
	mkdir -p p$d/lib; echo "{\"name\":\"p$d\",\"version\":\"1.0.0\"}" >p$d/package.json
	for f in $(seq $2); do echo "// $d $f" >p$d/lib/$f.js; done
done; }; `

const unpack = `tar xf a.tar --no-same-owner --no-same-permissions`

// BenchmarkWork times real work in one directory, in turns: directly, through `run` with no
// sandbox and in each tier with the default settings, and in the peers that this machine has.
func BenchmarkWork(b *testing.B) {
	for _, work := range []struct {
		name                string
		turns               int
		prepare, reset, run string
	}{
		{"git status", 101, `git init -q; tree 1000 49; git add -A; git -c user.name=a -c user.email=a@b -c gc.auto=0 commit -qm a`, "", `git status`},
		{"go build", 5, `go mod init m; echo 'package main; import _ "net/url"; func main() {}' >main.go`, `rm -rf cache m`, `GOFLAGS= GOCACHE=$PWD/cache go build`},
		{
			"npm ci", 9, `tree 100 69; for p in p*; do tar czf $p.tgz $p; rm -r $p; done; echo {} >package.json; npm install --cache cache --offline ./*.tgz`,
			`rm -rf node_modules`, `npm ci --cache cache --offline --no-audit --no-fund --no-update-notifier`,
		},
		{"unpack", 15, `tree 100 48; tar cf a.tar p*`, `rm -rf p*`, unpack},
		{"copy", 9, `mkdir from; for f in $(seq 200); do head -c 2000000 /dev/urandom >from/$f; done; sync -f .`, `rm -rf to`, `cp -r from to`},
		{"remove", 5, `mkdir node_modules; (cd node_modules; tree 100 48); tar cf a.tar node_modules`, unpack + `; sync -f .`, `rm -rf node_modules`},
	} {
		b.Run(work.name, func(b *testing.B) {
			env := e2e.NewEnv(b)
			shell(b, env, makeTree+work.prepare)()
			base, ratios := compare(work.turns, shell(b, env, work.reset), shell(b, env, work.run),
				inTier(b, env, "off", work.run), inTier(b, env, "namespaces", work.run), inTier(b, env, "landlock", work.run),
				inBubblewrap(b, env, work.run), inContainer(b, env, work.run))
			workTable = append(workTable, append([]string{work.name, show(base)}, ratios...))
		})
	}
}

// compare returns the median time of a base, and each other step's median ratio to the base of the same
// turn, which the machine's drift changes less than a ratio of medians. Each turn has another order.
// A nil step's ratio is empty.
func compare(turns int, reset, base step, others ...step) (median time.Duration, ratios []string) {
	steps, random := append([]step{base}, others...), rand.New(rand.NewPCG(1, 1))
	times := make([][]time.Duration, len(steps))
	for range turns {
		for _, i := range random.Perm(len(steps)) {
			if steps[i] != nil {
				reset()
				times[i] = append(times[i], steps[i]())
			}
		}
	}
	ratios = make([]string, len(others))
	for i, own := range times[1:] {
		var each []float64
		for turn, took := range own {
			each = append(each, ratio(took, times[0][turn]))
		}
		if slices.Sort(each); len(each) > 0 {
			ratios[i] = fmt.Sprintf("%.2f×", each[turns/2])
		}
	}
	return slices.Sorted(slices.Values(times[0]))[turns/2], ratios
}

// shell returns a step that runs a script in the workspace, behind the words of a wrapper.
func shell(b *testing.B, env *e2e.Env, script string, wrapper ...string) step {
	argv := slices.Concat(wrapper, []string{"sh", "-ec", script})
	return timed(func() {
		cmd := exec.CommandContext(b.Context(), argv[0], argv[1:]...)
		cmd.Env, cmd.Dir = env.Vars, env.Workspace
		if out, err := cmd.CombinedOutput(); err != nil {
			b.Fatalf("%q: %v\n%s", argv, err, out)
		}
	})
}

func inTier(b *testing.B, env *e2e.Env, tier, script string) step {
	s := serve(b, e2e.NewEnv(b, "TMUX_MCP_SANDBOX="+tier, "TMUX_MCP_WORKSPACE="+env.Workspace).Command())
	s.run("true")()
	return s.run(script)
}

// inBubblewrap starts a sandbox for each command, as the agents that use bubblewrap do.
func inBubblewrap(b *testing.B, env *e2e.Env, script string) step {
	bwrap, err := exec.LookPath("bwrap")
	if err != nil {
		return nil
	}
	return shell(b, env, script, bwrap, "--unshare-all", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--tmpfs", "/tmp", "--bind", env.Dir, env.Dir)
}

// inContainer uses one container, which has this machine's programs.
func inContainer(b *testing.B, env *e2e.Env, script string) step {
	if os.Getenv("TEST_DOCKER_HOST") == "" {
		return nil
	}
	flags := []string{"--detach", "--entrypoint=cat", "--volume", env.Dir + ":" + env.Dir, "--workdir", env.Workspace}
	for _, dir := range []string{"/usr", "/bin", "/lib", "/lib64"} {
		flags = append(flags, "--volume", dir+":"+dir+":ro")
	}
	for _, pair := range env.Vars {
		flags = append(flags, "--env", pair)
	}
	start, name := dockertest.RunCommand(b, append(flags, dockertest.Image(b))...)
	dockertest.Output(b, start)
	return timed(func() { dockertest.Docker(b, "exec", name, "sh", "-ec", script) })
}
