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

// A relay tells a client of changes, until its context ends. Changes that come
// before it is started, or faster than the client reads, are merged, never
// lost. It has a goroutine only while there is something to send.
type relay struct {
	ctx    context.Context
	client *client
	news   mcp.JSONRPCNotification

	mu    sync.Mutex
	stale bool // the client has yet to hear of a change
	idle  bool // started, and not sending
}

func (r *relay) changed() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stale = true
	if r.idle {
		r.idle = false
		r.start()
	}
}

func (r *relay) start() {
	go func() {
		for r.takeChange() && r.ctx.Err() == nil {
			r.client.notify(r.ctx, r.news)
		}
	}()
}

func (r *relay) takeChange() (stale bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	stale, r.stale, r.idle = r.stale, false, !r.stale
	return stale
}

// watch returns a relay, not yet started, of a resource's changes.
func (c *client) watch(ctx context.Context, uri string) (*relay, error) {
	r, variables, err := c.server.findResource(uri)
	if r.Watch == nil {
		return nil, fmt.Errorf("unsupported resource URI for subscribe: %s", clip(uri))
	}
	if err != nil {
		return nil, err
	}
	updates := &relay{ctx: ctx, client: c, news: notification(mcp.MethodNotificationResourceUpdated, Meta{"uri": uri})}
	return guard(c.server, r.URI, func() (*relay, error) { return updates, r.Watch(r.context(ctx), variables, updates.changed) })
}

// watchList is watch for the list of resources.
func (c *client) watchList(ctx context.Context) *relay {
	updates := &relay{ctx: ctx, client: c, news: notification(mcp.MethodNotificationResourcesListChanged, nil)}
	c.server.dialect.Resources.WatchList(ctx, updates.changed)
	return updates
}

// subscribe serves resources/subscribe. Subscribing again starts afresh, and so
// repeats the news of a completion.
func (c *client) subscribe(uri string) error {
	ctx, cancel := context.WithCancel(c.ctx)
	updates, err := c.watch(ctx, uri)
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
	updates.start()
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
	if c.server.dialect.Resources.WatchList != nil {
		c.announcing.Do(func() { c.watchList(c.ctx).start() })
	}
}

// listen serves subscriptions/listen, which since 2026-07-28 stands in for
// resources/subscribe. The acknowledgement names the URIs that are watched. It
// must come before any update, and mcp-go has no hook after its own, so this
// sends it and the transports discard that of mcp-go.
func (s *Server) listen(ctx context.Context, id any, request *mcp.SubscriptionsListenRequest) {
	c := exchangeOf(ctx).client
	var granted mcp.SubscriptionFilter
	var relays []*relay
	wanted := request.Params.Notifications
	if wanted.ResourcesListChanged && s.dialect.Resources.WatchList != nil {
		relays, granted.ResourcesListChanged = append(relays, c.watchList(ctx)), true
	}
	uris := slices.Compact(slices.Sorted(slices.Values(wanted.ResourceSubscriptions)))
	for _, uri := range uris[:min(len(uris), maxSubscriptions)] {
		updates, err := c.watch(ctx, uri)
		if err != nil {
			s.log.Debug("subscription declined", "error", err)
			continue
		}
		relays = append(relays, updates)
		granted.ResourceSubscriptions = append(granted.ResourceSubscriptions, uri)
	}
	request.Params.Notifications = granted

	tag := Meta{mcp.MetaKeySubscriptionID: id}
	acknowledgement := notification(mcp.MethodNotificationSubscriptionsAcknowledged, Meta{"notifications": granted})
	acknowledgement.Params.Meta = tag
	c.notify(ctx, acknowledgement)
	for _, r := range relays {
		r.news.Params.Meta = tag
		r.start()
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
