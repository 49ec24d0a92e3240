package attach

import (
	"bytes"
	"iter"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
)

// holdKeyName is how hints name the key that takes a pane or hands it back.
const holdKeyName = "Ctrl-]"

const (
	tmuxPrefix = "\x02"
	pasteStart = "\x1b[200~"
	pasteEnd   = "\x1b[201~"
)

// A keyKind is what a piece of input means to the relay.
type keyKind int

const (
	// other input is for tmux: the mouse, its own keys, the terminal's reports.
	other keyKind = iota
	// typing is input that would reach the program in a pane.
	typing
	// toggleHold takes a pane or hands it back.
	toggleHold
	// The rest count only when read-only; otherwise they too are for tmux.
	detach
	nextSession
	wheelUp
	wheelDown
	pageUp
	pageDown
)

// browses reports whether the key changes only what the person is shown.
func (i keyKind) browses() bool { return i >= nextSession }

// bindings are the prefixes of the sequences that the relay handles.
var bindings = []struct {
	sequence string
	keyKind  keyKind
}{
	{"\x1d", toggleHold},
	{"\x1b[27;5;93~", toggleHold}, // the same with extended keys
	{"\x1b[93;5u", toggleHold},
	{"\x1b[24~", toggleHold}, // F12, for keyboards on which ] takes AltGr
	{"\x1b[<64;", wheelUp},
	{"\x1b[<65;", wheelDown},
	{"\x1b[5~", pageUp},
	{"\x1b[6~", pageDown},
}

// keyboard reads one terminal's input. A slow link or a long paste can cut a key
// in two, and tmux waits only milliseconds for the rest, so the first part is
// held back. A lone Escape is a key too, and must arrive at once.
type keyboard struct {
	pasting bool
	held    []byte
	// recent is the last few bytes, as a paste's brackets may be split.
	recent []byte
}

// openSequence matches the start of a key, or of a terminal's report, at the end of input.
var openSequence = regexp.MustCompile(`\x1b(\[[ -?]*|(P>|\]\d)[ -~]*\x1b?)?$`)

// unfinished returns the start of an incomplete character or sequence at the end of input.
func unfinished(input []byte) int {
	const longest = 128
	from := max(0, len(input)-longest)
	if at := openSequence.FindIndex(input[from:]); at != nil {
		return from + at[0]
	}
	for i := max(0, len(input)-utf8.UTFMax); i < len(input); i++ {
		if !utf8.FullRune(input[i:]) {
			return i
		}
	}
	return len(input)
}

// read splits the bytes of one read by kind, and holds back an incomplete key.
func (k *keyboard) read(input []byte) iter.Seq2[keyKind, []byte] {
	return func(yield func(keyKind, []byte) bool) {
		input := slices.Concat(k.held, input)
		end := unfinished(input)
		k.held = input[end:]
		for kind, piece := range k.pieces(input[:end]) {
			if !yield(kind, piece) {
				return
			}
		}
		if k.undecided() && len(k.held) == 1 {
			k.flush()(yield)
		}
	}
}

// undecided reports whether the held bytes could also be a whole key, such as Alt-[.
func (k *keyboard) undecided() bool { return !k.pasting && bytes.HasPrefix(k.held, []byte("\x1b")) }

// flush returns the held bytes without waiting for more.
func (k *keyboard) flush() iter.Seq2[keyKind, []byte] {
	input := k.held
	k.held = nil
	return k.pieces(input)
}

func (k *keyboard) pieces(input []byte) iter.Seq2[keyKind, []byte] {
	return func(yield func(keyKind, []byte) bool) {
		for len(input) > 0 {
			kind, n := k.next(input)
			if !yield(kind, input[:n]) {
				return
			}
			input = input[n:]
		}
	}
}

func (k *keyboard) next(input []byte) (keyKind, int) {
	if kind, n := k.bound(input); n > 0 {
		k.recent = k.recent[:0]
		return kind, n
	}
	afterPrefix := !k.pasting && bytes.HasSuffix(k.recent, []byte(tmuxPrefix))
	pasted, n := k.pasting, 0
	for more := true; more; {
		k.note(input[n])
		pasted, n = pasted || k.pasting, n+1
		_, known := k.bound(input[n:])
		more = n < len(input) && known == 0
	}
	// A terminal's reports hold all sorts of letters, and can arrive in one read with keys.
	switch text := ansi.Strip(string(input[:n])); {
	case pasted:
		return typing, n
	case text == tmuxPrefix+"d", afterPrefix && text == "d":
		return detach, n
	case afterPrefix, strings.HasPrefix(text, tmuxPrefix), text == "":
		return other, n
	case text == "\t":
		return nextSession, n
	}
	return typing, n
}

func (k *keyboard) bound(input []byte) (keyKind, int) {
	if k.pasting {
		return other, 0
	}
	for _, b := range bindings {
		if !bytes.HasPrefix(input, []byte(b.sequence)) {
			continue
		}
		n := len(b.sequence)
		if b.keyKind == wheelUp || b.keyKind == wheelDown {
			n += bytes.IndexByte(input[n:], 'M') + 1 // the mouse position
		}
		return b.keyKind, n
	}
	return other, 0
}

func (k *keyboard) note(c byte) {
	if len(k.recent) == len(pasteStart) {
		k.recent = k.recent[:copy(k.recent, k.recent[1:])]
	}
	k.recent = append(k.recent, c)
	switch string(k.recent) {
	case pasteStart:
		k.pasting = true
	case pasteEnd:
		k.pasting = false
	}
}
