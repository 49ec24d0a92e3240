// Package termstyle reads the colours and attributes that SGR sequences give to text.
package termstyle

import (
	"image/color"

	"github.com/charmbracelet/x/ansi"
)

// Attribute is a set of effects.
type Attribute uint8

// The effects.
const (
	Bold Attribute = 1 << iota
	Italic
	Faint
	Underline
	Reverse
	Hidden
	Strikethrough
	Overline
)

// The colours of text that sets none.
var (
	DefaultForeground = RGB(0xdcdcdc)
	DefaultBackground = RGB(0x121212)
)

// Basic is the 16 named colours, light enough to read on the default background.
var Basic = [16]uint32{
	0x000000, 0xd64545, 0x2fb344, 0xcfae1f, 0x3b6fe0, 0xbf4fc7, 0x22b1bd, 0xd0d0d0,
	0x707070, 0xff6e6e, 0x5fe873, 0xf7e85c, 0x74a2ff, 0xef7df5, 0x5ce6f0, 0xffffff,
}

// RGB returns the colour 0xRRGGBB.
func RGB(v uint32) color.RGBA { return color.RGBA{uint8(v >> 16), uint8(v >> 8), uint8(v), 0xff} }

// Style is how text is drawn. The zero value is plain.
type Style struct {
	// A nil colour is the default.
	fg, bg     color.Color
	Attributes Attribute
}

// Has reports whether an effect is on.
func (s Style) Has(a Attribute) bool { return s.Attributes&a != 0 }

// Colors returns those to draw with, after [Reverse] and [Faint].
func (s Style) Colors() (fg, bg color.RGBA) {
	fg, bg = resolve(s.fg, DefaultForeground), resolve(s.bg, DefaultBackground)
	light := color.GrayModel.Convert(bg).(color.Gray).Y > 0xa0
	if light && s.fg == nil {
		fg = DefaultBackground // the program assumed a light theme
	}
	if s.Has(Reverse) {
		fg, bg = bg, fg
	}
	if s.Has(Faint) {
		mix := func(a, b uint8) uint8 { return uint8((3*int(a) + 2*int(b)) / 5) }
		fg = color.RGBA{mix(fg.R, bg.R), mix(fg.G, bg.G), mix(fg.B, bg.B), 0xff}
	}
	return fg, bg
}

func resolve(c color.Color, unset color.RGBA) color.RGBA {
	if c == nil {
		return unset
	}
	if index, ok := c.(ansi.IndexedColor); ok && int(index) < len(Basic) {
		return RGB(Basic[index])
	}
	r, g, b, _ := c.RGBA()
	return color.RGBA{uint8(r >> 8), uint8(g >> 8), uint8(b >> 8), 0xff}
}

var (
	attributesOn  = [...]Attribute{1: Bold, 2: Faint, 3: Italic, 4: Underline, 7: Reverse, 8: Hidden, 9: Strikethrough, 21: Underline, 53: Overline, 55: 0}
	attributesOff = [...]Attribute{22: Bold | Faint, 23: Italic, 24: Underline, 27: Reverse, 28: Hidden, 29: Strikethrough, 55: Overline}
)

// Apply carries out the parameters of one SGR sequence.
func (s *Style) Apply(params ansi.Params) {
	if len(params) == 0 {
		*s = Style{}
	}
	for len(params) > 0 {
		used := 1
		for used < len(params) && params[used-1].HasMore() {
			used++
		}
		switch code := params[0].Param(0); {
		case code == 0:
			*s = Style{}
		case code == 38:
			used = max(ansi.ReadStyleColor(params, &s.fg), used)
		case code == 48:
			used = max(ansi.ReadStyleColor(params, &s.bg), used)
		case code == 58:
			used = max(ansi.ReadStyleColor(params, new(color.Color)), used) // underlines take the foreground colour
		case code == 5 && used > 1:
			s.Attributes |= Overline // tmux writes 53 as 5:3
		default:
			s.set(code)
		}
		params = params[min(used, len(params)):]
	}
}

func (s *Style) set(code int) {
	switch {
	case code == 39:
		s.fg = nil
	case code == 49:
		s.bg = nil
	case 30 <= code && code <= 37:
		s.fg = ansi.IndexedColor(code - 30)
	case 40 <= code && code <= 47:
		s.bg = ansi.IndexedColor(code - 40)
	case 90 <= code && code <= 97:
		s.fg = ansi.IndexedColor(code - 90 + 8)
	case 100 <= code && code <= 107:
		s.bg = ansi.IndexedColor(code - 100 + 8)
	case 0 <= code && code < len(attributesOn):
		s.Attributes = s.Attributes&^attributesOff[code] | attributesOn[code]
	}
}
