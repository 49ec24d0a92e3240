package rs

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/tmux-mcp/tmux-mcp/buffers"
	"github.com/tmux-mcp/tmux-mcp/internal/core"
	"github.com/tmux-mcp/tmux-mcp/internal/mcp/mcpserver"
	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

func (d *rs) searchTools() []tool {
	return []tool{{
		name: "search-buffer", doing: "searching buffers", groups: policy.BufferRead, handler: mcpserver.Typed(d.searchBuffers),
		description: "Search buffers, and get each match's byte offset and surroundings. " +
			"While truncatedBuffers is not empty, call again with the result's resumeFromOffset.",
	}, {
		name: "subsearch-buffer", doing: "subsearching buffer", groups: policy.BufferRead, handler: mcpserver.Typed(d.subsearch),
		description: "Search only the bytes around an anchor, such as a match from search-buffer.",
	}}
}

type queryIn struct {
	Query             string       `json:"query" required:"true" desc:"Letter case counts"`
	Mode              buffers.Mode `json:"mode" required:"true" enum:"literal,regex"`
	MaxMatches        int          `json:"maxMatches" default:"50" min:"1"`
	IncludeSimilarity bool         `json:"includeSimilarity" desc:"Score each match against the query"`
	FuzzyMatch        bool         `json:"fuzzyMatch" desc:"Also find, in each line, what is most like the query"`
	Threshold         *float64     `json:"similarityThreshold" desc:"The least score of a fuzzy match, from 0 to 1; 0.8 by default. It implies fuzzyMatch"`
	socketIn
}

type searchIn struct {
	queryIn
	Buffer       string           `json:"buffer" desc:"One buffer to search; overrides buffers"`
	Buffers      *[]string        `json:"buffers" desc:"The buffers to search; by default all"`
	ContextBytes int              `json:"contextBytes" default:"40" min:"0" desc:"How far a snippet reaches on each side"`
	MaxScanBytes int64            `json:"maxScanBytes" default:"65536" min:"1" desc:"How much of each buffer one call searches"`
	Resume       map[string]int64 `json:"resumeFromOffset" desc:"From the previous result"`
}

func (d *rs) searchBuffers(ctx context.Context, in searchIn) (*searchResult, error) {
	found, err := newSearch(in.queryIn, in.ContextBytes, d.core.Settings().MaxMessage)
	if err != nil {
		return nil, err
	}
	server := d.server(in.socketIn)
	chosen, err := d.chooseBuffers(ctx, server, in)
	if err != nil {
		return nil, err
	}
	for _, b := range chosen {
		scan := buffers.Scan{End: int64(b.Size), From: in.Resume[b.Name], Budget: in.MaxScanBytes}
		// Copying a buffer is the costly part, so skip one that can add no match.
		if scan.From == scan.End || found.full() {
			found.reached(b.Name, scan.From, scan.From < scan.End)
			continue
		}
		text, err := d.core.Buffers.Open(ctx, server, b.Name)
		if err != nil {
			return nil, err
		}
		scan.End = text.Size()
		err = found.scan(ctx, b.Name, text, scan)
		text.Close()
		if err != nil {
			return nil, err
		}
	}
	return found.result(ctx), nil
}

func (d *rs) chooseBuffers(ctx context.Context, server core.Address, in searchIn) ([]tmuxsvc.Buffer, error) {
	chosen, err := d.core.Buffers.ListReadable(ctx, server)
	if err != nil {
		return nil, err
	}
	if in.Buffer != "" {
		in.Buffers = &[]string{in.Buffer}
	}
	if in.Buffers != nil {
		all := chosen
		chosen = nil
		for _, name := range *in.Buffers {
			if i := indexOf(all, name); i < 0 {
				return nil, fmt.Errorf("buffer %.80q %w", name, tmuxsvc.ErrNotFound)
			} else if indexOf(chosen, name) < 0 {
				chosen = append(chosen, all[i])
			}
		}
	}
	for name, offset := range in.Resume {
		if i := indexOf(chosen, name); i < 0 {
			return nil, fmt.Errorf("resumeFromOffset names buffer %.80q, which is not being searched", name)
		} else if offset < 0 || offset > int64(chosen[i].Size) {
			return nil, fmt.Errorf("resumeFromOffset %d is outside buffer %q, which has %d bytes", offset, name, chosen[i].Size)
		}
	}
	return chosen, nil
}

func indexOf(list []tmuxsvc.Buffer, name string) int {
	return slices.IndexFunc(list, func(b tmuxsvc.Buffer) bool { return b.Name == name })
}

type subsearchIn struct {
	queryIn
	Anchor struct {
		Buffer string `json:"buffer"`
		Offset int64  `json:"offsetBytes" alias:"offset_bytes" required:"true" min:"0"`
		Length int64  `json:"matchLen" alias:"match_len" required:"true" min:"0"`
	} `json:"anchor" required:"true" desc:"A match, or any range of a buffer"`
	Buffer       string `json:"buffer" desc:"Overrides the anchor's"`
	ContextBytes int    `json:"contextBytes" alias:"context_bytes" required:"true" min:"0" desc:"How far to search on each side of the anchor"`
	Resume       *int64 `json:"resumeFromOffset" min:"0" desc:"This buffer's offset in the previous result"`
}

func (d *rs) subsearch(ctx context.Context, in subsearchIn) (*searchResult, error) {
	name := cmp.Or(in.Buffer, in.Anchor.Buffer)
	if name == "" {
		return nil, verbatim("Missing buffer name. Give buffer or anchor.buffer.")
	}
	found, err := newSearch(in.queryIn, in.ContextBytes, d.core.Settings().MaxMessage)
	if err != nil {
		return nil, err
	}
	text, err := d.core.Buffers.Open(ctx, d.server(in.socketIn), name)
	if err != nil {
		return nil, err
	}
	defer text.Close()
	size, at := text.Size(), in.Anchor.Offset
	if at > size {
		return nil, fmt.Errorf("the anchor is at %d, past the end of buffer %q, which has %d bytes", at, name, size)
	}
	radius := min(int64(in.ContextBytes), size)
	var scan buffers.Scan
	scan.Start, _ = characterAt(text, max(at-radius, 0))
	_, scan.End = characterAt(text, min(at+min(in.Anchor.Length, size)+radius, size))
	scan.From = scan.Start
	if in.Resume != nil {
		scan.From = *in.Resume
	}
	if scan.From < scan.Start || scan.From > scan.End {
		return nil, fmt.Errorf("resumeFromOffset %d is outside the anchor's window, from %d to %d", scan.From, scan.Start, scan.End)
	}
	if err := found.scan(ctx, name, text, scan); err != nil {
		return nil, err
	}
	return found.result(ctx), nil
}
