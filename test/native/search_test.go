package native_test

import (
	"maps"
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
)

type matches struct {
	Matches []struct {
		Text, Cursor string
		Offset       int
		Score        float64
	}
	NextCursor string `json:"next_cursor"`
}

func (m matches) texts() []string {
	var texts []string
	for _, match := range m.Matches {
		texts = append(texts, match.Text)
	}
	return texts
}

func with(base, more args) args {
	maps.Copy(more, base)
	return more
}

func TestSearchPagesThroughEverySource(t *testing.T) {
	a := start(t)
	cmd := a.run("seq 3000", 0)
	a.OK("buffer", args{"action": "set", "name": "numbers", "text": numbers(3000)})
	var want []string
	for line := range strings.Lines(numbers(3000)) {
		if strings.HasSuffix(line, "77\n") {
			want = append(want, strings.TrimSpace(line))
		}
	}
	for _, source := range []args{{"command_id": cmd.ID}, {"buffer": "numbers"}, {"target": cmd.Pane}} {
		var got []string
		for cursor := ""; ; {
			found := e2e.Call[matches](a, "search", with(source, args{"pattern": `^\d*77$`, "mode": "regex", "limit": 7, "cursor": cursor}))
			got = append(got, found.texts()...)
			if cursor = found.NextCursor; cursor == "" {
				break
			}
		}
		e2e.Equal(t, "the matches", got, want)

		hit := e2e.Call[matches](a, "search", with(source, args{"pattern": "^2345$", "mode": "regex"})).Matches[0] // a prompt has random digits
		e2e.Equal(t, "the text at a match", e2e.Call[page](a, "read", with(source, args{"cursor": hit.Cursor, "lines": 2})).Text, "2345\n2346\n")
	}
}

func TestFuzzySearchScoresAndLiteralSearchIsLiteral(t *testing.T) {
	a := start(t)
	a.OK("buffer", args{"action": "set", "name": "log", "text": "ok\nerror: connecton refused\na.c\nabc\n"})
	fuzzy := e2e.Call[matches](a, "search", args{"buffer": "log", "pattern": "connection refused", "mode": "fuzzy"})
	e2e.Equal(t, "the fuzzy matches", fuzzy.texts(), []string{"error: connecton refused"})
	if score := fuzzy.Matches[0].Score; score < 0.8 || score >= 1 {
		t.Errorf("score = %v", score)
	}
	literal := e2e.Call[matches](a, "search", args{"buffer": "log", "pattern": "a.c"})
	e2e.Equal(t, "the literal matches", literal.texts(), []string{"a.c"})
	e2e.Equal(t, "the offset", literal.Matches[0].Offset, 28)
}

func TestAScrollbackCursorFollowsItsTextOrSaysThatItIsGone(t *testing.T) {
	a := start(t, "TMUX_MCP_HISTORY_LIMIT=1000")
	a.run("seq 900", 0)
	cursor := e2e.Call[matches](a, "search", args{"pattern": "^800$", "mode": "regex"}).Matches[0].Cursor
	a.run("seq 5000 5400", 0)
	e2e.Equal(t, "the text once the top has gone", e2e.Call[page](a, "read", args{"cursor": cursor, "lines": 1}).Text, "800\n")
	a.run("seq 6000 9000", 0)
	a.Fails("read", args{"cursor": cursor}, "no longer")
	e2e.Contains(t, a.OK("search", args{"pattern": "^800$", "mode": "regex"}).Text, "its oldest lines may be gone")
}
