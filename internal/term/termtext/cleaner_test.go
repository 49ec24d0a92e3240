package termtext

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

// clean feeds raw in pieces of the given size, and checks on the way that
// Pending is what Flush writes.
func clean(t interface{ Fatalf(string, ...any) }, raw string, width, height, piece int) string {
	var out bytes.Buffer
	c := NewCleaner(&out, width, height)
	for p := []byte(raw); len(p) > 0; p = p[min(piece, len(p)):] {
		if _, err := c.Write(p[:min(piece, len(p))]); err != nil {
			t.Fatalf("Write: %v", err)
		}
	}
	whole := out.String() + string(c.Pending(nil))
	if err := c.Flush(); err != nil || out.String() != whole {
		t.Fatalf("Flush gave %q, %v; written and pending were %q", out.String(), err, whole)
	}
	return whole
}

func TestClean(t *testing.T) {
	long := strings.Repeat("0123456789", 7)
	for _, tt := range []struct{ name, raw, want string }{
		{"plain", "a\tb  \r\n\r\nc", "a\tb  \n\nc"},
		{"doubled return", "a\r\r\nb\r", "a\nb"},
		{"long line", long + "\r\n", long + "\n"},
		{"colour", "\x1b[1;38:2::1:2:3mred\x1b[m\x1b[K.\x1b(B\r\n", "red.\n"},
		{"progress", "go\r\n" + strings.Repeat("\r 10%", 1000) + "\r100%\r\n", "go\n100%\n"},
		{"shorter state", "loading\r\x1b[Kok\r\n", "ok\n"},
		{"overwrite", "abcdef\rXY", "XYcdef"},
		{"backspace", "ab\b \bc_\bd", "acd"},
		{"two bars", "a 0\r\nb 0\r\n\x1b[2Aa 5\r\nb 9\r\nend", "a 5\nb 9\nend"},
		{"redraw from the first row", "a\r\nb\r\n\x1b[2A\x1b[Jc\r\n", "c\n"},
		{"display shrinks", "a\r\nb\r\nc\r\n\x1b[2K\x1b[A\x1b[2K\x1b[A\x1b[2K\x1b[Gdone", "a\ndone\n"},
		{"wrapped display", long[:30] + "\r\n\x1b[2A\x1b[Jx\r\n", "x\n"},
		{"return in a wrapped line", long[:25] + "\rX", long[:20] + "X1234"},
		{"return at the margin", long[:20] + "\rX", "X" + long[1:20]},
		{"out of reach", "1\n2\n3\n4\n5\n6\n\x1b[99AX", "1\n2\nX\n4\n5\n6\n"},
		{"clear", "a\r\n\r\n\x1b[H\x1b[J\x1b[3Jb\r\n", "a\n\nb\n"},
		{"xterm clear", "a\x1b[H\x1b[2Jb", "a\nb"},
		{"reset", "a\r\n\x1bcb", "a\nb"},
		{"only clear", "\x1b[H\x1b[J", ""},
		{"saved cursor", "a\x1b7 wait\x1b8\x1b[K ok", "a ok"},
		{"status bar", "\n\x1b7\x1b[0;4r\x1b8\x1b[A1\n\x1b7\x1b[5;0f50%\x1b82\n3\n4\n5\n\x1b7\x1b[0;5r\x1b8\x1b[J", "1\n2\n3\n4\n5\n"},
		{"insert and delete", "abcd\x1b[3D\x1b[P\x1b[2@X\x1b[C\x1b[X", "aX  d"},
		{"repeat", "-\x1b[3b", "----"},
		{"wide", "日本語\r\x1b[Cx", " x本語"},
		{"marks", "e\u0301x\r\x1b[Cy", "e\u0301y"},
		{"tab survives an edit", "a\tb\rc", "c\tb"},
		{"strings", "a\x1b]0;t\ab\x1b]8;;u\x1b\\c\x1bkt\x1b\\d\x1b_Gx\x1b\\e", "abcde"},
		{"passthrough", "a\x1bPtmux;\x1b\x1b]52;c;eA==\x1b\x1b\\\x1b\\b", "ab"},
		{"unterminated string", "a\x1b]junk\r\nb\r\n", "a\nb\n"},
		{"endless string", "\x1bP" + strings.Repeat("x", maxString+2), "xx"},
		{"controls", "a\x00b\a\x7f\u0085\x0eq", "abq"},
		{"invalid", "a\xff\xe2\x82b\xf0\x9f", "a���b��"},
		{"alternate screen up", "a\x1b[?1049h\x1b[2J\x1b[2;2Hhi  \r\n\x1b(0lqk\x1b(Bq", "a\n hi\n┌─┐q"},
		{"alternate screen gone", "a\r\n\x1b[?1049h1\n2\n3\n4\n5\n6\n\x1b[?1049lb", "a\nb"},
	} {
		for _, piece := range []int{1, 13, 1 << 30} {
			if got := clean(t, tt.raw, 20, 5, piece); got != tt.want {
				t.Errorf("%s, in pieces of %d: got %q, want %q", tt.name, piece, got, tt.want)
			}
		}
	}
}

