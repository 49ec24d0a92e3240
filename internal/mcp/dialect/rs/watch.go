package rs

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/core"
	"github.com/tmux-mcp/tmux-mcp/internal/mcp/dialect"
	"github.com/tmux-mcp/tmux-mcp/internal/mcp/mcpserver"
	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

// watchPolicy describes wait-for-pane-change. Other tools record a screen only while it is allowed.
var watchPolicy = policy.Tool{Name: "wait-for-pane-change", Groups: policy.Capture, ReadOnly: true, Profile: policy.ProfileRead}

func (d *rs) watchTools() []tool {
	return []tool{{
		name: watchPolicy.Name, doing: "waiting for pane change", groups: policy.Capture, hints: mcpserver.ReadOnly,
		handler: mcpserver.Typed(d.waitForChange),
		description: "Wait until a pane's screen differs from when you last typed into it or read it, and has settled. " +
			"It returns no text: call capture-pane next. A timeout is not an error.",
	}}
}

// seenScreens holds each pane's screen from when a client last typed into it or read it.
type seenScreens struct {
	mu   sync.Mutex
	sums map[seenKey]uint32
}

type seenKey struct {
	client string
	server core.Address
	pane   tmuxsvc.PaneID
	pid    int
}

// maxSeen bounds the entries, since those of closed panes are never removed.
const maxSeen = 4096

func (d *rs) seenKey(ctx context.Context, server core.Address, screen core.ScreenSum) seenKey {
	return seenKey{string(mcpserver.ClientOf(ctx)), d.core.Servers.Resolve(ctx, server), screen.Pane, screen.PID}
}

func (s *seenScreens) store(key seenKey, sum uint32) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.sums == nil {
		s.sums = map[seenKey]uint32{}
	}
	for other := range s.sums {
		if len(s.sums) < maxSeen {
			break
		}
		delete(s.sums, other)
	}
	s.sums[key] = sum
}

func (s *seenScreens) load(key seenKey) (sum uint32, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	sum, ok = s.sums[key]
	return sum, ok
}

// noteScreen comes before each input and each read, so that a later wait also
// sees a change that came before it began. The call itself reports any failure.
func (d *rs) noteScreen(ctx context.Context, ref core.Ref) {
	if screen, err := d.core.Panes.ScreenSum(policy.WithTool(ctx, watchPolicy), ref); err == nil {
		d.seen.store(d.seenKey(ctx, ref.Server, screen), screen.Sum)
	}
}

// notingReads has the resources that hold a pane's text call [rs.noteScreen].
func (d *rs) notingReads(all mcpserver.Resources) mcpserver.Resources {
	for i, r := range all.Templates {
		if strings.HasPrefix(r.URI, "tmux://pane/") && r.MIME == "text/plain" {
			all.Templates[i].Read = func(ctx context.Context, v mcpserver.Variables) (string, error) {
				d.noteScreen(ctx, core.Ref{Target: tmuxsvc.Target(v["paneId"])})
				return r.Read(ctx, v)
			}
		}
	}
	return all
}

type watchIn struct {
	paneIn
	TimeoutMS *int64 `json:"timeoutMs" min:"0" desc:"How long to wait; usually 30000"`
	StableMS  *int64 `json:"stableMs" min:"0" desc:"How long the screen must then stay as it is; usually 250"`
}

type watchOut struct {
	Pane     string `json:"paneId"`
	Changed  bool   `json:"changed"`
	TimedOut bool   `json:"timedOut"`
	WaitedMS int64  `json:"waitedMs"`
	QuietMS  int64  `json:"quietMs"`
}

func (d *rs) waitForChange(ctx context.Context, in watchIn) (watchOut, error) {
	start, settings, ref := time.Now(), d.core.Settings(), d.pane(in.paneIn)
	timeoutMS := *cmp.Or(in.TimeoutMS, &settings.WatchTimeoutMS)
	if timeoutMS > settings.WatchMaxTimeoutMS {
		return watchOut{}, verbatim(fmt.Sprintf(
			"Invalid wait parameters: invalid argument: timeoutMs %d exceeds the configured maximum of %d ms ([watch] timeout_max_ms)",
			timeoutMS, settings.WatchMaxTimeoutMS))
	}
	since, err := d.core.Panes.ScreenSum(ctx, ref)
	if err != nil {
		return watchOut{}, err
	}
	if sum, ok := d.seen.load(d.seenKey(ctx, ref.Server, since)); ok {
		since.Sum = sum
	}
	timeout := milliseconds(timeoutMS)
	defer dialect.Heartbeat(ctx, timeout, "waiting for pane "+since.Pane.String())()
	result, err := d.core.Panes.AwaitChange(ctx, ref.Server, core.ChangeWait{
		Since: since, Stable: milliseconds(*cmp.Or(in.StableMS, &settings.WatchStableMS)),
		Interval: milliseconds(settings.WatchPollMS), Timeout: timeout,
	})
	if err != nil {
		return watchOut{}, err
	}
	d.seen.store(d.seenKey(ctx, ref.Server, result.Screen), result.Screen.Sum)
	return watchOut{string(in.Pane), result.Changed, !result.Changed, time.Since(start).Milliseconds(), result.Quiet.Milliseconds()}, nil
}
