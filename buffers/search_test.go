package buffers

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

type failer interface{ Fatalf(string, ...any) }

// searchAll pages through text, and returns every match.
func searchAll(t failer, q Query, text string, scan Scan) (matches []Match) {
	s, err := Compile(q)
	if err != nil {
		t.Fatalf("Compile: %v", err)
	}
	if scan.End == 0 {
		scan.End = int64(len(text))
	}
	for {
		page, err := s.Search(context.Background(), strings.NewReader(text), scan)
		stuck := page.More && page.Next <= scan.From
		if err != nil || stuck {
			t.Fatalf("Search from %d: %+v, %v", scan.From, page, err)
		}
		matches, scan.From = append(matches, page.Matches...), page.Next
		if !page.More {
			return matches
		}
	}
}

func spans(matches []Match) (all [][]int) {
	for _, m := range matches {
		all = append(all, []int{int(m.Offset), int(m.Offset) + m.Length})
	}
	return all
}

func drawText(t *rapid.T, label string, least, most int) string {
	return rapid.StringOfN(rapid.SampledFrom([]rune("aabbA \néÉ😀")), least, most, -1).Draw(t, label)
}

func drawScan(t *rapid.T) Scan {
	return Scan{
		Budget: rapid.Int64Range(0, 9).Draw(t, "budget"), MaxMatches: rapid.IntRange(0, 3).Draw(t, "matches"),
		Context: rapid.IntRange(0, 9).Draw(t, "context"), WithinLine: rapid.Bool().Draw(t, "line"),
	}
}

var expressions = []string{`a+`, `^a`, `b$`, `\ba`, `\Bb`, `a\s+b`, `a.?b`, `(ab)+|é`, `^.+$`, `\Aa`, `b\z`, `[^a]b`, `\Qa `}

func TestPagesAgreeWithPackageRegexp(t *testing.T) {
	testenv.Property(t, func(t *rapid.T) {
		q := Query{Pattern: drawText(t, "pattern", 1, 2), IgnoreCase: rapid.Bool().Draw(t, "fold"), WholeText: rapid.Bool().Draw(t, "whole")}
		source := regexp.QuoteMeta(q.Pattern)
		if rapid.Bool().Draw(t, "regex") {
			source = rapid.SampledFrom(expressions).Draw(t, "expression")
			q.Mode, q.Pattern = Regex, source
		}
		if q.IgnoreCase {
			source = "(?i)" + source
		}
		if !q.WholeText {
			source = "(?m)" + source
		}
		text := drawText(t, "text", 0, 80)
		matches := searchAll(t, q, text, drawScan(t))
		if got, want := spans(matches), regexp.MustCompile(source).FindAllStringIndex(text, -1); !slices.EqualFunc(got, want, slices.Equal) {
			t.Fatalf("got %v, want %v", got, want)
		}
		for _, m := range matches {
			if !strings.HasPrefix(text[m.SnippetOffset:], m.Snippet) || strings.ToValidUTF8(m.Snippet, "") != m.Snippet || m.Text() != text[m.Offset:][:m.Length] {
				t.Fatalf("snippet of %+v", m)
			}
		}
	})
}

// slowScore is the definition of the score.
func slowScore(a, b []rune) float64 {
	row := make([]int, len(b)+1)
	for _, x := range a {
		above := slices.Clone(row)
		for j, y := range b {
			row[j+1] = max(row[j], above[j+1])
			if x == y {
				row[j+1] = above[j] + 1
			}
		}
	}
	return float64(2*row[len(b)]) / float64(len(a)+len(b))
}

func TestFuzzyAgreesWithTheDefinition(t *testing.T) {
	testenv.Property(t, func(t *rapid.T) {
		q := Query{Mode: Fuzzy, Pattern: drawText(t, "pattern", 1, 8), Threshold: float64(rapid.IntRange(0, 10).Draw(t, "tenths")) / 10}
		text, pattern := drawText(t, "text", 0, 200), []rune(q.Pattern)
		var want, got []string
		offset := 0
		for line := range strings.Lines(text) {
			runes := []rune(strings.TrimSuffix(line, "\n"))
			size, best, bestScore := min(len(runes), len(pattern)), 0, -1.0
			for i := 0; size > 0 && i+size <= len(runes); i++ {
				if score := slowScore(runes[i:i+size], pattern); score > bestScore {
					best, bestScore = i, score
				}
			}
			if bestScore >= q.Threshold {
				want = append(want, fmt.Sprint(offset+len(string(runes[:best])), string(runes[best:best+size]), bestScore))
			}
			offset += len(line)
		}
		for _, m := range searchAll(t, q, text, drawScan(t)) {
			got = append(got, fmt.Sprint(m.Offset, m.Text(), m.Score))
		}
		if !slices.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}

		long := drawText(t, "long pattern", 60, 200)
		s, _ := Compile(Query{Pattern: long})
		if got, want := s.Score(text), slowScore([]rune(long), []rune(text)); got != want {
			t.Fatalf("score %v, want %v", got, want)
		}
	})
}

