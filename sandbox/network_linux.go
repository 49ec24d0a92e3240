package sandbox

import (
	"context"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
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
		server := &proxy.Server{Allow: allow, OnDeny: k.logDenial}
		if k.record.Spec.pretend.LoopbackDNS {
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

// logDenial writes a line of the time, a space and the reason for the agent, and
// one with the sandbox's name too for the operator, which outlasts the sandbox.
func (k *keeper) logDenial(denial proxy.Denial) {
	k.logging.Lock()
	defer k.logging.Unlock()
	now, reason := time.Now().UTC().Format(time.RFC3339), strings.Join(strings.Fields(denial.String()), " ")
	appendLine(k.place.denials(), fmt.Sprintf("%s %.1000s\n", now, reason))
	appendLine(filepath.Join(k.record.Spec.StateDir, "denials.log"), fmt.Sprintf("%s %s: %.1000s\n", now, k.place.name(), reason))
}

// appendLine sets a full log aside, in place of the one before it.
func appendLine(path, line string) {
	if info, err := os.Stat(path); err == nil && info.Size() > maxDenialLog {
		_ = os.Rename(path, path+".1")
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return
	}
	defer file.Close()
	_, _ = file.WriteString(line)
}
