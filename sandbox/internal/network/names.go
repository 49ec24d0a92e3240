package network

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"
)

const (
	// maxNames bounds what a sandbox can make its keeper remember under a wildcard.
	maxNames = 4096
	// maxAddresses is how many of a name's latest addresses stay allowed.
	maxAddresses = 256
	// refreshInterval is the least time between two lookups that no DNS query asked for.
	refreshInterval = 10 * time.Second
	// refreshTimeout is how long a decision waits for those.
	refreshTimeout = time.Second
)

type lookUpFunc func(ctx context.Context, name string) ([]netip.Addr, error)

func lookUp(ctx context.Context, name string) ([]netip.Addr, error) {
	return net.DefaultResolver.LookupNetIP(ctx, "ip", name)
}

// nameCache remembers the addresses that names have had. They do not expire,
// since programs keep an address for longer than DNS says.
type nameCache struct {
	lookUp lookUpFunc

	mu sync.Mutex
	// records has the one that was resolved last at its end.
	records   []nameRecord
	refreshes map[string]refresh
}

type nameRecord struct {
	name string
	// latest is the last answer, and all has the earlier ones too.
	latest, all []netip.Addr
}

type refresh struct {
	started time.Time
	done    chan struct{}
}

func newNameCache(lookUp lookUpFunc) *nameCache {
	return &nameCache{lookUp: lookUp, refreshes: map[string]refresh{}}
}

// resolve looks a name up, and remembers the answer.
func (c *nameCache) resolve(ctx context.Context, name string) ([]netip.Addr, error) {
	found, err := c.lookUp(ctx, name)
	if err != nil {
		return nil, err
	}
	record := nameRecord{name: name}
	for _, address := range found {
		record.latest = append(record.latest, plain(address))
	}
	record.all = slices.Clone(record.latest)
	c.mu.Lock()
	defer c.mu.Unlock()
	if i := c.index(name); i >= 0 {
		for _, earlier := range c.records[i].all {
			if len(record.all) < maxAddresses && !slices.Contains(record.latest, earlier) {
				record.all = append(record.all, earlier)
			}
		}
		c.records = slices.Delete(c.records, i, i+1)
	}
	c.records = append(c.records[max(0, len(c.records)-maxNames):], record)
	return slices.Clone(record.latest), nil
}

func (c *nameCache) index(name string) int {
	return slices.IndexFunc(c.records, func(r nameRecord) bool { return r.name == name })
}

// refresh looks up those of the names that it has not lately, all at once.
func (c *nameCache) refresh(ctx context.Context, names []string) {
	var all []refresh
	for _, name := range names {
		all = append(all, c.startRefresh(context.WithoutCancel(ctx), name))
	}
	for _, r := range all {
		select {
		case <-r.done:
		case <-time.After(time.Until(r.started.Add(refreshTimeout))):
		}
	}
}

func (c *nameCache) startRefresh(ctx context.Context, name string) refresh {
	c.mu.Lock()
	defer c.mu.Unlock()
	r, ok := c.refreshes[name]
	if ok && time.Since(r.started) < refreshInterval {
		return r
	}
	if len(c.refreshes) >= maxNames {
		clear(c.refreshes)
	}
	r = refresh{time.Now(), make(chan struct{})}
	c.refreshes[name] = r
	go func() {
		defer close(r.done)
		_, _ = c.resolve(ctx, name) // a name that does not resolve allows nothing
	}()
	return r
}

func (c *nameCache) namesOf(address netip.Addr) (names []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, r := range c.records {
		if slices.Contains(r.all, address) {
			names = append(names, r.name)
		}
	}
	return names
}

func (c *nameCache) addressesOf(name string) []netip.Addr {
	c.mu.Lock()
	defer c.mu.Unlock()
	if i := c.index(name); i >= 0 {
		return c.records[i].latest
	}
	return nil
}