func FuzzPaging(f *testing.F) {
	for i, pattern := range expressions {
		f.Add(pattern, "ab b\na é\xff\nabab A\na b", uint8(i), uint8(i))
	}
	f.Fuzz(func(t *testing.T, pattern, text string, flags, budget uint8) {
		q := Query{Pattern: pattern, Mode: Regex, AlsoFuzzy: flags&1 != 0, IgnoreCase: flags&2 != 0, Threshold: 0.3}
		s, err := Compile(q)
		if err != nil {
			return
		}
		page, err := s.Search(t.Context(), strings.NewReader(text), Scan{End: int64(len(text)), Context: 2})
		if errors.Is(err, ErrEmptyMatch) {
			return
		}
		if got := searchAll(t, q, text, Scan{Budget: int64(budget), MaxMatches: 1, Context: 2}); !slices.Equal(got, page.Matches) {
			t.Errorf("in pages %+v, at once %+v", got, page.Matches)
		}
	})
}

func TestIndexAgreesWithPackageBytes(t *testing.T) {
	testenv.Property(t, func(t *rapid.T) {
		text := []byte(strings.Repeat(drawText(t, "filler", 1, 90), 2*sampleSize) + drawText(t, "end", 1, 20))
		needle := append(slices.Clone(text[len(text)-rapid.IntRange(1, 30).Draw(t, "size"):]), drawText(t, "extra", 0, 1)...)
		if got, want := index(text, needle), bytes.Index(text, needle); got != want {
			t.Fatalf("got %d, want %d", got, want)
		}
	})
}

func TestLowerChangesOnlyCapitals(t *testing.T) {
	for b := range 256 {
		want := byte(b)
		if 'A' <= b && b <= 'Z' {
			want += 'a' - 'A'
		}
		if got := lower(bytes.Repeat([]byte{byte(b)}, 9)); bytes.Count(got, []byte{want}) != 9 {
			t.Errorf("%#x became %x", b, got)
		}
	}
}

func TestMatchesAcrossBlocks(t *testing.T) {
	for shift := range 8 {
		text := strings.Repeat("\n", blockSize-shift) + "needle\n" + strings.Repeat("\n", blockSize)
		for _, mode := range []Mode{Literal, Regex, Fuzzy} {
			got := searchAll(t, Query{Pattern: "needle", Mode: mode, Threshold: 0.5}, text, Scan{Context: 100})
			if len(got) != 1 || got[0].Offset != int64(blockSize-shift) || len(got[0].Snippet) != 206 {
				t.Errorf("%s, %d before the edge: %v", mode, shift, spans(got))
			}
		}
	}
}

func TestSnippets(t *testing.T) {
	const text = "one\nété hit été\nhit three"
	for want, scan := range map[string]Scan{
		"é hit é":     {Context: 2, End: 20},
		"été hit été": {Context: 99, WithinLine: true, End: 22},
		"té hit":      {Context: 99, Start: 6, End: 13},
	} {
		if got := searchAll(t, Query{Pattern: "hit"}, text, scan); len(got) != 1 || got[0].Snippet != want {
			t.Errorf("%+v: got %+v, want %q", scan, got, want)
		}
	}
}

func TestFuzzyBesideExact(t *testing.T) {
	long := strings.Repeat("x", 2*blockSize) + " eror "
	text := "error error\n" + long + "\nan errer\nnothing"
	s, _ := Compile(Query{Pattern: "error", AlsoFuzzy: true, Threshold: DefaultThreshold})
	page, err := s.Search(t.Context(), strings.NewReader(text), Scan{End: int64(len(text))})
	if m := page.Matches; err != nil || len(m) != 3 || m[1].Fuzzy || m[2].Text() != "errer" || m[2].Score != 0.8 ||
		page.SkippedLines != 1 || page.SkippedBytes != int64(len(long)) {
		t.Errorf("got %+v, %v", page, err)
	}
}

func TestGrowingText(t *testing.T) {
	const text = "a needle needle\nand a needle"
	for _, mode := range []Mode{Literal, Regex} {
		s, _ := Compile(Query{Pattern: "needle", Mode: mode})
		var found []Match
		for scan := (Scan{Growing: true}); scan.End <= int64(len(text)); scan.End++ {
			page, err := s.Search(t.Context(), strings.NewReader(text), scan)
			if err != nil {
				t.Fatal(err)
			}
			found, scan.From = append(found, page.Matches...), page.Next
		}
		if got := fmt.Sprint(spans(found)); got != "[[2 8] [9 15] [22 28]]" {
			t.Errorf("%s: got %s", mode, got)
		}
	}
}

