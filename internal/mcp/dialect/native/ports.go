package native

import (
	"context"
	"slices"

	"github.com/tmux-mcp/tmux-mcp/internal/core"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

type portEntry struct {
	Port      uint16         `json:"port"`
	Address   string         `json:"address"`
	Command   string         `json:"command"`
	PID       int            `json:"pid"`
	Pane      tmuxsvc.PaneID `json:"pane,omitzero"`
	Published bool           `json:"published"`
}

func (n native) listPorts(ctx context.Context, server core.Address) (out listOut, err error) {
	ports, err := n.core.Sandboxes.Ports(ctx, server)
	if err != nil {
		return out, err
	}
	panes, err := core.OrNone(n.core.Layout.Panes(ctx, server))
	for _, p := range ports {
		if p.Note != "" && !slices.Contains(out.Notes, p.Note) {
			out.Notes = append(out.Notes, p.Note)
		}
	}
	out.Ports = entries(ports, func(p core.Port) portEntry {
		entry := portEntry{Port: p.Address.Port(), Address: p.Address.Addr().String(), Command: p.Program, PID: p.PID, Published: p.Published}
		// A pane's first process leads the session of all that is started there.
		if i := slices.IndexFunc(panes, func(pane tmuxsvc.Pane) bool { return pane.PID == p.Session }); i >= 0 {
			entry.Pane = panes[i].ID
		}
		return entry
	})
	return out, err
}
