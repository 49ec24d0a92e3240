package keeper

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/proxy"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/state"
)

const maxDenialLog = 1 << 20

// serveProxy accepts inside the sandbox's network and connects from ours.
func serveProxy(ctx context.Context, listener net.Listener, dir state.Dir, s spec.Spec) {
	allow, _ := proxy.ParseAllowList(s.Network.Allow) // the start has checked it
	var logging sync.Mutex
	server := &proxy.Server{Allow: allow, OnDeny: func(denial proxy.Denial) {
		logging.Lock()
		defer logging.Unlock()
		// One line for the agent's notes, and one for the operator, which outlasts the sandbox.
		now, reason := time.Now().UTC().Format(time.RFC3339), strings.Join(strings.Fields(denial.String()), " ")
		appendLine(dir.Denials(), fmt.Sprintf("%s %.1000s\n", now, reason))
		appendLine(filepath.Join(s.StateDir, "denials.log"), fmt.Sprintf("%s %s: %.1000s\n", now, s.Name, reason))
	}}
	if s.Overrides.LoopbackDNS {
		server.Resolve = func(context.Context, string) ([]netip.Addr, error) {
			return []netip.Addr{netip.MustParseAddr("127.0.0.1")}, nil
		}
	}
	if err := server.Serve(ctx, listener); ctx.Err() == nil {
		logError(err)
	}
}

// appendLine appends to a log, which it first rotates if it is full.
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
