package mcpserver

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/mark3labs/mcp-go/mcp"
)

// maxSubscriptions bounds what one client, or one listening request, can make
// the server watch. It is high because clients seldom unsubscribe.
const maxSubscriptions = 1 << 16

// A changeNotifier notifies a client of changes, until its context ends. Changes
// that come before it is started, or faster than the client reads, are merged into
// one notification. It has a goroutine only while there is something to send.
type changeNotifier struct {
	ctx     context.Context
	client  *client
	message mcp.JSONRPCNotification

	mu      sync.Mutex
	pending bool // a change has not been sent yet
	idle    bool // started, and not sending
}

func (n *changeNotifier) changed() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.pending = true
	if n.idle {
		n.idle = false
		n.start()
	}
}

func (n *changeNotifier) start() {
	go func() {
		for n.takeChange() && n.ctx.Err() == nil {
			n.client.notify(n.ctx, n.message)
		}
	}()
}

func (n *changeNotifier) takeChange() (pending bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	pending, n.pending, n.idle = n.pending, false, !n.pending
	return pending
}

// watch returns a changeNotifier, not yet started, for a resource.
func (c *client) watch(ctx context.Context, uri string) (*changeNotifier, error) {
	r, variables, err := c.server.findResource(uri)
	if r.Watch == nil {
		return nil, fmt.Errorf("unsupported resource URI for subscribe: %s", clip(uri))
	}
	if err != nil {
		return nil, err
	}
	n := &changeNotifier{ctx: ctx, client: c, message: notification(mcp.MethodNotificationResourceUpdated, Meta{"uri": uri})}
	return recoverPanic(c.server, r.URI, func() (*changeNotifier, error) { return n, r.Watch(r.context(ctx), variables, n.changed) })
}

// watchList is watch for the list of resources.
func (c *client) watchList(ctx context.Context) *changeNotifier {
	n := &changeNotifier{ctx: ctx, client: c, message: notification(mcp.MethodNotificationResourcesListChanged, nil)}
	c.server.dialect.Resources.WatchList(ctx, n.changed)
	return n
}

// subscribe serves resources/subscribe. Subscribing again replaces the
// subscription, so a finished resource is reported again.
func (c *client) subscribe(uri string) error {
	ctx, cancel := context.WithCancel(c.ctx)
	n, err := c.watch(ctx, uri)
	if err != nil {
		cancel()
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if end, ok := c.subscriptions[uri]; ok {
		end()
	} else if len(c.subscriptions) >= maxSubscriptions {
		cancel()
		return fmt.Errorf("a client can have %d subscriptions; unsubscribe from finished resources", maxSubscriptions)
	}
	if c.subscriptions == nil {
		c.subscriptions = map[string]context.CancelFunc{}
	}
	c.subscriptions[uri] = cancel
	n.start()
	return nil
}

func (c *client) unsubscribe(uri string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if end, ok := c.subscriptions[uri]; ok {
		end()
		delete(c.subscriptions, uri)
	}
}

// startListWatch starts list_changed notifications. A client gets them only
// after its first resource request.
func (c *client) startListWatch() {
	if c.server.dialect.Resources.WatchList != nil {
		c.listWatch.Do(func() { c.watchList(c.ctx).start() })
	}
}

// listen serves subscriptions/listen, which since 2026-07-28 replaces
// resources/subscribe. The acknowledgement names the URIs that are watched. It
// must come before any update, and mcp-go has no hook after its own, so this
// sends it and the transports discard that of mcp-go.
func (s *Server) listen(ctx context.Context, id any, listen *mcp.SubscriptionsListenRequest) {
	c := requestOf(ctx).client
	var granted mcp.SubscriptionFilter
	var notifiers []*changeNotifier
	wanted := listen.Params.Notifications
	if wanted.ResourcesListChanged && s.dialect.Resources.WatchList != nil {
		notifiers, granted.ResourcesListChanged = append(notifiers, c.watchList(ctx)), true
	}
	uris := slices.Compact(slices.Sorted(slices.Values(wanted.ResourceSubscriptions)))
	for _, uri := range uris[:min(len(uris), maxSubscriptions)] {
		n, err := c.watch(ctx, uri)
		if err != nil {
			s.log.Debug("subscription declined", "error", err)
			continue
		}
		notifiers = append(notifiers, n)
		granted.ResourceSubscriptions = append(granted.ResourceSubscriptions, uri)
	}
	listen.Params.Notifications = granted

	tag := Meta{mcp.MetaKeySubscriptionID: id}
	acknowledgement := notification(mcp.MethodNotificationSubscriptionsAcknowledged, Meta{"notifications": granted})
	acknowledgement.Params.Meta = tag
	c.notify(ctx, acknowledgement)
	for _, n := range notifiers {
		n.message.Params.Meta = tag
		n.start()
	}
}

// A nopSession satisfies mcp-go's session interface and discards its
// notifications. Ours go through [client.notify] and [request.notify].
type nopSession struct{ id ClientID }

func (nopSession) Initialize()         {}
func (nopSession) Initialized() bool   { return true }
func (q nopSession) SessionID() string { return string(q.id) }

func (nopSession) SetLogLevel(mcp.LoggingLevel)  {}
func (nopSession) GetLogLevel() mcp.LoggingLevel { return mcp.LoggingLevelEmergency }

func (nopSession) NotificationChannel() chan<- mcp.JSONRPCNotification {
	return make(chan mcp.JSONRPCNotification, 1)
}
