package libtmux

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/core"
	"github.com/tmux-mcp/tmux-mcp/internal/mcp/dialect"
	"github.com/tmux-mcp/tmux-mcp/internal/mcp/mcpserver"
	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

func (d *libtmux) waitTools() []mcpserver.Tool {
	return []mcpserver.Tool{
		readonly.tool("wait_for_text", policy.Capture, withTarget(d, d.waitForText),
			"Wait for a pane to print a new line that matches. What is already there does not count. For a command of your own, use run_command."),
		mutating.tool("wait_for_channel", policy.Signal, mcpserver.Typed(d.waitForChannel),
			"Wait until a tmux channel is signalled, as by 'tmux wait-for -S NAME' in a pane. A timeout is an error."),
		mutating.tool("signal_channel", policy.Signal, mcpserver.Typed(d.signalChannel),
			"Wake a tmux channel's waiters or, if it has none, the next one."),
	}
}

type waitForTextIn struct {
	Patterns []string `json:"patterns" desc:"Any of these ends the wait; left out, any output does"`
	Stop     []string `json:"stop" desc:"Signs of failure, which end it too and are tried first"`
	patternOptions
	paneIn
	Timeout  float64 `json:"timeout" default:"8" desc:"Seconds to wait, up to the server's ceiling"`
	Interval float64 `json:"interval" default:"0.05" desc:"Seconds between checks that the pane and its history are still there; output is seen as it comes"`
}

type waitForTextOut struct {
	Found           bool           `json:"found"`
	Outcome         string         `json:"outcome" enum:"matched,any_output,stopped,timeout,alternate_screen"`
	Index           *int           `json:"matched_index"`
	Lines           []string       `json:"matched_lines"`
	Tail            []string       `json:"tail"`
	SawNewOutput    bool           `json:"saw_new_output"`
	MatchedAtEntry  bool           `json:"matched_at_entry"`
	AlternateScreen bool           `json:"alternate_screen"`
	Pane            tmuxsvc.PaneID `json:"pane_id"`
	Elapsed         float64        `json:"elapsed_seconds"`
	Timeout         float64        `json:"effective_timeout"`
}

var (
	anyOutput = regexp.MustCompile(`\S`)
	excerpt   = core.TailLimit{Lines: 20, Bytes: 2000}
)

// patterns returns those of stop, and then the others.
func (in waitForTextIn) patterns() ([]*regexp.Regexp, error) {
	if in.Patterns != nil && len(in.Patterns) == 0 {
		return nil, errors.New("patterns must be a non-empty list, or null to wait for any output")
	}
	if slices.Contains(in.Stop, "") {
		return nil, errors.New("stop pattern must be a non-empty string")
	}
	if slices.Contains(in.Patterns, "") {
		return nil, errors.New("patterns pattern must be a non-empty string")
	}
	var compiled []*regexp.Regexp
	for _, text := range slices.Concat(in.Stop, in.Patterns) {
		pattern, err := in.compile(text)
		if err != nil {
			return nil, err
		}
		compiled = append(compiled, pattern)
	}
	if in.Patterns == nil {
		compiled = append(compiled, anyOutput)
	}
	return compiled, nil
}

