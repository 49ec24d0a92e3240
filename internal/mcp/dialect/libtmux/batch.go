package libtmux

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/mcp/mcpserver"
	"github.com/tmux-mcp/tmux-mcp/internal/policy"
)

func batchTools() []mcpserver.Tool {
	const anything = mcpserver.Destructive | mcpserver.OpenWorld
	var tools []mcpserver.Tool
	for _, c := range []class{readonly, {policy.ProfileStandard, anything}, {policy.ProfileFull, anything}} {
		handler := mcpserver.Typed(func(ctx context.Context, in batchIn) (batchOut, error) { return batch(ctx, c.tier, in) })
		// A batch is in no group: the policy is asked about each tool in it.
		tools = append(tools, c.tool("call_"+tiers[c.tier]+"_tools_batch", 0, handler,
			"Call tools of the "+tiers[c.tier]+" tier and below in order, and get each one's result. Nothing is undone on failure. "+
				"Batches, run_command and the waits cannot be among them."))
	}
	return tools
}

type onErrorIn struct {
	OnError string `json:"on_error" enum:"stop,continue" default:"stop"`
}

// step is the outcome of one operation of a batch.
type step struct {
	Index   int     `json:"index"`
	Success bool    `json:"success"`
	Error   *string `json:"error"`
	Elapsed float64 `json:"elapsed_seconds"`
}

func stepOf(index int, start time.Time, tool string, err error) step {
	s := step{Index: index, Success: err == nil, Elapsed: secondsSince(start)}
	if err != nil {
		text, _ := formatError(tool, err)
		s.Error = &text
	}
	return s
}

type batchCounts struct {
	Succeeded int  `json:"succeeded"`
	Failed    int  `json:"failed"`
	StoppedAt *int `json:"stopped_at"`
}

// count adds an operation's outcome, and reports whether the batch goes on.
func (t *batchCounts) count(index int, err error, in onErrorIn) bool {
	if err == nil {
		t.Succeeded++
		return true
	}
	t.Failed++
	if in.OnError == "stop" {
		t.StoppedAt = &index
	}
	return t.StoppedAt == nil
}

type operation struct {
	Tool      string          `json:"tool" required:"true"`
	Arguments json.RawMessage `json:"arguments"`
}

type batchIn struct {
	Operations []operation `json:"operations" required:"true" desc:"1 to 1000"`
	onErrorIn
}

type callResult struct {
	step
	Tool       string              `json:"tool"`
	Content    []mcpserver.Content `json:"content"`
	Structured *json.RawMessage    `json:"structured_content"`
	Meta       *mcpserver.Meta     `json:"meta"`
}

func (r callResult) size() int {
	encoded, _ := json.Marshal(r) // its parts have been encoded before
	return len(encoded)
}

type batchOut struct {
	Results []callResult `json:"results"`
	batchCounts
	Truncated      bool `json:"response_truncated"`
	TruncatedBytes int  `json:"response_truncated_bytes"`

	// size is the encoded size of the results, and emptied how many have been truncated.
	size, emptied int
}

// add appends a result, and empties the oldest until all of them fit.
func (out *batchOut) add(result callResult) {
	out.Results = append(out.Results, result)
	for out.size += result.size(); out.size > maxResponse && out.emptied < len(out.Results); out.emptied++ {
		oldest := &out.Results[out.emptied]
		empty := *oldest
		empty.Content, empty.Structured = []mcpserver.Content{mcpserver.Text("[... batch truncated nested content ...]")}, nil
		if saved := oldest.size() - empty.size(); saved > 0 {
			*oldest, out.size = empty, out.size-saved
			out.Truncated, out.TruncatedBytes = true, out.TruncatedBytes+saved
		}
	}
}

func batch(ctx context.Context, tier policy.Profile, in batchIn) (out batchOut, _ error) {
	const maxOperations = 1000
	switch {
	case len(in.Operations) == 0:
		return out, errors.New("operations must contain at least one tool call")
	case len(in.Operations) > maxOperations:
		return out, fmt.Errorf("operations must contain at most %d tool calls", maxOperations)
	}
	for i, op := range in.Operations {
		start := time.Now()
		var result mcpserver.Result
		err := checkBatchable(ctx, tier, op.Tool)
		if err == nil {
			result, err = mcpserver.CallTool(ctx, op.Tool, op.Arguments)
		}
		entry := callResult{step: stepOf(i, start, op.Tool, err), Tool: op.Tool, Content: result.Content}
		if result.Structured != nil {
			entry.Structured = &result.Structured
		}
		if result.Meta != nil {
			entry.Meta = &result.Meta
		}
		out.add(entry)
		if !out.count(i, err, in.onErrorIn) || ctx.Err() != nil {
			break
		}
	}
	return out, context.Cause(ctx)
}

// waitingTools holds the tools that could make a batch last a thousand times the wait ceiling.
var waitingTools = []string{"run_command", "wait_for_text", "wait_for_channel"}

func checkBatchable(ctx context.Context, tier policy.Profile, name string) error {
	tool, offered := mcpserver.LookupTool(ctx, name)
	switch {
	case !offered:
		return nil // the call then fails as an unknown tool, and is audited
	case strings.HasSuffix(name, "_tools_batch"):
		return refuse("Batch tools cannot call batch tools recursively.")
	case slices.Contains(waitingTools, name):
		return refuse("Tool '%s' waits, so it cannot be batched; call it directly.", name)
	case tool.Policy.Profile < tier: // the narrower profiles come later
		return refuse("Tool '%s' has tier '%s', which exceeds batch tier %s.", name, tiers[tool.Policy.Profile], tiers[tier])
	}
	return nil
}
