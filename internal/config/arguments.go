package config

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/sandbox"
)

// ParseNetwork reads what TMUX_MCP_NETWORK takes, for a call that asks the same of one sandbox.
func ParseNetwork(text string) (sandbox.Network, error) {
	k := kinds()["network"]
	items, err := k.split(host{}, text)
	for i := 0; err == nil && i < len(items); i++ {
		items[i], err = k.clean(host{}, strings.TrimSpace(items[i]))
	}
	if err != nil || len(items) > 1 && (slices.Contains(items, "open") || slices.Contains(items, "none")) {
		return sandbox.Network{}, fmt.Errorf("network takes %s", k.takes)
	}
	return network(items), nil
}

func network(domains []string) sandbox.Network {
	switch {
	case slices.Equal(domains, []string{"open"}):
		return sandbox.Network{}
	case len(domains) == 0 || slices.Equal(domains, []string{"none"}):
		return sandbox.Network{Isolated: true}
	}
	return sandbox.Network{Isolated: true, Allow: domains}
}

// ParseMemory is ParseNetwork for TMUX_MCP_MEMORY.
func ParseMemory(text string) (int64, error) {
	k := kinds()["memory"]
	bytes, err := k.clean(host{}, strings.TrimSpace(text))
	if err != nil {
		return 0, fmt.Errorf("memory takes %s", k.takes)
	}
	return strconv.ParseInt(bytes, 10, 64)
}