func (d *libtmux) waitForText(ctx context.Context, target resolved, in waitForTextIn) (waitForTextOut, error) {
	start := time.Now()
	timeout, badTimeout := d.cappedTimeout(in.Timeout)
	patterns, badPattern := in.patterns()
	if badTimeout != nil || badPattern != nil {
		return waitForTextOut{}, errors.Join(badTimeout, badPattern)
	}
	if in.Interval < 0.01 {
		return waitForTextOut{}, errors.New("interval must be at least 0.01 s")
	}
	defer dialect.Heartbeat(ctx, timeout, "waiting for pane "+target.pane.ID.String())()
	seen, err := d.core.Panes.AwaitLine(ctx, target.Ref, core.LineWait{Patterns: patterns, Timeout: timeout, CheckEvery: dialect.Seconds(in.Interval)})
	if err != nil {
		return waitForTextOut{}, err
	}
	latest := core.TrimCapture(seen.Latest)
	out := waitForTextOut{
		Outcome: "timeout", Lines: excerpt.Keep(strings.Join(seen.Lines, "\n")).Split(), Tail: excerpt.Keep(cmp.Or(latest, seen.FromCaret)).Split(),
		SawNewOutput: latest != "", AlternateScreen: seen.AlternateScreen,
		Pane: target.pane.ID, Elapsed: secondsSince(start), Timeout: timeout.Seconds(),
	}
	switch {
	case seen.Pattern < 0 && seen.AlternateScreen:
		out.Outcome = "alternate_screen"
	case seen.Pattern < 0:
	case seen.Pattern < len(in.Stop):
		out.Outcome, out.Index = "stopped", &seen.Pattern
	case in.Patterns == nil:
		out.Outcome, out.Found = "any_output", true
	default:
		out.Outcome, out.Found, out.Index = "matched", true, new(seen.Pattern-len(in.Stop))
	}
	if !out.Found {
		out.MatchedAtEntry = in.Patterns != nil && len(matching(seen.Stale, patterns[len(in.Stop):]...)) > 0
		mcpserver.LogWarning(ctx, fmt.Sprintf("wait_for_text found nothing in pane %s: %s", out.Pane, out.Outcome))
	}
	return out, nil
}

type channelIn struct {
	Channel string `json:"channel" required:"true" desc:"Up to 128 letters, digits and _.:-"`
	socketIn
}

// Counted repeats are slow to compile, which every start of the program would pay for.
var channelName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[A-Za-z0-9_.:-]{1,128}$`) })

func (in channelIn) check() error {
	if !channelName().MatchString(in.Channel) {
		return refuse("Invalid channel name: %s; it takes 1 to 128 letters, digits and _.:-", pythonString(clip(in.Channel)))
	}
	return nil
}

func (d *libtmux) signalChannel(ctx context.Context, in channelIn) (string, error) {
	if err := in.check(); err != nil {
		return "", err
	}
	err := d.core.Servers.Signal(ctx, d.server(in.SocketName), in.Channel)
	return fmt.Sprintf("Channel '%s' signalled", in.Channel), prefixTmuxError("signal-channel failed for channel '"+in.Channel+"'", err)
}

type waitForChannelIn struct {
	channelIn
	Timeout float64 `json:"timeout" default:"30" desc:"Seconds to wait, up to the server's ceiling"`
}

func (d *libtmux) waitForChannel(ctx context.Context, in waitForChannelIn) (string, error) {
	timeout, err := d.cappedTimeout(in.Timeout)
	if err = errors.Join(in.check(), err); err != nil {
		return "", err
	}
	defer dialect.Heartbeat(ctx, timeout, "waiting for channel "+in.Channel)()
	signalled, err := d.core.Servers.AwaitSignal(ctx, d.server(in.SocketName), in.Channel, timeout)
	switch {
	case errors.Is(err, tmuxsvc.ErrNoServer):
		err = fmt.Errorf("wait-for failed for channel '%s': the tmux server is no longer running (%s)", in.Channel, tmuxsvc.Message(err))
	case err != nil:
		err = prefixTmuxError("wait-for failed for channel '"+in.Channel+"'", err)
	case !signalled:
		err = fmt.Errorf("wait-for timeout: channel '%s' was not signalled within %ss", in.Channel, pythonFloat(timeout.Seconds()))
	}
	return fmt.Sprintf("Channel '%s' was signalled (timeout %ss)", in.Channel, pythonFloat(timeout.Seconds())), err
}

// pythonFloat writes a whole number as 30.0.
func pythonFloat(n float64) string {
	text := strconv.FormatFloat(n, 'f', -1, 64)
	if !strings.Contains(text, ".") {
		text += ".0"
	}
	return text
}
