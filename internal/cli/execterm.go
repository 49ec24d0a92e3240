package cli

import (
	"bufio"
	"io"
	"strings"
	"unicode"

	"github.com/charmbracelet/x/ansi"
)

// drawingOnly passes on what draws on a terminal, and drops what asks it a
// question or sets it to work, such as writing the clipboard. The pane has answered already.
type drawingOnly struct {
	out      *bufio.Writer
	parser   *ansi.Parser
	sequence []byte
}

func newDrawingOnly(terminal io.Writer) *drawingOnly {
	d := &drawingOnly{out: bufio.NewWriter(terminal), parser: ansi.NewParser()}
	// Errors stay with the writer until Flush.
	keep := func() { _, _ = d.out.Write(d.sequence) }
	d.parser.SetHandler(ansi.Handler{
		Print: func(r rune) {
			if !unicode.IsControl(r) { // some terminals obey C1 controls in UTF-8 too
				_, _ = d.out.WriteRune(r)
			}
		},
		Execute: func(b byte) {
			if strings.IndexByte("\a\b\t\n\r", b) >= 0 {
				_ = d.out.WriteByte(b)
			}
		},
		HandleCsi: func(cmd ansi.Cmd, _ ansi.Params) {
			finals := "@ABCDEFGHJKLMPSTXdfhlmr"
			if cmd.Prefix() != 0 {
				finals = "hl" // with a prefix, S and m ask questions
			}
			if cmd.Intermediate() == 0 && strings.IndexByte(finals, cmd.Final()) >= 0 {
				keep()
			}
		},
		HandleEsc: func(cmd ansi.Cmd) {
			if cmd.Intermediate() == '(' || cmd.Intermediate() == 0 && strings.IndexByte("78=>DEM", cmd.Final()) >= 0 {
				keep()
			}
		},
	})
	return d
}

func (d *drawingOnly) Write(p []byte) (int, error) {
	const longest = 256
	for _, b := range p {
		if b == ansi.ESC || len(d.sequence) == longest {
			d.sequence = d.sequence[:0]
		}
		// Only what has an escape before it and plain characters within is ever passed on.
		if b == ansi.ESC || len(d.sequence) > 0 && b >= ' ' && b <= '~' {
			d.sequence = append(d.sequence, b)
		} else if b > '~' {
			d.sequence = d.sequence[:0]
		}
		d.parser.Advance(b)
	}
	return len(p), d.out.Flush()
}