func TestWritesWhatIsOutOfReach(t *testing.T) {
	var out bytes.Buffer
	c := NewCleaner(&out, 80, 3)
	fmt.Fprint(c, "1\r\n2\r\n3\r\n4\r\n5\x1b[?1049h")
	if pending := c.Pending([]byte(">")); out.String() != "1\n2\n" || string(pending) != ">3\n4\n5" || !c.AltScreen() {
		t.Errorf("written %q, pending %q, alternate screen %v", &out, pending, c.AltScreen())
	}
}

func TestMemoryIsBounded(t *testing.T) {
	for _, unit := range []string{"x", "\t", "日", "\u0301", "\n", "x\b\u0301", "ab\b", "\x1b[1"} {
		c := NewCleaner(io.Discard, 80, 24)
		fmt.Fprint(c, strings.Repeat(unit, 1<<20/len(unit)))
		if held := len(c.Pending(nil)); held > 2*80*24*maxCell {
			t.Errorf("%q: %d bytes are held", unit, held)
		}
	}
}

func TestWriteErrorSticks(t *testing.T) {
	r, w := io.Pipe()
	r.Close()
	c := NewCleaner(w, 80, 1)
	if _, err := c.Write([]byte("a\nb")); !errors.Is(err, io.ErrClosedPipe) || !errors.Is(c.Flush(), err) {
		t.Errorf("Write: %v; Flush: %v", err, c.Flush())
	}
}

var (
	plainPieces = []string{"a", "some words ", " ", "\t", "\n", "é", "\u0301", "日本", "😀", "\u200d"}
	otherPieces = strings.Fields("\b \x00 \xff \xe6 \x1b \x1b[ \x1b] \x1bP \x1b\\ \a \x1b7 \x1b8 \x1bM \x1bD \x1bc \x1b[m " +
		"\x1b[A \x1b[9A \x1b[B \x1b[3C \x1b[2D \x1b[H \x1b[3;4H \x1b[J \x1b[1J \x1b[2J \x1b[K \x1b[1K \x1b[2K \x1b[2@ \x1b[P " +
		"\x1b[2X \x1b[L \x1b[M \x1b[S \x1b[T \x1b[3b \x1b[Z \x1b[2;3r \x1b[r \x1b[?1049h \x1b[?1049l \x1b[?7l \x1b(0")
)

// stream joins pieces, some repeated often enough to need their rows counted.
func stream(t *rapid.T, pieces []string) string {
	piece := rapid.Custom(func(t *rapid.T) string {
		p := rapid.SampledFrom(pieces).Draw(t, "piece")
		if rapid.IntRange(0, 40).Draw(t, "long") == 17 {
			return strings.Repeat(p, 20011/len(p))
		}
		return p
	})
	return strings.Join(rapid.SliceOfN(piece, 0, 60).Draw(t, "stream"), "")
}

func TestPlainTextIsExact(t *testing.T) {
	testenv.Property(t, func(t *rapid.T) {
		text := stream(t, plainPieces)
		raw := strings.ReplaceAll(text, "\n", "\r\n")
		// Saving the cursor changes nothing, but puts the text on a screen.
		head := Head(raw, rapid.IntRange(0, len(raw)).Draw(t, "cut"))
		raw = head + "\x1b7" + raw[len(head):]
		width, height := rapid.IntRange(1, 30).Draw(t, "width"), rapid.IntRange(1, 6).Draw(t, "height")
		if got := clean(t, raw, width, height, rapid.IntRange(1, 5000).Draw(t, "size")); got != text {
			t.Fatalf("got %q, want %q", got, text)
		}
	})
}

