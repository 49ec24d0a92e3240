package rs_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
)

type (
	searchResult struct {
		Buffers, TruncatedBuffers                         []string
		TotalMatches, BuffersScanned, FuzzySkippedLines   int
		ResumeFromOffset                                  map[string]int
		Matches                                           []match
		IncludeSimilarity, FuzzyMatch                     bool
		SimilarityThreshold, MaxSimilarity, AvgSimilarity *float64
	}
	match struct {
		MatchID, Buffer, Snippet                        string
		OffsetBytes, MatchLen, ContextStart, ContextEnd int
		Similarity                                      *float64
	}
)

func (s searchResult) ids() (ids []string) {
	for _, m := range s.Matches {
		ids = append(ids, m.MatchID)
	}
	return ids
}

func search(r *rig) {
	r.setBuffer("old", "é error one\nError two\nerror three\n")
	r.setBuffer("new", "an error")
	e2e.Equal(r.t, "the whole result", r.call("search-buffer", args{"query": "error", "mode": "literal", "buffer": "new"}).Text,
		`{"query":"error","mode":"literal","contextBytes":40,"maxMatches":50,"includeSimilarity":false,"fuzzyMatch":false,`+
			`"similarityThreshold":null,"buffers":["new"],"totalMatches":1,"buffersScanned":1,"bytesScannedTotal":8,"truncatedBuffers":[],`+
			`"resumeFromOffset":{"new":8},"matches":[{"matchId":"new:3","buffer":"new","offsetBytes":3,"matchLen":5,"contextStart":0,`+
			`"contextEnd":8,"snippet":"an error","similarity":null}],"maxSimilarity":null,"avgSimilarity":null,"fuzzySkippedLines":0,"fuzzySkippedBytes":0}`)
	find := func(in args) searchResult { return get[searchResult](r.agent, "search-buffer", in) }
	all := find(args{"query": "error", "mode": "literal", "contextBytes": 2})
	e2e.Equal(r.t, "all buffers", all.ids(), []string{"new:3", "old:3", "old:23"})
	e2e.Equal(r.t, "a snippet is whole characters", all.Matches[1], match{"old:3", "old", "é error o", 3, 5, 0, 10, nil})
	e2e.Equal(r.t, "a regex", find(args{"query": "(?m)^[Ee]rror t", "mode": "regex", "buffers": []string{"old"}}).ids(), []string{"old:13", "old:23"})
	e2e.Equal(r.t, "no buffers", find(args{"query": "error", "mode": "literal", "buffers": []string{}}).ids(), nil)
	e2e.Equal(r.t, "scores", find(args{"query": "error", "mode": "literal", "includeSimilarity": true}).AvgSimilarity, new(1.0))

	fuzzy := find(args{"query": "error", "mode": "literal", "buffer": "old", "similarityThreshold": 0.75})
	e2e.Equal(r.t, "fuzzy matches", fuzzy.ids(), []string{"old:3", "old:13", "old:23"})
	e2e.Equal(r.t, "their scores", []any{fuzzy.FuzzyMatch, fuzzy.IncludeSimilarity, fuzzy.SimilarityThreshold, fuzzy.MaxSimilarity, fuzzy.Matches[1].Similarity},
		[]any{true, true, new(0.75), new(1.0), new(0.8)})
	r.setBuffer("wide", strings.Repeat("x", 5000))
	e2e.Equal(r.t, "skipped lines", find(args{"query": "error", "mode": "literal", "buffer": "wide", "fuzzyMatch": true}).FuzzySkippedLines, 1)

	for reason, in := range map[string]args{
		"zero-length match":              {"query": "x*", "mode": "regex"},
		"missing closing":                {"query": "(", "mode": "regex"},
		"not found":                      {"buffer": "none"},
		"not a UTF-8 character boundary": {"resumeFromOffset": args{"old": 1}},
		"outside buffer":                 {"resumeFromOffset": args{"old": 99}},
		"not being searched":             {"resumeFromOffset": args{"new": 0}},
		"maxMatches":                     {"maxMatches": 0},
		"maxScanBytes":                   {"maxScanBytes": 0},
		"mode":                           {"mode": "glob"},
		"empty":                          {"query": ""},
	} {
		call := args{"query": "error", "mode": "literal", "buffer": "old"}
		maps.Copy(call, in)
		r.Fails("search-buffer", call, reason)
	}

	near := func(in args) searchResult {
		in["query"], in["mode"] = "rror", "literal"
		return get[searchResult](r.agent, "subsearch-buffer", in)
	}
	anchor := args{"buffer": "old", "offsetBytes": 13, "matchLen": 5, "snippet": "as in a match"}
	around := near(args{"anchor": anchor, "contextBytes": 3})
	e2e.Equal(r.t, "around the anchor", []any{around.ids(), around.TruncatedBuffers, around.Matches[0].Snippet}, []any{[]string{"old:14"}, []string{}, "e\nError tw"})
	first := near(args{"buffer": "old", "anchor": args{"offset_bytes": 13, "match_len": 5}, "context_bytes": 12, "maxMatches": 2})
	rest := near(args{"anchor": anchor, "contextBytes": 12, "resumeFromOffset": first.ResumeFromOffset["old"]})
	e2e.Equal(r.t, "the pages", [][]string{first.ids(), first.TruncatedBuffers, rest.ids()}, [][]string{{"old:4", "old:14"}, {"old"}, {"old:24"}})
	for reason, in := range map[string]args{
		"Missing buffer name.": {"anchor": args{"offsetBytes": 0, "matchLen": 1}},
		"past the end":         {"anchor": args{"offsetBytes": 99, "matchLen": 1}, "buffer": "old"},
		"outside the anchor":   {"anchor": anchor, "resumeFromOffset": 0},
	} {
		in["query"], in["mode"], in["contextBytes"] = "x", "literal", 1
		r.Fails("subsearch-buffer", in, reason)
	}
}

func TestSearchPagesMissAndRepeatNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	want := map[string]int{}
	for _, name := range []string{"a", "b"} {
		var text strings.Builder
		for i := range 30 {
			text.WriteString(strings.Repeat("€", i%7) + "\n")
			want[fmt.Sprint(name, ":", text.Len())] = 1
			text.WriteString("needle\n")
		}
		r.setBuffer(name, text.String())
	}
	for _, in := range []args{
		{"mode": "literal", "maxScanBytes": 11},
		{"mode": "literal", "maxMatches": 7},
		{"mode": "regex", "maxScanBytes": 50, "maxMatches": 2},
		{"mode": "literal", "fuzzyMatch": true, "maxScanBytes": 50},
	} {
		in["query"] = "needle"
		got := map[string]int{}
		for more, pages := true, 0; more && pages < 200; pages++ {
			page := get[searchResult](r.agent, "search-buffer", in)
			for _, id := range page.ids() {
				got[id]++
			}
			in["resumeFromOffset"], more = page.ResumeFromOffset, len(page.TruncatedBuffers) > 0
		}
		e2e.Equal(t, fmt.Sprint("the matches of ", in), got, want)
	}
}

// It follows the steps in docs/moving.md.
func TestExploreALargeBuffer(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	filler := strings.Repeat("ok: nothing to see here\n", 100_000)
	const crash = "request 41\npanic: nil map\n\tat store.go:88\n"
	r.env.Write(r.env.Dir+"/tmux-mcp-buffers/build.log", filler+crash+filler)
	r.call("load-buffer", args{"name": "log", "path": "build.log"})
	hit := get[searchResult](r.agent, "search-buffer", args{"buffer": "log", "query": "panic:", "mode": "literal", "maxScanBytes": 100_000_000}).Matches[0]
	anchor := args{"buffer": "log", "offsetBytes": hit.OffsetBytes, "matchLen": hit.MatchLen}
	near := get[searchResult](r.agent, "subsearch-buffer", args{"anchor": anchor, "contextBytes": 2000, "query": `\w+\.go:\d+`, "mode": "regex"})
	e2e.Equal(t, "near the panic", near.ids(), []string{fmt.Sprint("log:", len(filler)+strings.Index(crash, "store"))})
	r.says("show-buffer", args{"name": "log", "offsetBytes": hit.OffsetBytes - len("request 41\n"), "maxBytes": len(crash)}, crash)

	// However much is asked for, a result stays near the size of a message.
	small := r.configured("[limits]\nmessage = \"64KB\"\n")
	page := get[searchResult](small, "search-buffer", args{"query": "ok", "mode": "literal", "maxMatches": 1 << 40, "contextBytes": 10_000})
	e2e.Equal(t, "the page", []any{page.TotalMatches, page.TruncatedBuffers}, []any{3, []string{"log"}})
}
