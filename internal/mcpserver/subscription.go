package mcpserver

import (
	"context"
	"fmt"
	"slices"

	"github.com/mark3labs/mcp-go/mcp"
)

// maxSubscriptions bounds what one client, or one listening request, can make
// the server watch.
const maxSubscriptions = 4096

// A signal remembers that something changed until the client has been told.
// Changes that come faster than the client reads are merged, never lost.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// relay sends n for each change, until the context ends.
func (s signal) relay(ctx context.Context, c *client, n mcp.JSONRPCNotification) {
	for {
		select {
		case <-s:
			c.notify(ctx, n)
		case <-ctx.Done():
			return
		}
	}
}

func updated(uri string) mcp.JSONRPCNotification {
	return notification(mcp.MethodNotificationResourceUpdated, Meta{"uri": uri})
}

func listChanged() mcp.JSONRPCNotification {
	return notification(mcp.MethodNotificationResourcesListChanged, nil)
}

// watch starts to watch a resource, until the context ends.
func (s *Server) watch(ctx context.Context, uri string) (signal, error) {
	r, variables, err := s.findResource(uri)
	if err != nil || r.Watch == nil {
		return nil, fmt.Errorf("unsupported resource URI for subscribe: %s", clip(uri))
	}
	changed := newSignal()
	return guard(s, r.URI, func() (signal, error) { return changed, r.Watch(r.context(ctx), variables, changed.raise) })
}

// subscribe serves resources/subscribe. Subscribing again starts afresh, and so
// repeats the news of a completion.
func (c *client) subscribe(uri string) error {
	ctx, cancel := context.WithCancel(c.ctx)
	changed, err := c.server.watch(ctx, uri)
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
	go changed.relay(ctx, c, updated(uri))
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

// announceListChanges starts list_changed notifications. A client gets them
// only once it has shown an interest in resources.
func (c *client) announceListChanges() {
	watchList := c.server.dialect.Resources.WatchList
	if watchList == nil {
		return
	}
	c.watchList.Do(func() {
		changed := newSignal()
		watchList(c.ctx, changed.raise)
		go changed.relay(c.ctx, c, listChanged())
	})
}

// listen serves subscriptions/listen, which since 2026-07-28 stands in for
// resources/subscribe. The acknowledgement names the URIs that are watched. It
// must come before any update, and mcp-go has no hook after its own, so this
// sends it and the transports discard that of mcp-go.
func (s *Server) listen(ctx context.Context, id any, request *mcp.SubscriptionsListenRequest) {
	x := exchangeOf(ctx)
	tagged := func(n mcp.JSONRPCNotification) mcp.JSONRPCNotification {
		n.Params.Meta = Meta{mcp.MetaKeySubscriptionID: id}
		return n
	}
	var granted mcp.SubscriptionFilter
	relays := map[signal]mcp.JSONRPCNotification{}
	wanted := request.Params.Notifications
	if watchList := s.dialect.Resources.WatchList; wanted.ResourcesListChanged && watchList != nil {
		changed := newSignal()
		watchList(ctx, changed.raise)
		relays[changed], granted.ResourcesListChanged = listChanged(), true
	}
	uris := slices.Compact(slices.Sorted(slices.Values(wanted.ResourceSubscriptions)))
	for _, uri := range uris[:min(len(uris), maxSubscriptions)] {
		changed, err := s.watch(ctx, uri)
		if err != nil {
			s.log.Debug("subscription declined", "error", err)
			continue
		}
		relays[changed] = updated(uri)
		granted.ResourceSubscriptions = append(granted.ResourceSubscriptions, uri)
	}
	request.Params.Notifications = granted
	x.client.notify(ctx, tagged(notification(mcp.MethodNotificationSubscriptionsAcknowledged, Meta{"notifications": granted})))
	for changed, n := range relays {
		go changed.relay(ctx, x.client, tagged(n))
	}
}

// A quietSession is a session as mcp-go wants one, whose notifications go
// nowhere: ours reach the client through [client.notify] and [exchange.notify].
type quietSession struct{ id ClientID }

func (quietSession) Initialize()         {}
func (quietSession) Initialized() bool   { return true }
func (q quietSession) SessionID() string { return string(q.id) }

func (quietSession) SetLogLevel(mcp.LoggingLevel)  {}
func (quietSession) GetLogLevel() mcp.LoggingLevel { return mcp.LoggingLevelEmergency }

func (quietSession) NotificationChannel() chan<- mcp.JSONRPCNotification {
	return make(chan mcp.JSONRPCNotification, 1)
}