func checkStream(t interface{ Fatalf(string, ...any) }, raw string, width, height, piece int) {
	got := clean(t, raw, width, height, piece)
	if want := clean(t, raw, width, height, len(raw)); got != want {
		t.Fatalf("in pieces %q, at once %q", got, want)
	}
	control := func(r rune) bool { return unicode.IsControl(r) && r != '\t' && r != '\n' }
	if !utf8.ValidString(got) || strings.ContainsFunc(got, control) {
		t.Fatalf("not clean: %q", got)
	}
}

func TestAnyChunkingGivesTheSameText(t *testing.T) {
	pieces := append(append([]string{"\r", "\r\n"}, plainPieces...), otherPieces...)
	testenv.Property(t, func(t *rapid.T) {
		checkStream(t, stream(t, pieces), rapid.IntRange(1, 30).Draw(t, "width"),
			rapid.IntRange(1, 6).Draw(t, "height"), rapid.IntRange(1, 40).Draw(t, "size"))
	})
}

func TestLastRowsWrapsAsAScreenDoes(t *testing.T) {
	testenv.Property(t, func(t *rapid.T) {
		text := stream(t, plainPieces)
		width, height := rapid.IntRange(1, 30).Draw(t, "width"), rapid.IntRange(1, 6).Draw(t, "height")
		var scrolled bytes.Buffer
		fmt.Fprint(NewCleaner(&scrolled, width, height), "\x1b7"+strings.ReplaceAll(text, "\n", "\n\x1b7"))
		if got := lastRows([]byte(text), width, height); got != scrolled.Len() {
			t.Fatalf("lastRows = %d, but %d bytes scroll off", got, scrolled.Len())
		}
	})
}

func FuzzCleaner(f *testing.F) {
	f.Add(strings.Join(plainPieces, "\r"), uint8(5), uint8(3), uint8(0))
	f.Add(strings.Join(otherPieces, "日\tx\n"), uint8(9), uint8(4), uint8(2))
	f.Fuzz(func(t *testing.T, raw string, width, height, piece uint8) {
		checkStream(t, raw, int(width%32), int(height%8), int(piece)+1)
	})
}

func TestHeadAndTail(t *testing.T) {
	testenv.Property(t, func(t *rapid.T) {
		text := rapid.String().Draw(t, "text")
		n := rapid.IntRange(0, len(text)+1).Draw(t, "n")
		head, tail := Head(text, n), string(Tail([]byte(text), n))
		for _, part := range []string{head, tail} {
			if !utf8.ValidString(part) || len(part) > n || len(part) <= min(n, len(text))-utf8.UTFMax {
				t.Fatalf("cut to %d bytes: %q", n, part)
			}
		}
		if !strings.HasPrefix(text, head) || !strings.HasSuffix(text, tail) {
			t.Fatalf("head %q, tail %q", head, tail)
		}
	})
}

func TestValid(t *testing.T) {
	if got := Valid("a\x00é\xff\n"); got != "a�é�\n" {
		t.Errorf("got %q", got)
	}
}

func BenchmarkCleaner(b *testing.B) {
	for _, bb := range []struct{ name, unit string }{
		{"seq", "1234567\r\n"},
		{"log", "2026-01-02 15:04:05 INFO request served in 12ms path=/a/b/c status=200\r\n"},
		{"endless", "x"},
		{"unicode", "naïve 日本語のテキスト ✓\r\n"},
		{"colour", "\x1b[32mok\x1b[0m  \tgithub.com/a/b\t0.01s\r\n"},
		{"progress", "\r[=====>      ] 45% 12 MB/s"},
	} {
		b.Run(bb.name, func(b *testing.B) {
			raw := bytes.Repeat([]byte(bb.unit), batch/len(bb.unit))
			c := NewCleaner(io.Discard, 200, 50)
			b.SetBytes(int64(len(raw)))
			for b.Loop() {
				_, _ = c.Write(raw)
			}
		})
	}
}

func BenchmarkShortCommand(b *testing.B) {
	b.ReportAllocs()
	for b.Loop() {
		c := NewCleaner(io.Discard, 200, 50)
		_, _ = c.Write([]byte("hello\r\n"))
		_ = c.Flush()
	}
}
