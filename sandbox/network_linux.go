package sandbox

import (
	"context"
	"fmt"
	"net/netip"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/proxy"
)

// proxyAddress is where the proxy listens in the sandbox's own network.
const proxyAddress = "127.0.0.1:31280"

const maxDenialLog = 1 << 20

func checkAllowList(network Network) error {
	if len(network.Allow) == 0 {
		return nil
	}
	if _, err := proxy.ParseAllowList(network.Allow); err != nil {
		return fmt.Errorf("TMUX_MCP_NETWORK: %w", err)
	}
	return nil
}

// serveProxy accepts inside the sandbox's network and connects from ours.
func (k *keeper) serveProxy(ctx context.Context) {
	allow, err := proxy.ParseAllowList(k.record.Spec.Network.Allow)
	if err == nil {
		log := &denialLog{path: k.place.denials()}
		server := &proxy.Server{Allow: allow, OnDeny: log.add}
		if k.record.Spec.Pretend.LoopbackDNS {
			server.Resolve = func(context.Context, string) ([]netip.Addr, error) {
				return []netip.Addr{netip.MustParseAddr("127.0.0.1")}, nil
			}
		}
		err = server.Serve(ctx, k.proxy)
	}
	if err != nil && ctx.Err() == nil {
		fmt.Fprintln(os.Stderr, "proxy:", err)
	}
}

// denialLog holds a line for each refusal: the time, a space and the reason.
type denialLog struct {
	mu   sync.Mutex
	path string
	size int
}

func (l *denialLog) add(denial proxy.Denial) {
	l.mu.Lock()
	defer l.mu.Unlock()
	flags := os.O_WRONLY | os.O_CREATE | os.O_APPEND
	if l.size > maxDenialLog {
		l.size, flags = 0, flags|os.O_TRUNC
	}
	file, err := os.OpenFile(l.path, flags, 0o600)
	if err != nil {
		return
	}
	defer file.Close()
	n, _ := fmt.Fprintf(file, "%s %.1000s\n", time.Now().UTC().Format(time.RFC3339), strings.Join(strings.Fields(denial.String()), " "))
	l.size += n
}
