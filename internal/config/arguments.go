package config

import (
	"fmt"
	"reflect"

	"github.com/tmux-mcp/tmux-mcp/sandbox"
)

// ParseNetwork reads a tool's argument that takes what TMUX_MCP_NETWORK does.
func ParseNetwork(text string) (sandbox.Network, error) {
	return parseArgument[sandbox.Network]("network", text)
}

// ParseMemory reads a tool's argument that takes what TMUX_MCP_MEMORY does.
func ParseMemory(text string) (int64, error) { return parseArgument[int64]("memory", text) }

func parseArgument[T any](name, text string) (value T, err error) {
	k := kinds()[name]
	items, err := rawValue{texts: []string{text}}.parse(host{}, k)
	if err != nil || items == nil || k.store(reflect.ValueOf(&value).Elem(), items) != nil {
		return value, fmt.Errorf("%s takes %s", name, k.takes)
	}
	return value, nil
}
