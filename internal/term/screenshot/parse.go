package screenshot

import (
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/tmux-mcp/tmux-mcp/internal/term/termstyle"
)

// A cell of width 2 covers the one after it. An untouched one has width 0.
type cell struct {
	termstyle.Style
	text  string
	width int
}

const (
	tabStop = 8
	// maxCellText bounds the marks that combine with one character.
	maxCellText = 32
)

// lineDrawing is what the letters from "_" to "~" mean between shift-out and shift-in.
var lineDrawing = []rune(" ◆▒␉␌␍␊°±␤␋┘┐┌└┼⎺⎻─⎼⎽├┤┴┬│≤≥π≠£·")

// parse splits a capture into cells. Styles carry on from row to row, as tmux writes them.
func parse(text string, width, height int) [][]cell {
	rows := make([][]cell, height)
	for y := range rows {
		rows[y] = make([]cell, width)
	}
	var (
		pen     termstyle.Style
		shifted bool
		x, y    int
		last    *cell
		parser  = ansi.NewParser()
	)
	for text = strings.ToValidUTF8(text, "\uFFFD"); text != "" && y < height; {
		piece, cells, n, _ := ansi.DecodeSequenceWc(text, ansi.NormalState, parser)
		text = text[max(n, 1):]
		switch {
		case piece == "\n":
			x, y, last = 0, y+1, nil
		case piece == "\t":
			for end := min((x/tabStop+1)*tabStop, width); x < end; x++ {
				rows[y][x].Style = pen
			}
		case piece == "\x0e", piece == "\x0f":
			shifted = piece == "\x0e"
		case ansi.HasCsiPrefix(piece) && parser.Command() == 'm':
			pen.Apply(parser.Params())
		case cells > 0 && x < width:
			if shifted && len(piece) == 1 && piece[0] >= '_' && piece[0] <= '~' {
				piece = string(lineDrawing[piece[0]-'_'])
			}
			last = &rows[y][x]
			*last = cell{pen, piece[:min(len(piece), maxCellText)], min(cells, 2, width-x)}
			x += last.width
		case cells == 0 && last != nil && x < width && piece >= "\u0300" && len(last.text) < maxCellText:
			last.text += piece
		}
	}
	return rows
}
