package keeper

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/plan"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spawner"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/tier"
)

var errNeedsRestart = errors.New("it takes a restart")

// checkMount reports why the sandbox could not start with one more mount.
func (k *keeper) checkMount(mounts []spec.Mount) (err error) {
	s := k.record.Spec
	for _, m := range mounts {
		if s, err = s.Grant(m); err != nil {
			return err
		}
	}
	if refusal, ok := errors.AsType[*tier.Unavailable](tier.Of(k.record.Tier).Check(s)); ok {
		return fmt.Errorf("the %s tier cannot give that path: %s", k.record.Tier, refusal.Problem)
	}
	return nil
}

// syncMounts adds the paths that the user has allowed and removes those that they have
// taken back, as far as that works while the sandbox runs. The record says what it has then.
func (k *keeper) syncMounts() error {
	s := &k.record.Spec
	wanted := k.requests.Mounts(*s)
	s.Granted = slices.DeleteFunc(slices.Clone(s.Granted), func(m spec.Mount) bool {
		replacesSetting := slices.ContainsFunc(s.Mounts, func(set spec.Mount) bool { return set.Path == m.Path })
		return !slices.Contains(wanted, m) && !replacesSetting && k.unmount(m) == nil
	})
	for _, m := range wanted {
		if !slices.Contains(s.Granted, m) && k.mount(m) == nil {
			s.Granted = append(s.Granted, m)
		}
	}
	return k.dir.Write(k.record)
}

// changeSettings gives the sandbox another list of destinations and more mounts.
func (k *keeper) changeSettings(network spec.Network, mounts []spec.Mount) error {
	s := &k.record.Spec
	changesNetwork := network.String() != s.Network.String()
	// The resolver and the published ports depend on the rest of the setting, and were set up at the start.
	keepsKind := len(network.Allow) > 0 && len(k.record.NetworkInForce().Allow) > 0 && network.HasPublic() == s.Network.HasPublic()
	dropsMount := slices.ContainsFunc(s.Mounts, func(m spec.Mount) bool { return !slices.Contains(mounts, m) })
	changesKind := changesNetwork && !keepsKind
	if dropsMount || changesKind {
		return errNeedsRestart
	}
	for _, m := range mounts {
		if slices.Contains(s.Mounts, m) {
			continue
		}
		if i := slices.Index(s.Granted, m); i >= 0 {
			s.Granted = slices.Delete(slices.Clone(s.Granted), i, i+1)
		} else if err := k.mount(m); err != nil {
			return errors.Join(err, k.dir.Write(k.record))
		}
		s.Mounts = append(slices.Clone(s.Mounts), m)
	}
	s.Mounts = mounts
	if changesNetwork {
		if err := k.policy.SetList(network.Allow); err != nil {
			return errors.Join(err, k.dir.Write(k.record))
		}
		s.Network = network
	}
	return k.dir.Write(k.record)
}

// mount shows a directory in the running sandbox.
func (k *keeper) mount(m spec.Mount) (err error) {
	p := k.plan
	if !p.CanMountLive(m) {
		return errNeedsRestart
	}
	defer func() { logError(err) }()
	if !m.ReadOnly {
		p.AddedRoots.Add(m.Path)
		if err := p.Dirs.History.Expose(m.Path); err != nil {
			return err
		}
	}
	if err := tier.NewSkeleton(p, k.dir).AddMountPoint(m.Path); err != nil {
		return err
	}
	tree, err := spawner.CloneTree(m)
	if err != nil {
		return err
	}
	defer tree.Close()
	if err := k.lifeline.Mount(m, tree); err != nil {
		return err
	}
	k.setView(func(v plan.View) { v.AddMount(m) })
	k.record.Identities[m.Path] = paths.Identify(m.Path)
	return nil
}

func (k *keeper) unmount(m spec.Mount) error {
	if !k.plan.CanUnmountLive(m.Path) {
		return errNeedsRestart
	}
	if err := k.lifeline.Unmount(m.Path); err != nil {
		logError(err)
		return err
	}
	k.setView(func(v plan.View) { delete(v.Entries, m.Path) })
	delete(k.record.Identities, m.Path)
	return nil
}

// setView changes a copy, since other goroutines may be reading the view that they were given at the start.
func (k *keeper) setView(change func(plan.View)) {
	view := k.plan.View.Clone()
	change(view)
	k.plan.View, k.record.View = view, view
}
