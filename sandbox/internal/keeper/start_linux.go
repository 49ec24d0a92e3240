package keeper

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/broker/query"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/cgroup"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/packages"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/plan"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/request"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/service"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spawner"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/state"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/tier"
)

// start takes the strongest tier that works, and records the outcome.
func (k *keeper) start(ctx context.Context, message startMessage) (calls <-chan call, err error) {
	if k.record, err = k.dir.Read(); err != nil {
		return nil, err
	}
	s := &k.record.Spec
	s.Environ, s.Overrides = message.Environ, message.Overrides
	// The cgroup library may run busctl, unconfined.
	trusted := slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool { return s.Controls(paths.Resolve(dir)) })
	if err := os.Setenv("PATH", strings.Join(trusted, ":")); err != nil {
		return nil, err
	}
	for _, name := range tier.Candidates(*s) {
		err := k.startTier(ctx, name)
		if err == nil {
			calls, err = k.listen()
			return calls, errors.Join(err, k.dir.Write(k.record))
		}
		k.end()
		// Fall back to a weaker tier only if this one is unavailable. An earlier sandbox could have
		// caused any other failure on purpose.
		refusal, ok := errors.AsType[*tier.Unavailable](err)
		if !ok {
			k.record.Skipped = nil
			return nil, fmt.Errorf("start the %s sandbox: %w", name, k.withLog(err))
		}
		k.record.Skipped = append(k.record.Skipped, spec.Availability{Tier: name, Problem: refusal.Problem, Fix: refusal.Fix})
	}
	return nil, noTier(*s, k.record.Skipped)
}

// withLog adds what a spawner wrote before it died.
func (k *keeper) withLog(err error) error {
	if !errors.Is(err, spawner.ErrGone) {
		return err
	}
	logged, _ := os.ReadFile(k.dir.Log())
	return fmt.Errorf("%w: %.500s", err, strings.TrimSpace(string(logged)))
}

func noTier(s spec.Spec, passed []spec.Availability) error {
	var text strings.Builder
	text.WriteString("no sandbox can start.")
	for _, a := range passed {
		fmt.Fprintf(&text, "\nThe %s tier is unavailable: %s. Fix: %s.", a.Tier, a.Problem, a.Fix)
	}
	if s.Tier == spec.Auto && !s.InImage {
		text.WriteString("\nOr run tmux-mcp in Docker, or set TMUX_MCP_SANDBOX=off to run commands unconfined.")
	}
	return errors.New(text.String())
}

// startTier starts the sandbox in one tier, and fills in the record.
func (k *keeper) startTier(ctx context.Context, name spec.Tier) error {
	t, r := tier.Of(name), &k.record
	if err := t.Check(r.Spec); err != nil {
		return err
	}
	can := t.Abilities(r.Spec)
	can.Divert = tier.CanDivert(r.Spec, can)
	inForce := r.Spec
	var err error
	if inForce.Network, err = tier.Network(r.Spec, can); err != nil {
		return err
	}
	blocked := state.NewBlockedLog(k.dir, r.Spec)
	k.requests = request.NewGate(r.Spec, blocked)
	if err := k.startNetwork(ctx, inForce, can); err != nil {
		return err
	}
	dirs, err := k.makeDirs(can)
	if err != nil {
		return err
	}
	if k.plan, err = plan.New(ctx, plan.Input{Spec: inForce, Packages: PackageConfig(inForce), Dirs: dirs, Can: can, ProxyEnv: k.policy.ProxyEnv()}); err != nil {
		return err
	}
	group, err := cgroup.New(r.Spec.Limits, r.ID, name)
	if err != nil {
		return err
	}
	// Recorded now, so that a sweep finds them after a crash from here on.
	r.Cgroups = group.Paths
	if err := k.dir.Write(*r); err != nil {
		return err
	}
	if k.lifeline, err = spawner.NewLifeline(k.dir.SpawnSocket()); err != nil {
		return err
	}
	if err := k.prepareGuard(ctx); err != nil {
		return err
	}
	handlers := map[string]service.Handler{}
	if err := k.addGit(ctx, handlers); err != nil {
		return err
	}
	answer := newQueryHandler(k.plan, k.requests, k.policy).answer
	handlers[packages.Service] = packageService(k.plan, answer)
	if err := k.startServices(ctx, handlers); err != nil {
		return err
	}
	go query.Serve(k.lifeline.Queries, answer)
	r.SpawnerPID, err = t.Start(ctx, tier.Launch{Plan: k.plan, Dir: k.dir, Group: group, Lifeline: k.lifeline})
	r.Cgroups = group.Paths
	if err != nil {
		return err
	}
	if k.git, err = watchGit(k.plan, tier.NewSkeleton(k.plan, k.dir), k.lifeline); err != nil {
		return err
	}
	k.split, err = group.SplitMemory()
	logError(err) // the limit holds, with the server under it

	p := k.plan
	r.Tier, r.SocketDir, r.View, r.Programs = name, p.SocketDir, p.View, p.Programs
	r.Repos, r.MainRepo, r.OuterWorkTree, r.Cache, r.Omissions = p.Git.Repos, p.Git.Main, p.OuterWorkTree, p.Cache, p.Omissions
	r.Packages = p.Packages
	r.NetworkDropped = r.Spec.Network.Isolated && !inForce.Network.Isolated
	r.Limits, r.LimitsBy, r.ContainerLimits = group.Limits, group.By, cgroup.OfContainer().Limits()
	limits, _ := r.LimitsInForce()
	r.Gaps, r.Brokered, r.Diverts = tier.Gaps(t, p, limits), p.Can.Guard, p.Can.Divert
	return nil
}

func (k *keeper) makeDirs(can plan.Abilities) (dirs plan.Dirs, err error) {
	d, stateDir := k.dir, k.record.Spec.StateDir
	dirs = plan.Dirs{
		Home: d.Home(), Shared: d.Shared(), Tmp: d.Tmp(), Sockets: d.Run("s"), Support: d.Run("support"),
		Caches: state.Caches(stateDir), History: state.History(stateDir),
	}
	for _, dir := range []string{dirs.Home, dirs.Shared, dirs.Tmp, dirs.Sockets, d.Instance(k.record.ID)} {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return dirs, err
		}
	}
	const maxSocketDir = 79
	if can.Mount || len(dirs.Sockets) <= maxSocketDir {
		return dirs, nil
	}
	if dirs.Sockets, err = os.MkdirTemp("/tmp", "tmux-mcp-"); err != nil {
		return dirs, fmt.Errorf("the state directory's path is too long for sockets; set a shorter TMUX_MCP_STATE_DIR: %w", err)
	}
	k.record.TempSocketDir = dirs.Sockets
	return dirs, nil
}
