package native

import (
	"context"
	"sync"

	"github.com/tmux-mcp/tmux-mcp/internal/core"
	"github.com/tmux-mcp/tmux-mcp/internal/mcp/mcpserver"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
	"github.com/tmux-mcp/tmux-mcp/tracking"
)

// reportedState is what each client has been told, so that it is not told again.
type reportedState struct {
	outputs perClient[tracking.ID, core.SeenOutput]
	screens perClient[paneOnServer, core.SeenScreen]
	// cwds has the directory of the last result.
	cwds perClient[struct{}, string]
}

type paneOnServer struct {
	server core.Address
	pane   tmuxsvc.PaneID
}

func (n native) paneOn(ctx context.Context, server core.Address, pane tmuxsvc.PaneID) paneOnServer {
	return paneOnServer{n.core.Servers.Resolve(ctx, server), pane}
}

// forgetScreen is for a reply that shows a pane's text, which the next send need not repeat.
func (n native) forgetScreen(ctx context.Context, server core.Address, pane tmuxsvc.PaneID) {
	n.reported.screens.take(ctx, n.paneOn(ctx, server, pane))
}

// maxRemembered bounds each half of a [perClient].
const maxRemembered = 512

// perClient is a map for each client. It evicts the entries that were stored longest ago.
type perClient[K comparable, V any] struct {
	mu           sync.Mutex
	newer, older map[clientKey[K]]V
}

type clientKey[K comparable] struct {
	client mcpserver.ClientID
	key    K
}

// take removes a value and returns it.
func (m *perClient[K, V]) take(ctx context.Context, key K) (value V, found bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	k := clientKey[K]{mcpserver.ClientOf(ctx), key}
	if value, found = m.newer[k]; !found {
		value, found = m.older[k]
	}
	delete(m.newer, k)
	delete(m.older, k)
	return value, found
}

// put keeps nothing for a call that was cancelled, since its reply is not sent.
func (m *perClient[K, V]) put(ctx context.Context, key K, value V) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.newer == nil || len(m.newer) >= maxRemembered {
		m.newer, m.older = map[clientKey[K]]V{}, m.newer
	}
	if ctx.Err() == nil {
		m.newer[clientKey[K]{mcpserver.ClientOf(ctx), key}] = value
	}
}
