package core

import (
	"context"
	"time"

	"github.com/tmux-mcp/tmux-mcp/buffers"
	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/tracking"
)

// OutputWatch is something to wait for in one command's output. With both set, either will do.
type OutputWatch struct {
	// Searcher is tried on all of the output, also what was printed before the call.
	Searcher *buffers.Searcher
	// From, unless zero, is where the search starts.
	From Cursor
	// Idle is met by that long without more output.
	Idle    time.Duration
	Timeout time.Duration
}

// AwaitOutput waits until a command's output meets the watch, the command ends or
// the time is up. The result's text is the line that matched.
func (svc Commands) AwaitOutput(ctx context.Context, id tracking.ID, watch OutputWatch) (Command, tracking.ExpectResult, error) {
	// The command's end wakes the wait at once, but more output does not.
	const pollInterval = 40 * time.Millisecond
	deadline := time.Now().Add(watch.Timeout)
	cmd, err := svc.find(ctx, policy.Results, id)
	if err != nil {
		return cmd, tracking.ExpectResult{}, err
	}
	from, err := SeenUpTo(watch.From)
	if err != nil {
		return cmd, tracking.ExpectResult{}, err
	}
	release, err := svc.waits.acquire()
	if err != nil {
		return cmd, tracking.ExpectResult{}, err
	}
	defer release()
	reader := outputReader{commands: svc, searcher: watch.Searcher, grewAt: time.Now(), from: from.End}
	for {
		seen, err := reader.search(ctx, cmd)
		if !seen.Matched && watch.Idle > 0 {
			seen.Matched = cmd.Status.Final() || time.Since(reader.grewAt) >= watch.Idle
		}
		if err != nil || seen.Matched || cmd.Status.Final() || time.Now().After(deadline) {
			return cmd, seen, err
		}
		if cmd, err = svc.await(ctx, cmd, tracking.WaitOptions{Timeout: min(pollInterval, time.Until(deadline))}); err != nil {
			return cmd, seen, err
		}
	}
}

// outputReader searches an output as it grows.
type outputReader struct {
	commands Commands
	searcher *buffers.Searcher
	size     int64
	grewAt   time.Time
	// from is where the search resumes.
	from int64
}

func (r *outputReader) search(ctx context.Context, cmd Command) (tracking.ExpectResult, error) {
	const around = 1 << 10
	out, err := r.commands.Output(cmd)
	if err != nil {
		return tracking.ExpectResult{}, err
	}
	defer out.Close()
	if out.Size() != r.size || cmd.Status == tracking.Queued {
		r.size, r.grewAt = out.Size(), time.Now()
	}
	if r.searcher == nil {
		return tracking.ExpectResult{}, nil
	}
	// A running command can take back its last lines.
	found, err := Search{Searcher: r.searcher, MaxMatches: 1, Context: around}.scan(ctx, out.Sections(), min(r.from, r.size), true, OffsetCursor)
	r.from = found.Next.offset
	if len(found.Matches) == 0 {
		return tracking.ExpectResult{}, err
	}
	return tracking.ExpectResult{Matched: true, Match: found.Matches[0].Text(), Text: found.Matches[0].Snippet}, nil
}
