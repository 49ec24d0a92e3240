package tier

import (
	"context"
	"errors"
	"slices"
	"sync"
	"syscall"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/broker"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/broker/trap"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/cgroup"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/confine"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/plan"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spawner"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/state"
)

// Tier is one way to confine a sandbox.
type Tier interface {
	// Check refuses, cheaply, a machine that plainly lacks the tier, and settings
	// that it cannot enforce. Only Start proves that it works.
	Check(spec.Spec) error
	Abilities(spec.Spec) plan.Abilities
	// Start starts the spawner, confined to the plan, and returns its pid once it is ready.
	Start(context.Context, Launch) (pid int, err error)
	// Gaps lists what the tier in particular does not stop.
	Gaps(*plan.Plan) []string
}

// Launch is what a spawner is started from.
type Launch struct {
	Plan     *plan.Plan
	Dir      state.Dir
	Group    *cgroup.Group
	Lifeline *spawner.Lifeline
}

func (l Launch) config() spawner.Config {
	p := l.Plan
	config := spawner.Config{Env: p.Env.List(), Dir: p.Spec.Workspace}
	if p.Can.Intercept {
		config.Broker = &broker.Config{Confinement: trap.Confinement{View: p.View, OwnMounts: p.Can.Mount, LandlockABI: confine.LandlockABI(p.Spec.Overrides)}}
		config.Broker.Files = p.Writes
		config.Broker.Sockets = socketConfig(p)
	}
	return config
}

// withBroker adds the abilities that a broker gives, where the kernel allows one.
func withBroker(can plan.Abilities, s spec.Spec) plan.Abilities {
	can.Intercept = BrokerProblem(s) == nil
	can.Guard = can.Intercept && confine.LandlockABI(s.Overrides) >= confine.ABIRefer
	return can
}

// BrokerProblem says why a sandbox on this machine has no broker, or is nil.
func BrokerProblem(s spec.Spec) error {
	if s.Overrides.NoBroker {
		return errors.New("a test turned it off")
	}
	return checkBroker()
}

var checkBroker = sync.OnceValue(broker.Check)

// Of returns the tier with this name.
func Of(name spec.Tier) Tier {
	return map[spec.Tier]Tier{spec.Namespaces: namespaces{}, spec.Landlock: landlock{}, spec.Container: container{}}[name]
}

// Candidates returns the tiers to try for a spec, strongest first.
func Candidates(s spec.Spec) []spec.Tier {
	switch {
	case s.Tier != spec.Auto:
		return []spec.Tier{s.Tier}
	case s.InImage:
		return []spec.Tier{spec.Namespaces, spec.Landlock, spec.Container}
	}
	return []spec.Tier{spec.Namespaces, spec.Landlock}
}

// Unavailable says that this machine does not support a tier with these settings. It is the
// only error after which a weaker tier is tried.
type Unavailable struct{ Problem, Fix string }

func (u *Unavailable) Error() string { return u.Problem }

func needsNamespaces(setting, otherwise string) error {
	return &Unavailable{
		"it cannot enforce " + setting,
		"make the namespaces tier available (`tmux-mcp doctor` says how), or " + otherwise,
	}
}

// checkWithoutNamespaces refuses the settings that need mounts.
func checkWithoutNamespaces(s spec.Spec) error {
	switch {
	case s.Mode == spec.Overlay:
		return needsNamespaces("TMUX_MCP_WORKSPACE_MODE=overlay", "give the agent a copy of the workspace")
	case s.Image.Root != "":
		return needsNamespaces("TMUX_MCP_IMAGE", "build on that image with `tmux-mcp image --base`")
	}
	return nil
}

// container leaves confinement to the surrounding container, and only drops capabilities.
type container struct{}

func (container) Check(s spec.Spec) error {
	if !s.InImage {
		return &Unavailable{
			"it confines nothing outside the tmux-mcp image",
			"run the image, or set TMUX_MCP_SANDBOX=off to run commands unconfined",
		}
	}
	if slices.ContainsFunc(s.Roots(), func(m spec.Mount) bool { return m.ReadOnly }) {
		return needsNamespaces("a read-only workspace or mount", "mount the volume with :ro instead")
	}
	return checkWithoutNamespaces(s)
}

func (container) Abilities(spec.Spec) plan.Abilities { return plan.Abilities{} }

func (container) Start(ctx context.Context, l Launch) (int, error) {
	return startInPlace(ctx, l, func() error { return nil })
}

func (container) Gaps(*plan.Plan) []string { return []string{GapContainer} }

// startInPlace starts the spawner with no namespaces, from a thread that restrict has confined.
func startInPlace(ctx context.Context, l Launch, restrict func() error) (pid int, err error) {
	confine.HideMemory() // we share a uid and a /proc with the sandbox
	files := []uintptr{0, 1, 2}
	for _, file := range l.Lifeline.Files {
		files = append(files, file.Fd())
	}
	err = confine.Unprivileged(func() error {
		if err := restrict(); err != nil {
			return err
		}
		pid, err = syscall.ForkExec("/proc/self/exe", []string{"sandbox", spawner.Role}, &syscall.ProcAttr{
			Dir: "/", Env: spawner.Env(), Sys: &syscall.SysProcAttr{Setsid: true},
			Files: files,
		})
		return err
	})
	if err == nil {
		err = l.Group.Admit(pid)
	}
	if err == nil {
		err = l.Lifeline.Configure(ctx, l.config())
	}
	return pid, err
}
