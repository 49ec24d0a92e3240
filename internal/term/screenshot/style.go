package screenshot

import (
	"image/color"

	"github.com/charmbracelet/x/ansi"
)

type attribute uint8

const (
	bold attribute = 1 << iota
	italic
	faint
	underline
	reverse
	hidden
	strikethrough
	overline
)

var (
	defaultForeground = rgb(0xdcdcdc)
	defaultBackground = rgb(0x121212)
	// caretColor is in no palette, so the caret is not taken for a highlight.
	caretColor = rgb(0xff9f1a)
)

// basic is the 16 named colours, light enough to read on the default background.
var basic = [16]uint32{
	0x000000, 0xd64545, 0x2fb344, 0xcfae1f, 0x3b6fe0, 0xbf4fc7, 0x22b1bd, 0xd0d0d0,
	0x707070, 0xff6e6e, 0x5fe873, 0xf7e85c, 0x74a2ff, 0xef7df5, 0x5ce6f0, 0xffffff,
}

func rgb(v uint32) color.RGBA { return color.RGBA{uint8(v >> 16), uint8(v >> 8), uint8(v), 0xff} }

type style struct {
	// A nil colour is the default.
	fg, bg     color.Color
	attributes attribute
}

func (s style) has(a attribute) bool { return s.attributes&a != 0 }

func (s style) colors() (fg, bg color.RGBA) {
	fg, bg = resolve(s.fg, defaultForeground), resolve(s.bg, defaultBackground)
	light := color.GrayModel.Convert(bg).(color.Gray).Y > 0xa0
	if light && s.fg == nil {
		fg = defaultBackground // the program assumed a light theme
	}
	if s.has(reverse) {
		fg, bg = bg, fg
	}
	if s.has(faint) {
		mix := func(a, b uint8) uint8 { return uint8((3*int(a) + 2*int(b)) / 5) }
		fg = color.RGBA{mix(fg.R, bg.R), mix(fg.G, bg.G), mix(fg.B, bg.B), 0xff}
	}
	return fg, bg
}

func resolve(c color.Color, unset color.RGBA) color.RGBA {
	if c == nil {
		return unset
	}
	if index, ok := c.(ansi.IndexedColor); ok && int(index) < len(basic) {
		return rgb(basic[index])
	}
	r, g, b, _ := c.RGBA()
	return color.RGBA{uint8(r >> 8), uint8(g >> 8), uint8(b >> 8), 0xff}
}

var (
	attributesOn  = [...]attribute{1: bold, 2: faint, 3: italic, 4: underline, 7: reverse, 8: hidden, 9: strikethrough, 21: underline, 53: overline, 55: 0}
	attributesOff = [...]attribute{22: bold | faint, 23: italic, 24: underline, 27: reverse, 28: hidden, 29: strikethrough, 55: overline}
)

// apply carries out the parameters of one SGR sequence.
func (s *style) apply(params ansi.Params) {
	if len(params) == 0 {
		*s = style{}
	}
	for len(params) > 0 {
		used := 1
		for used < len(params) && params[used-1].HasMore() {
			used++
		}
		switch code := params[0].Param(0); {
		case code == 0:
			*s = style{}
		case code == 38:
			used = max(ansi.ReadStyleColor(params, &s.fg), used)
		case code == 48:
			used = max(ansi.ReadStyleColor(params, &s.bg), used)
		case code == 58:
			used = max(ansi.ReadStyleColor(params, new(color.Color)), used) // underlines take the foreground colour
		case code == 5 && used > 1:
			s.attributes |= overline // tmux writes 53 as 5:3
		default:
			s.set(code)
		}
		params = params[min(used, len(params)):]
	}
}

func (s *style) set(code int) {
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
		s.attributes = s.attributes&^attributesOff[code] | attributesOn[code]
	}
}
