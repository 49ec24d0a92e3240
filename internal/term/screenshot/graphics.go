package screenshot

import (
	"image"
	"image/color"
)

// drawGraphic draws the characters that have to meet their neighbours exactly,
// which a font's do not, and reports whether r is one.
func drawGraphic(mask *image.Alpha, r rune) bool {
	switch {
	case '─' <= r && r <= '╿':
		return drawLines(mask, arms[5*(r-'─'):][:4])
	case '▀' <= r && r <= '▟':
		drawBlock(mask, r)
	case 0x2800 <= r && r <= 0x28ff:
		drawBraille(mask, r)
	case r == 0xe0b0, r == 0xe0b2:
		drawArrowhead(mask, r == 0xe0b0)
	default:
		return false
	}
	return true
}

// arms gives, for each box-drawing character, its lines to the left, right, top
// and bottom. Dashed lines are drawn solid, and round corners square.
const arms = "" +
	"1100 2200 0011 0022 1100 2200 0011 0022 1100 2200 0011 0022 0101 0201 0102 0202 " +
	"1001 2001 1002 2002 0110 0210 0120 0220 1010 2010 1020 2020 0111 0211 0121 0112 " +
	"0122 0221 0212 0222 1011 2011 1021 1012 1022 2021 2012 2022 1101 2101 1201 2201 " +
	"1102 2102 1202 2202 1110 2110 1210 2210 1120 2120 1220 2220 1111 2111 1211 2211 " +
	"1121 1112 1122 2121 1221 2112 1212 2221 2212 2122 1222 2222 1100 2200 0011 0022 " +
	"3300 0033 0301 0103 0303 3001 1003 3003 0310 0130 0330 3010 1030 3030 0311 0133 " +
	"0333 3011 1033 3033 3301 1103 3303 3310 1130 3330 3311 1133 3333 0101 1001 1010 " +
	"0110 0000 0000 0000 1000 0010 0100 0001 2000 0020 0200 0002 1200 0012 2100 0021 "

const (
	noArm     = '0'
	lightArm  = '1'
	doubleArm = '3'
)

func drawLines(mask *image.Alpha, weights string) bool {
	const x, y = cellWidth / 2, cellHeight / 2
	// spread is how far the widest of some arms reaches to each side of its middle.
	spread := func(weights string) int {
		if max(weights[0], weights[len(weights)-1]) > lightArm {
			return 1
		}
		return 0
	}
	arm := func(side, half, overshoot int) image.Rectangle {
		return [...]image.Rectangle{
			image.Rect(0, y-half, x+1+overshoot, y+1+half),
			image.Rect(x-overshoot, y-half, cellWidth, y+1+half),
			image.Rect(x-half, 0, x+1+half, y+1+overshoot),
			image.Rect(x-half, y-overshoot, x+1+half, cellHeight),
		}[side]
	}
	for side, weight := range weights {
		if across := weights[2-side/2*2:][:2]; weight != noArm {
			fill(mask, arm(side, spread(weights[side:side+1]), spread(across)), color.Opaque)
		}
	}
	// A double line is a heavy one made hollow.
	for side, weight := range weights {
		if weight == doubleArm {
			fill(mask, arm(side, 0, 0), color.Transparent)
		}
	}
	return weights != "0000"
}

func drawBlock(mask *image.Alpha, r rune) {
	eighths := func(left, top, right, bottom rune) {
		scale := func(n rune, whole int) int { return (int(n)*whole + 4) / 8 }
		fill(mask, image.Rect(scale(left, cellWidth), scale(top, cellHeight), scale(right, cellWidth), scale(bottom, cellHeight)), color.Opaque)
	}
	switch {
	case r == '▀':
		eighths(0, 0, 8, 4)
	case r <= '█':
		eighths(0, '█'-r, 8, 8)
	case r <= '▏':
		eighths(0, 0, '▐'-r, 8)
	case r == '▐':
		eighths(4, 0, 8, 8)
	case r <= '▓':
		fill(mask, mask.Rect, color.Alpha{A: uint8(r-'▐') * 0x40})
	case r == '▔':
		eighths(0, 0, 8, 1)
	case r == '▕':
		eighths(7, 0, 8, 8)
	default:
		// The bits are the quadrants, in reading order.
		quadrants := [...]int{4, 8, 1, 13, 9, 7, 11, 2, 6, 14}[r-'▖']
		for i := range rune(4) {
			if quadrants>>i&1 != 0 {
				eighths(i%2*4, i/2*4, i%2*4+4, i/2*4+4)
			}
		}
	}
}

func drawBraille(mask *image.Alpha, r rune) {
	for bit, dot := range [...]image.Point{{0, 0}, {0, 1}, {0, 2}, {1, 0}, {1, 1}, {1, 2}, {0, 3}, {1, 3}} {
		if r>>bit&1 != 0 {
			fill(mask, image.Rect(1, 1, 4, 4).Add(image.Pt(dot.X*cellWidth/2, dot.Y*cellHeight/4)), color.Opaque)
		}
	}
}

// drawArrowhead draws the separators of a powerline.
func drawArrowhead(mask *image.Alpha, pointsRight bool) {
	for y := range cellHeight {
		row := image.Rect(0, y, min(y+1, cellHeight-y), y+1)
		if !pointsRight {
			row = row.Add(image.Pt(cellWidth-row.Dx(), 0))
		}
		fill(mask, row, color.Opaque)
	}
}
