package sandbox

import (
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/network"
)

// NetworkCovers reports whether outer allows all that inner does.
func NetworkCovers(outer, inner Network) (bool, error) {
	innerList, err := network.ParseList(inner.Allow)
	if err != nil || !outer.Isolated {
		return err == nil, err
	}
	outerList, err := network.ParseList(outer.Allow)
	return err == nil && inner.Isolated && outerList.Covers(innerList), err
}
