package host

import (
	"context"
	"log/slog"
	"strings"
)

// A clientScope keeps the sandboxes of one client of a shared service apart. It is
// the name of the client's default sandbox and the prefix of its others, so no name
// that it gives can reach another client's. The zero value is an ordinary client.
type clientScope string

type clientKey struct{}

const clientPrefix = "client-"

func clientOf(ctx context.Context) clientScope {
	c, _ := ctx.Value(clientKey{}).(clientScope)
	return c
}

func (c clientScope) owns(name string) bool {
	if c == "" {
		return !strings.HasPrefix(name, clientPrefix)
	}
	return name == string(c) || strings.HasPrefix(name, string(c)+".")
}

// qualify returns the real name of the sandbox that the client calls name.
func (c clientScope) qualify(name, defaultName string) string {
	switch {
	case c == "" || c.owns(name):
		return name
	case name == defaultName:
		return string(c)
	}
	return string(c) + "." + name
}

// Join gives a client sandboxes of its own, for calls made with the returned
// context. They are stopped when it leaves.
func (r *Registry[S]) Join(ctx context.Context, clientID string) (_ context.Context, leave func()) {
	client := clientScope(clientPrefix + clientID)
	ctx = context.WithValue(ctx, clientKey{}, client)
	return ctx, func() {
		for _, a := range r.Addresses() {
			if !client.owns(a.sandbox) {
				continue
			}
			if err := r.Stop(context.WithoutCancel(ctx), a); err != nil {
				slog.Warn("cannot stop a client's sandbox", "name", a.sandbox, "error", err)
			}
		}
	}
}
