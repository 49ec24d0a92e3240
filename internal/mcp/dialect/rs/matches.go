package rs

import (
	"context"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/tmux-mcp/tmux-mcp/buffers"
	"github.com/tmux-mcp/tmux-mcp/internal/mcp/mcpserver"
)

type searchResult struct {
	Query             string           `json:"query"`
	Mode              buffers.Mode     `json:"mode"`
	ContextBytes      int              `json:"contextBytes"`
	MaxMatches        int              `json:"maxMatches"`
	IncludeSimilarity bool             `json:"includeSimilarity"`
	FuzzyMatch        bool             `json:"fuzzyMatch"`
	Threshold         *float64         `json:"similarityThreshold"`
	Buffers           []string         `json:"buffers"`
	TotalMatches      int              `json:"totalMatches"`
	BuffersScanned    int              `json:"buffersScanned"`
	BytesScanned      int64            `json:"bytesScannedTotal"`
	Truncated         []string         `json:"truncatedBuffers"`
	Resume            map[string]int64 `json:"resumeFromOffset"`
	Matches           []match          `json:"matches"`
	MaxSimilarity     *float64         `json:"maxSimilarity"`
	AvgSimilarity     *float64         `json:"avgSimilarity"`
	SkippedLines      int              `json:"fuzzySkippedLines"`
	SkippedBytes      int64            `json:"fuzzySkippedBytes"`
}

type match struct {
	ID           string   `json:"matchId"`
	Buffer       string   `json:"buffer"`
	Offset       int64    `json:"offsetBytes"`
	Length       int      `json:"matchLen"`
	ContextStart int64    `json:"contextStart"`
	ContextEnd   int64    `json:"contextEnd"`
	Snippet      string   `json:"snippet"`
	Similarity   *float64 `json:"similarity"`
}

// A search gathers one call's matches from any number of buffers.
type search struct {
	searchResult
	searcher *buffers.Searcher
	// room is about how many more bytes of matches the result may hold.
	room              int64
	longMatchPossible bool
}

func newSearch(in queryIn, contextBytes int, room int64) (s *search, err error) {
	query := buffers.Query{
		Pattern: in.Query, Mode: in.Mode, WholeText: true,
		AlsoFuzzy: in.FuzzyMatch || in.Threshold != nil, Threshold: buffers.DefaultThreshold,
	}
	if in.Threshold != nil {
		query.Threshold = min(max(*in.Threshold, 0), 1)
	}
	s = &search{room: room, searchResult: searchResult{
		Query: in.Query, Mode: in.Mode, ContextBytes: contextBytes, MaxMatches: in.MaxMatches,
		IncludeSimilarity: in.IncludeSimilarity || query.AlsoFuzzy, FuzzyMatch: query.AlsoFuzzy, Resume: map[string]int64{},
	}}
	if query.AlsoFuzzy {
		s.Threshold = &query.Threshold
	}
	s.searcher, err = buffers.Compile(query)
	return s, err
}

func (s *search) full() bool { return len(s.Matches) == s.MaxMatches || s.room <= 0 }

// reached records how far a buffer has been searched.
func (s *search) reached(name string, offset int64, more bool) {
	s.Buffers, s.Resume[name] = append(s.Buffers, name), offset
	if more {
		s.Truncated = append(s.Truncated, name)
	}
}

// scan adds a page of one buffer's matches.
func (s *search) scan(ctx context.Context, name string, text io.ReaderAt, scan buffers.Scan) error {
	if start, _ := characterAt(text, scan.From); start != scan.From {
		return fmt.Errorf("resumeFromOffset %d in buffer %q is not a UTF-8 character boundary", scan.From, name)
	}
	const fieldBytes = 200
	matchBytes := fieldBytes + 2*min(int64(s.ContextBytes), scan.End-scan.Start)
	scan.Context, scan.MaxMatches = s.ContextBytes, min(s.MaxMatches-len(s.Matches), int(max(s.room/matchBytes, 1)))
	page, err := s.searcher.Search(ctx, text, scan)
	if err != nil {
		return err
	}
	for _, m := range page.Matches {
		found := match{
			ID: fmt.Sprintf("%s:%d", name, m.Offset), Buffer: name, Offset: m.Offset, Length: m.Length,
			ContextStart: m.SnippetOffset, ContextEnd: m.SnippetOffset + int64(len(m.Snippet)), Snippet: m.Snippet,
		}
		if s.IncludeSimilarity {
			found.Similarity = new(s.searcher.Score(m.Text()))
		}
		s.Matches = append(s.Matches, found)
		s.room -= fieldBytes + int64(len(m.Snippet))
	}
	s.longMatchPossible = s.longMatchPossible || page.LongMatchPossible
	s.BuffersScanned++
	s.BytesScanned += page.Scanned
	s.SkippedLines += page.SkippedLines
	s.SkippedBytes += page.SkippedBytes
	s.reached(name, page.Next, page.More)
	return nil
}

func (s *search) result(ctx context.Context) *searchResult {
	if s.longMatchPossible {
		mcpserver.Warn(ctx, buffers.LongMatchNote)
	}
	s.TotalMatches = len(s.Matches)
	if s.TotalMatches > 0 && s.IncludeSimilarity {
		var best, sum float64
		for _, m := range s.Matches {
			best, sum = max(best, *m.Similarity), sum+*m.Similarity
		}
		s.MaxSimilarity, s.AvgSimilarity = &best, new(sum/float64(s.TotalMatches))
	}
	return &s.searchResult
}

// characterAt returns the bounds of the character that offset is in the middle
// of. Between characters, both are offset.
func characterAt(text io.ReaderAt, offset int64) (start, end int64) {
	for start := offset - 1; start >= 0 && start > offset-utf8.UTFMax; start-- {
		var encoded [utf8.UTFMax]byte
		n, _ := text.ReadAt(encoded[:], start) // it is short at the text's end
		if _, size := utf8.DecodeRune(encoded[:n]); start+int64(size) > offset {
			return start, start + int64(size)
		}
	}
	return offset, offset
}
