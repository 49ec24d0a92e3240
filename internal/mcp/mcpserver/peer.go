package mcpserver

import (
	"cmp"
	"context"
)

// Peer returns what a request's client calls itself, and a context that ends when it leaves.
// Both are zero for an HTTP request with no session, which nothing links to its client's others.
func Peer(ctx context.Context) (name string, life context.Context) {
	req := requestOf(ctx)
	if req.client == nil || req.sessionless {
		return "", nil
	}
	atStart, _ := req.client.name.Load().(string)
	return clip(cmp.Or(req.clientName, atStart)), req.client.ctx
}
