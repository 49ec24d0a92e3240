package cli

import (
	"encoding/json"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/term"
)

func isTerminal(stream any) bool {
	f, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// visible spells out the characters with which an agent's text could control a
// person's terminal or hide from them. Tabs and newlines stay.
func visible(text string) string {
	var b strings.Builder
	for _, r := range text {
		if r == '\t' || r == '\n' || !unicode.IsControl(r) && !unicode.Is(unicode.Bidi_Control, r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return b.String()
}

// oneLine is visible for a cell of a table.
func oneLine(text string) string {
	return strings.ReplaceAll(strings.ReplaceAll(visible(text), "\n", `\n`), "\t", `\t`)
}

// jsonLines returns an encoder that writes a value on each line.
func jsonLines(w io.Writer) *json.Encoder {
	enc := json.NewEncoder(w)
	enc.SetEscapeHTML(false)
	return enc
}
