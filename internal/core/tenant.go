package core

import (
	"context"
	"log/slog"
	"strings"
)

// A tenant is a client with sandboxes of its own. Its name is that of its
// default sandbox, and starts the names of its others, so that no name that it
// gives can reach another's. The zero value is a client that shares them all.
type tenant string

type tenantKey struct{}

const tenantPrefix = "client-"

func tenantOf(ctx context.Context) tenant {
	t, _ := ctx.Value(tenantKey{}).(tenant)
	return t
}

func (t tenant) owns(name string) bool {
	if t == "" {
		return !strings.HasPrefix(name, tenantPrefix)
	}
	return name == string(t) || strings.HasPrefix(name, string(t)+".")
}

// qualify gives the real name of the sandbox that the tenant calls name.
func (t tenant) qualify(name, defaultName string) string {
	switch {
	case t == "" || t.owns(name):
		return name
	case name == defaultName:
		return string(t)
	}
	return string(t) + "." + name
}

// Join gives a client sandboxes of its own, for calls made with the returned
// context. They are stopped when it leaves.
func (c *Core) Join(ctx context.Context, clientID string) (_ context.Context, leave func()) {
	t := tenant(tenantPrefix + clientID)
	ctx = context.WithValue(ctx, tenantKey{}, t)
	return ctx, func() {
		ctx := context.WithoutCancel(ctx)
		for _, a := range c.servers.addresses() {
			if a.Kind() != SandboxServer || !t.owns(a.sandbox) {
				continue
			}
			if err := c.stopSandbox(ctx, a); err != nil {
				slog.Warn("cannot stop a client's sandbox", "name", a.sandbox, "error", err)
			}
		}
	}
}
