package core

import (
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

func randomText(r *rand.Rand, pieces ...string) string {
	var text strings.Builder
	for range r.IntN(14) {
		text.WriteString(pieces[r.IntN(len(pieces))])
	}
	return text.String()
}

func TestATailAccountsForEveryLineAndByte(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		text, limit := randomText(r, "a", "bc", "é", "\n"), TailLimit{Lines: r.IntN(6) - 1, Bytes: r.IntN(16) + 2}
		tail := limit.Keep(text)
		whole := len(slices.Collect(strings.Lines(text)))
		fits := len(tail.Text) <= limit.Bytes && (limit.Lines < 0 || tail.Lines <= limit.Lines) && utf8.ValidString(tail.Text)
		adds := strings.TrimSuffix(text[tail.DroppedBytes:], "\n") == tail.Text && tail.DroppedLines+len(tail.Split()) == whole
		allFits := len(strings.TrimSuffix(text, "\n")) <= limit.Bytes && (limit.Lines < 0 || whole <= limit.Lines)
		if !fits || !adds || tail.Truncated() == allFits {
			t.Fatalf("%+v of %q is %+v", limit, text, tail)
		}
		if read, err := limit.read(io.NewSectionReader(strings.NewReader(text), 0, int64(len(text)))); err != nil || read != tail {
			t.Fatalf("%+v of %q is %+v, but read as %+v, %v", limit, text, tail, read, err)
		}
	}
}
