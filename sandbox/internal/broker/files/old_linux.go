//go:build !amd64

package files

import "github.com/tmux-mcp/tmux-mcp/sandbox/internal/broker/trap"

func (*Broker) trapOldOpens(*trap.Table)    {}
func (*Broker) trapOldEntries(*trap.Table)  {}
func (*Broker) trapOldMetadata(*trap.Table) {}
