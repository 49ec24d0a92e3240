package screenshot

import (
	"fmt"
	"image"
	"image/color"
	"sync"

	"codeberg.org/go-fonts/dejavu/dejavusansmono"
	"codeberg.org/go-fonts/dejavu/dejavusansmonobold"
	"golang.org/x/image/draw"
	"golang.org/x/image/font"
	"golang.org/x/image/font/opentype"
	"golang.org/x/image/math/f64"
	"golang.org/x/image/math/fixed"

	"github.com/tmux-mcp/tmux-mcp/internal/term/termstyle"
)

const (
	// fontSize makes a glyph as wide as a cell.
	fontSize = 15
	baseline = 14
	slant    = 0.2
)

// fonts are the regular and the bold one.
var fonts = sync.OnceValues(func() (parsed [2]*opentype.Font, err error) {
	for i, ttf := range [][]byte{dejavusansmono.TTF, dejavusansmonobold.TTF} {
		parsed[i], err = opentype.Parse(ttf)
		if err != nil {
			return parsed, fmt.Errorf("read the font: %w", err)
		}
	}
	return parsed, nil
})

type shapeKey struct {
	r          rune
	attributes termstyle.Attribute
	width      int
	// mark says that r is drawn over another character.
	mark bool
}

// shapes makes the masks of one picture's characters. A face cannot be shared.
type shapes struct {
	faces [2]font.Face
	masks map[shapeKey]*image.Alpha
}

func newShapes() (*shapes, error) {
	parsed, err := fonts()
	s := &shapes{masks: map[shapeKey]*image.Alpha{}}
	for i := 0; i < len(parsed) && err == nil; i++ {
		s.faces[i], err = opentype.NewFace(parsed[i], &opentype.FaceOptions{Size: fontSize, DPI: 72})
	}
	return s, err
}

// of returns a character's mask, or nil for a space.
func (s *shapes) of(key shapeKey) *image.Alpha {
	mask, known := s.masks[key]
	if known || key.r == ' ' {
		return mask
	}
	mask = image.NewAlpha(image.Rect(0, 0, key.width*cellWidth, cellHeight))
	if !drawGraphic(mask, key.r) && !s.drawGlyph(mask, key) && !key.mark {
		outline := mask.Rect.Inset(1)
		outline.Min.Y, outline.Max.Y = 3, baseline+1
		fill(mask, outline, color.Opaque)
		fill(mask, outline.Inset(1), color.Transparent)
	}
	s.masks[key] = mask
	return mask
}

func (s *shapes) drawGlyph(mask *image.Alpha, key shapeKey) bool {
	// The regular font has more symbols than the bold one.
	for _, face := range []font.Face{s.faces[key.attributes&termstyle.Bold], s.faces[0]} {
		bounds, glyph, origin, _, ok := face.Glyph(fixed.P((key.width-1)*cellWidth/2, baseline), key.r)
		if !ok {
			continue
		}
		if key.attributes&termstyle.Italic == 0 {
			draw.Draw(mask, bounds, glyph, origin, draw.Src)
			return true
		}
		upright := image.NewAlpha(mask.Rect)
		draw.Draw(upright, bounds, glyph, origin, draw.Src)
		draw.BiLinear.Transform(mask, f64.Aff3{1, -slant, slant * (baseline - 5), 0, 1, 0}, upright, upright.Rect, draw.Src, nil)
		return true
	}
	return false
}
