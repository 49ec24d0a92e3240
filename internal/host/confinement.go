package host

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tmux-mcp/tmux-mcp/sandbox"
)

// Confinement holds the settings that a call requests for a new sandbox. They may
// be stricter than the operator's, never looser. A zero field keeps the operator's.
type Confinement struct {
	Image   string
	Mode    sandbox.Mode
	Network *sandbox.Network
	Memory  int64
	CPUs    float64
	Pids    int64
}

// confinementOf returns the request that would produce an existing sandbox. Its
// unset limits stay zero, and [sandbox.Open] then compares them with the operator's.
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

// modes lists the workspace modes, strictest first.
var modes = []sandbox.Mode{sandbox.ReadOnly, sandbox.Overlay, sandbox.ReadWrite}

// specFor applies a request to the operator's settings. It does not unpack the image.
func (c confined) specFor(name string, asked Confinement) (sandbox.Spec, error) {
	spec := c.opts.Settings.SandboxSpec(name)
	limits := &spec.Limits
	network := *cmp.Or(asked.Network, &spec.Network)
	network.Optional = network.Optional && spec.Network.Optional
	isWithin, err := sandbox.NetworkCovers(spec.Network, network)
	switch {
	case asked.Network != nil && err != nil:
		return spec, fmt.Errorf("network: %w", err)
	case slices.Index(modes, asked.Mode) > slices.Index(modes, spec.Mode):
		return spec, exceedsError("workspace_mode", spec.Mode, "WORKSPACE_MODE")
	case asked.Network != nil && !isWithin:
		return spec, exceedsError("network", spec.Network, "NETWORK")
	case limits.Memory != 0 && asked.Memory > limits.Memory:
		return spec, exceedsError("memory", limits.Memory, "MEMORY")
	case limits.CPUs != 0 && asked.CPUs > limits.CPUs:
		return spec, exceedsError("cpus", limits.CPUs, "CPUS")
	case limits.Pids != 0 && asked.Pids > limits.Pids:
		return spec, exceedsError("pids", limits.Pids, "PIDS")
	}
	if asked.Image != "" && asked.Image != c.opts.Settings.Image {
		if err := c.opts.Policy.CheckImage(asked.Image); err != nil {
			return spec, err
		}
	}
	spec.Image.Reference = cmp.Or(asked.Image, c.opts.Settings.Image)
	spec.Mode = cmp.Or(asked.Mode, spec.Mode)
	spec.Network = network
	*limits = sandbox.Limits{
		Memory: cmp.Or(asked.Memory, limits.Memory), CPUs: cmp.Or(asked.CPUs, limits.CPUs),
		Pids: cmp.Or(asked.Pids, limits.Pids), PidsOptional: limits.PidsOptional && asked.Pids == 0,
	}
	return spec, nil
}

func exceedsError(what string, allowed any, setting string) error {
	return fmt.Errorf("%s asks for more than the operator allows, which is %v (TMUX_MCP_%s)", what, allowed, setting)
}
