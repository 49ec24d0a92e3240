package keeper

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/tmux-mcp/tmux-mcp/internal/appliance"
	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/gitauth"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/gitrepo"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/plan"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/service"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
)

func userSettings(p *plan.Plan) gitrepo.UserSettings {
	return gitrepo.UserSettings{History: p.Dirs.History, Roots: plan.MachineRoots(p.Spec, p.View, p.Git.Repos), Added: &p.AddedRoots, Repos: p.Git.Repos}
}

// addGit adds git's services. Even if they are off it keeps track of who writes the
// repositories' settings, since a later sandbox may have them on.
func (k *keeper) addGit(ctx context.Context, handlers map[string]service.Handler) error {
	p, settings := k.plan, userSettings(k.plan)
	if hidesSockets := p.Can.Mount || p.Can.Intercept; p.Spec.InImage && !hidesSockets && paths.Exists(appliance.SSHAgent) {
		return fmt.Errorf("it could not keep your ssh agent from the sandbox: remove the volume %s, or make the namespaces tier available", appliance.SSHAgent)
	}
	if p.Spec.Git.IsOn() {
		k.gitAuth = gitauth.New(ctx, gitauth.Options{
			Spec: p.Spec, Settings: settings, Requests: k.requests, Network: k.policy,
			Scratch: k.dir.Run("git"), Home: p.Dirs.Home, HasOwnSSH: plan.HasOwnSSH(p),
		})
		maps.Copy(handlers, k.gitAuth.Handlers())
	}
	isWatched := p.Writes != nil && !p.Spec.WritableHooks
	if p.Spec.Mode == spec.Overlay {
		// Its changes reach the workspace only through apply, which records them.
		isMounted := func(root string) bool {
			return slices.ContainsFunc(slices.Concat(p.Spec.Mounts, p.Spec.Granted), func(m spec.Mount) bool { return m.Path == root })
		}
		settings.Roots = slices.DeleteFunc(slices.Clone(settings.Roots), func(root string) bool {
			return paths.Within(root, p.Spec.Workspace) && !isMounted(root)
		})
	}
	if isWatched || len(settings.Roots) == 0 {
		return nil
	}
	instance := k.dir.Instance(k.record.ID)
	k.endUnwatched = func() error { return settings.SetUnwatched(instance, false) }
	return settings.SetUnwatched(instance, true)
}
