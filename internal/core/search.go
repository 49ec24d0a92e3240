package core

import (
	"context"
	"io"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/buffers"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
	"github.com/tmux-mcp/tmux-mcp/tracking"
)

// Search is one page of a search, with each match in its line.
type Search struct {
	Searcher   *buffers.Searcher
	From       Cursor
	MaxMatches int
	// Context is how many bytes of its line may surround a match on each side.
	Context int
}

// Match is a match, and the cursor at which its snippet starts.
type Match struct {
	buffers.Match
	Cursor Cursor
}

// Matches is what one page of a search found.
type Matches struct {
	Matches []Match
	// Next resumes the search: at once if there is More, or when the text has grown.
	Next Cursor
	More bool
	// SkippedLines were too long for a fuzzy search.
	SkippedLines int
	// LongMatchPossible is that of [buffers.Page].
	LongMatchPossible bool
	// Notes say which parts of a command's output could not be searched.
	Notes []string
}

// SearchOutput searches all that is kept of a command's output.
func (svc Commands) SearchOutput(ctx context.Context, id tracking.ID, search Search) (Matches, error) {
	cmd, out, err := svc.openOutput(ctx, id)
	if err != nil {
		return Matches{}, err
	}
	defer out.Close()
	from, err := search.From.offsetIn(out.Size())
	if err != nil {
		return Matches{}, err
	}
	found, err := search.scan(ctx, out.Sections(), from, !cmd.Status.Final(), OffsetCursor)
	found.Notes = out.NotSearched(cmd.Command)
	return found, err
}

// Search searches a paste buffer.
func (svc Buffers) Search(ctx context.Context, a Address, name string, search Search) (Matches, error) {
	text, err := svc.Open(ctx, a, name)
	if err != nil {
		return Matches{}, err
	}
	defer text.Close()
	from, err := search.From.offsetIn(text.Size())
	if err != nil {
		return Matches{}, err
	}
	return search.scan(ctx, []tracking.Section{{SectionReader: text.SectionReader}}, from, false, OffsetCursor)
}

// Search searches a pane's scrollback and screen, with wrapped lines rejoined.
func (svc Panes) Search(ctx context.Context, ref Ref, search Search) (tmuxsvc.Screen, Matches, error) {
	screen, back, err := svc.scrollback(ctx, ref)
	if err != nil {
		return screen, Matches{}, err
	}
	from, err := back.offsetOf(search.From)
	if err != nil {
		return screen, Matches{}, err
	}
	all := io.NewSectionReader(strings.NewReader(back.text), 0, back.size())
	found, err := search.scan(ctx, []tracking.Section{{SectionReader: all}}, from, true, back.cursorAt)
	return screen, found, err
}

func (s Search) scan(ctx context.Context, sections []tracking.Section, from int64, growing bool, cursorAt func(int64) Cursor) (Matches, error) {
	var found Matches
	for i, section := range sections {
		if from > section.Offset+section.Size() {
			continue
		}
		found.More = len(found.Matches) == s.MaxMatches
		if found.More {
			break
		}
		page, err := s.Searcher.Search(ctx, section, buffers.Scan{
			End: section.Size(), From: max(from-section.Offset, 0), Growing: growing && i == len(sections)-1,
			MaxMatches: s.MaxMatches - len(found.Matches), Context: s.Context, WithinLine: true,
		})
		if err != nil {
			return Matches{}, err
		}
		for _, match := range page.Matches {
			match.Offset += section.Offset
			match.SnippetOffset += section.Offset
			found.Matches = append(found.Matches, Match{match, cursorAt(match.SnippetOffset)})
		}
		from = section.Offset + page.Next
		found.SkippedLines += page.SkippedLines
		found.LongMatchPossible = found.LongMatchPossible || page.LongMatchPossible
		found.More = page.More
		if found.More {
			break
		}
	}
	found.Next = cursorAt(from)
	return found, nil
}
