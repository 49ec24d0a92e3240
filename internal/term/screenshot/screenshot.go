// Package screenshot draws a captured terminal screen as a picture.
//
// The font is DejaVu Sans Mono, which is read on first use. A character that it
// lacks, as it does Chinese and most emoji, is drawn as a box of the right width.
package screenshot

import (
	"bytes"
	"fmt"
	"image"
	"image/color"
	"image/draw"
	"image/png"

	"github.com/tmux-mcp/tmux-mcp/internal/term/termstyle"
)

// caretColor is in no palette, so the caret is not taken for a highlight.
var caretColor = termstyle.RGB(0xff9f1a)

const (
	cellWidth  = 9
	cellHeight = 18

	// These keep a picture within what MCP clients accept.
	maxSide  = 400
	maxCells = 40_000
	maxBytes = 3 << 20
)

// Screen is what a terminal shows.
type Screen struct {
	// Text is tmux's capture with escape sequences, one line for each row.
	Text string
	// Width and Height are in cells.
	Width, Height int
	// CaretX and CaretY count from the top left.
	CaretX, CaretY int
	CaretVisible   bool
}

// PNG draws a screen. It refuses one too large for a client to show.
func PNG(s Screen) ([]byte, error) {
	if min(s.Width, s.Height) < 1 || max(s.Width, s.Height) > maxSide || s.Width*s.Height > maxCells {
		return nil, fmt.Errorf("a picture takes at most %d cells, %d to a side, and this screen is %d by %d; resize it, or read it as text",
			maxCells, maxSide, s.Width, s.Height)
	}
	shapes, err := newShapes()
	if err != nil {
		return nil, err
	}
	cells := parse(s.Text, s.Width, s.Height)
	picture := image.NewRGBA(image.Rect(0, 0, s.Width*cellWidth, s.Height*cellHeight))
	for y, row := range cells {
		for x := 0; x < len(row); x += max(row[x].width, 1) {
			c := row[x]
			caret := s.CaretVisible && y == s.CaretY && x <= s.CaretX && s.CaretX < x+max(c.width, 1)
			paint(picture, image.Pt(x*cellWidth, y*cellHeight), c, caret, shapes)
		}
	}
	var out bytes.Buffer
	if err := png.Encode(&out, picture); err != nil {
		return nil, err
	}
	if out.Len() > maxBytes {
		return nil, fmt.Errorf("the picture would be over %d MB; make the pane smaller, or read it as text", maxBytes>>20)
	}
	return out.Bytes(), nil
}

func paint(picture *image.RGBA, at image.Point, c cell, caret bool, shapes *shapes) {
	fg, bg := c.Colors()
	if caret {
		fg, bg = termstyle.DefaultBackground, caretColor
	}
	box := image.Rect(0, 0, max(c.width, 1)*cellWidth, cellHeight).Add(at)
	fill(picture, box, bg)
	if c.Has(termstyle.Hidden) {
		return
	}
	for i, r := range c.text {
		if mask := shapes.of(shapeKey{r, c.Attributes & (termstyle.Bold | termstyle.Italic), c.width, i > 0}); mask != nil {
			draw.DrawMask(picture, box, image.NewUniform(fg), image.Point{}, mask, image.Point{}, draw.Over)
		}
	}
	for line, y := range map[termstyle.Attribute]int{termstyle.Underline: baseline + 2, termstyle.Strikethrough: cellHeight / 2, termstyle.Overline: 0} {
		if c.Has(line) {
			fill(picture, image.Rect(box.Min.X, at.Y+y, box.Max.X, at.Y+y+1), fg)
		}
	}
}

func fill(picture draw.Image, r image.Rectangle, c color.Color) {
	draw.Draw(picture, r, image.NewUniform(c), image.Point{}, draw.Src)
}
