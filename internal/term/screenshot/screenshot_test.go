package screenshot

import (
	"bytes"
	"image"
	"image/color"
	"image/png"
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/term/termstyle"
)

var (
	rgb, basic                           = termstyle.RGB, termstyle.Basic
	defaultForeground, defaultBackground = termstyle.DefaultForeground, termstyle.DefaultBackground
)

func render(t testing.TB, s Screen) image.Image {
	t.Helper()
	data, err := PNG(s)
	if err != nil {
		t.Fatal(err)
	}
	picture, err := png.Decode(bytes.NewReader(data))
	if err != nil {
		t.Fatal(err)
	}
	if want := image.Pt(s.Width*cellWidth, s.Height*cellHeight); picture.Bounds().Max != want {
		t.Fatalf("the picture is %v, want %v", picture.Bounds().Max, want)
	}
	return picture
}

func backgroundOf(picture image.Image, x, y int) color.Color {
	return picture.At(x*cellWidth, y*cellHeight+1)
}

func TestColours(t *testing.T) {
	for sequence, want := range map[string]color.RGBA{
		"": defaultBackground, "41": rgb(basic[1]), "102": rgb(basic[10]), "48;5;4": rgb(basic[4]), "48;5;196": rgb(0xff0000),
		"48;5;244": rgb(0x808080), "48;2;1;2;3": rgb(0x010203), "48:2::1:2:3": rgb(0x010203), "7": defaultForeground, "38;2;9;8;7;7": rgb(0x090807),
		"41;49": defaultBackground, "41;0": defaultBackground, "7;27": defaultBackground, "58;5;41": defaultBackground, "4:7": defaultBackground,
	} {
		picture := render(t, Screen{Text: "\x1b[" + sequence + "m \n \x1b[m ", Width: 2, Height: 2})
		if backgroundOf(picture, 0, 0) != want || backgroundOf(picture, 0, 1) != want {
			t.Errorf("SGR %s gave %v and, a row later, %v; want %v", sequence, backgroundOf(picture, 0, 0), backgroundOf(picture, 0, 1), want)
		}
		if backgroundOf(picture, 1, 0) != defaultBackground || backgroundOf(picture, 1, 1) != defaultBackground {
			t.Errorf("SGR %s spread", sequence)
		}
	}
}

func TestEachOfTheseLooksDifferent(t *testing.T) {
	seen := map[string]string{}
	for _, text := range []string{
		"", "e", "e\u0301", "λ", "ж", "✓", "→", "日", "\U000E0100x", "⣿", "⠁", "\ue0b0", "\ue0b2", "═", "━", "─", "╱", "▁", "▏", "░", "▓", "▚", "▞",
		"\x1b[1me", "\x1b[2me", "\x1b[3me", "\x1b[4:3me", "\x1b[7me", "\x1b[9me", "\x1b[5:3me", "\x1b[31me", "\x1b[91me",
	} {
		data, err := PNG(Screen{Text: text, Width: 2, Height: 1})
		if other, repeated := seen[string(data)]; repeated || err != nil {
			t.Errorf("%q looks like %q (%v)", text, other, err)
		}
		seen[string(data)] = text
	}
}

func TestTheseLookTheSame(t *testing.T) {
	for _, pair := range [][2]string{
		{"\x0elqk\x0fq", "┌─┐q"},
		{"\x1b]8;;http://a\x1b\\link\x1b]8;;\x1b\\", "link"},
		{"a\tb", "a       b"},
		{"\x1b[8msecret", ""},
		{"\x1b[1;22;4;24ma", "a"},
		{"0123456789 and more\nrows", "0123456789"},
	} {
		a, _ := PNG(Screen{Text: pair[0], Width: 10, Height: 1})
		b, _ := PNG(Screen{Text: pair[1], Width: 10, Height: 1})
		if a == nil || !bytes.Equal(a, b) {
			t.Errorf("%q does not look like %q", pair[0], pair[1])
		}
	}
}

func TestLinesAndBlocksJoin(t *testing.T) {
	picture := render(t, Screen{Text: "┌─┐██\n│ │██\n└─┘██", Width: 5, Height: 3})
	frame := image.Rect(cellWidth/2, cellHeight/2, 2*cellWidth+cellWidth/2+1, 2*cellHeight+cellHeight/2+1)
	for y := range 3 * cellHeight {
		for x := range 5 * cellWidth {
			p, want := image.Pt(x, y), defaultBackground
			onFrame := p.In(frame) && !p.In(frame.Inset(1))
			if onFrame || x >= 3*cellWidth {
				want = defaultForeground
			}
			if picture.At(x, y) != want {
				t.Fatalf("pixel %v is %v, want %v", p, picture.At(x, y), want)
			}
		}
	}
}

func TestWideCharactersAndTheCaret(t *testing.T) {
	s := Screen{Text: "日e\u0301🙂\x1b[41m ", Width: 7, Height: 1, CaretX: 4, CaretVisible: true}
	picture := render(t, s)
	for x, want := range []color.RGBA{defaultBackground, defaultBackground, defaultBackground, caretColor, caretColor, rgb(basic[1]), defaultBackground} {
		if backgroundOf(picture, x, 0) != want {
			t.Errorf("cell %d is %v, want %v", x, backgroundOf(picture, x, 0), want)
		}
	}
	s.CaretVisible = false
	if backgroundOf(render(t, s), 4, 0) != defaultBackground {
		t.Error("a hidden caret shows")
	}
}

func TestSizeIsBounded(t *testing.T) {
	for _, size := range []image.Point{{0, 24}, {80, -1}, {401, 1}, {300, 300}, {1 << 40, 1 << 40}} {
		if _, err := PNG(Screen{Width: size.X, Height: size.Y}); err == nil || !strings.Contains(err.Error(), "as text") {
			t.Errorf("%v gave %v", size, err)
		}
	}
}

func FuzzPNG(f *testing.F) {
	var graphics strings.Builder
	for r := '─'; r <= '▟'; r++ {
		graphics.WriteRune(r)
	}
	for _, seed := range []string{
		graphics.String(), "\x1b[38;2m\x1b[48;5m\x1b[999999999999m", "\x1b]8;;", "\x1b", "\xff\x00\u0301", "\x0e~\x7f", strings.Repeat("日", 99),
		"\x1b[" + strings.Repeat("1;", 100) + "m", "\x1bP" + strings.Repeat("1;", 100),
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) { render(t, Screen{Text: text, Width: 161, Height: 2}) })
}

func BenchmarkPNG(b *testing.B) {
	s := Screen{Text: strings.Repeat(strings.Repeat("\x1b[32mfunc\x1b[0m main() { │ ", 7)+"\n", 40), Width: 120, Height: 40}
	for b.Loop() {
		if _, err := PNG(s); err != nil {
			b.Fatal(err)
		}
	}
}

func TestDefaultInkShowsOnAHighlight(t *testing.T) {
	if fg := render(t, Screen{Text: "\x1b[103m█", Width: 1, Height: 1}).At(0, 0); fg != defaultBackground {
		t.Errorf("the foreground on yellow is %v", fg)
	}
}
