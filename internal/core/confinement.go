package core

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/tmux-mcp/tmux-mcp/docker"
	"github.com/tmux-mcp/tmux-mcp/sandbox"
)

// Confinement is what a call asks of a new sandbox. It may be less than the
// operator allows, never more. A zero field leaves the operator's setting.
type Confinement struct {
	Image   string
	Mode    sandbox.Mode
	Network *sandbox.Network
	Memory  int64
	CPUs    float64
	Pids    int64
}

// confinementOf returns what would have to be asked to get a recorded sandbox.
// What it left open stays zero, and [sandbox.Open] then compares it with ours.
func confinementOf(spec sandbox.Spec) Confinement {
	asked := Confinement{
		Image: spec.Image.Reference, Mode: spec.Mode, Network: &spec.Network,
		Memory: spec.Limits.Memory, CPUs: spec.Limits.CPUs,
	}
	if !spec.Limits.PidsOptional {
		asked.Pids = spec.Limits.Pids
	}
	return asked
}

// modes lists the workspace modes, from the one that allows least.
var modes = []sandbox.Mode{sandbox.ReadOnly, sandbox.Overlay, sandbox.ReadWrite}

// confine narrows the operator's settings. The image is named, and not yet unpacked.
func (c *Core) confine(name string, asked Confinement) (sandbox.Spec, error) {
	spec := c.settings.SandboxSpec(name)
	limits := &spec.Limits
	switch {
	case slices.Index(modes, asked.Mode) > slices.Index(modes, spec.Mode):
		return spec, beyond("workspace_mode", spec.Mode, "WORKSPACE_MODE")
	case asked.Network != nil && !withinNetwork(*asked.Network, spec.Network):
		return spec, beyond("network", spec.Network, "NETWORK")
	case limits.Memory != 0 && asked.Memory > limits.Memory:
		return spec, beyond("memory", limits.Memory, "MEMORY")
	case limits.CPUs != 0 && asked.CPUs > limits.CPUs:
		return spec, beyond("cpus", limits.CPUs, "CPUS")
	case limits.Pids != 0 && asked.Pids > limits.Pids:
		return spec, beyond("pids", limits.Pids, "PIDS")
	}
	if asked.Image != "" && asked.Image != c.settings.Image {
		if err := c.policy.CheckImage(asked.Image); err != nil {
			return spec, err
		}
	}
	spec.Image.Reference = cmp.Or(asked.Image, c.settings.Image)
	spec.Mode = cmp.Or(asked.Mode, spec.Mode)
	spec.Network = *cmp.Or(asked.Network, &spec.Network)
	*limits = sandbox.Limits{
		Memory: cmp.Or(asked.Memory, limits.Memory), CPUs: cmp.Or(asked.CPUs, limits.CPUs),
		Pids: cmp.Or(asked.Pids, limits.Pids), PidsOptional: limits.PidsOptional && asked.Pids == 0,
	}
	return spec, nil
}

func beyond(what string, allowed any, setting string) error {
	return fmt.Errorf("%s asks for more than the operator allows, which is %v (TMUX_MCP_%s)", what, allowed, setting)
}

func withinNetwork(asked, allowed sandbox.Network) bool {
	isOpen := func(n sandbox.Network) bool { return !n.Isolated && len(n.Allow) == 0 }
	unlisted := func(entry string) bool { return !slices.Contains(allowed.Allow, entry) }
	return isOpen(allowed) || !isOpen(asked) && !slices.ContainsFunc(asked.Allow, unlisted)
}

// unpack fetches an image unless it is cached, and says once a second how far it has come.
func (c *Core) unpack(ctx context.Context, reference string) (sandbox.Image, error) {
	var shown time.Time
	root, err := docker.Unpack(ctx, reference, filepath.Join(c.settings.StateDir, "images"), func(done, total int64) {
		if time.Since(shown) >= time.Second {
			shown = time.Now()
			fmt.Fprintf(c.stderr, "tmux-mcp: fetching %q: %.1f of %.1f MB\n", reference, float64(done)/1e6, float64(total)/1e6)
		}
	})
	return sandbox.Image{Root: root.Dir, Reference: reference, Digest: root.Digest, Env: root.Env}, err
}