func TestAPageSaysWhenALongMatchCouldBeMissed(t *testing.T) {
	text := "BEGIN\n" + strings.Repeat("some words\n", 2*blockSize/10) + "END\n"
	for pattern, want := range map[string]bool{`(?s)BEGIN.*END`: true, `N[a-z\s]+E`: true, `BEGIN.*END`: false, `BEGIN\s+END`: false, `(?s)BEGIN.END`: false} {
		s, _ := Compile(Query{Pattern: pattern, Mode: Regex})
		page, err := s.Search(t.Context(), strings.NewReader(text), Scan{End: int64(len(text))})
		if err != nil || page.LongMatchPossible != want {
			t.Errorf("%s: %+v, %v", pattern, page, err)
		}
	}
}

func TestSearchErrors(t *testing.T) {
	for _, q := range []Query{{}, {Pattern: "(", Mode: Regex}, {Pattern: "a", Mode: "glob"}, {Pattern: "a", Threshold: 2}} {
		if _, err := Compile(q); err == nil {
			t.Errorf("%+v was accepted", q)
		}
	}
	s, _ := Compile(Query{Pattern: "x*", Mode: Regex})
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := s.Search(cancelled, strings.NewReader("xx"), Scan{End: 2}); !errors.Is(err, context.Canceled) {
		t.Errorf("cancelled: %v", err)
	}
	for want, scan := range map[string]Scan{"zero-length": {End: 2}, "outside": {End: 2, From: 3}, "EOF": {End: 9}} {
		if _, err := s.Search(t.Context(), strings.NewReader("ab"), scan); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %s", scan, err, want)
		}
	}
}

// zeros is an endless line.
type zeros struct{}

func (zeros) ReadAt(p []byte, _ int64) (int, error) {
	clear(p)
	return len(p), nil
}

func TestMemoryDoesNotGrowWithTheText(t *testing.T) {
	s, _ := Compile(Query{Pattern: "ne+dle", Mode: Regex, AlsoFuzzy: true})
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	page, err := s.Search(t.Context(), zeros{}, Scan{End: 100 << 20})
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; err != nil || page.Scanned != 100<<20 || used > 4<<20 {
		t.Errorf("allocated %d bytes for %+v, %v", used, page, err)
	}
}

// BenchmarkSearch reports the time of each search of a 100 MB log as a multiple of grep's.
func BenchmarkSearch(b *testing.B) {
	var log bytes.Buffer
	for i := 0; log.Len() < 100<<20; i++ {
		fmt.Fprintf(&log, "2026-01-02 15:04:%02d INFO request %d served in %dms path=/api/items/%x\n", i%60, i, i%977, i*7919)
	}
	log.WriteString("ERROR request 17 failed: connection refused by the upstream server\n")
	path := b.TempDir() + "/log"
	if err := os.WriteFile(path, log.Bytes(), 0o600); err != nil {
		b.Fatal(err)
	}
	file, err := os.Open(path)
	if err != nil {
		b.Fatal(err)
	}
	defer file.Close()
	for _, bb := range []struct {
		flags string
		query Query
	}{
		{"-F", Query{Pattern: "ERROR"}},
		{"-F", Query{Pattern: "refused"}},
		{"-F", Query{Pattern: "request 17 failed: connection refused by the upstream server"}},
		{"-Fi", Query{Pattern: "Refused", IgnoreCase: true}},
		{"-E", Query{Pattern: "[0-9]+ failed", Mode: Regex}},
		{"-F", Query{Pattern: "connection refused", Mode: Fuzzy, Threshold: DefaultThreshold}},
	} {
		b.Run(fmt.Sprintf("%s%s/%.12s", bb.query.Mode, bb.flags, bb.query.Pattern), func(b *testing.B) {
			s, _ := Compile(bb.query)
			b.SetBytes(int64(log.Len()))
			var grep time.Duration
			for b.Loop() {
				if page, err := s.Search(b.Context(), file, Scan{End: int64(log.Len())}); len(page.Matches) != 1 {
					b.Fatal(page, err)
				}
				b.StopTimer()
				began := time.Now()
				if _, err := exec.Command(testenv.Need(b, "grep"), bb.flags, bb.query.Pattern, path).Output(); err != nil {
					b.Fatal(err)
				}
				grep += time.Since(began)
				b.StartTimer()
			}
			b.ReportMetric(float64(b.Elapsed())/float64(grep), "x-grep")
		})
	}
}
