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

// turnKeyName is how hints name the key that takes a pane or hands it back.
const turnKeyName = "Ctrl-]"

const (
	tmuxPrefix = "\x02"
	pasteStart = "\x1b[200~"
	pasteEnd   = "\x1b[201~"
)

// An intent is what a piece of input means to the relay.
type intent int

const (
	// other input is for tmux: the mouse, its own keys, the terminal's reports.
	other intent = iota
	// typing is input that would reach the program in a pane.
	typing
	turn
	// The rest count only when read-only; otherwise they too are for tmux.
	detach
	nextSession
	wheelUp
	wheelDown
	pageUp
	pageDown
)

// browses reports whether the intent changes only what the person is shown.
func (i intent) browses() bool { return i >= nextSession }

// bindings are the sequences that the relay knows, by how they start.
var bindings = []struct {
	sequence string
	intent   intent
}{
	{"\x1d", turn},
	{"\x1b[27;5;93~", turn}, // the same with extended keys
	{"\x1b[93;5u", turn},
	{"\x1b[24~", turn}, // F12, for keyboards on which ] takes AltGr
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

// unfinished returns where the character or sequence starts that input ends amid.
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

// read cuts what one read returned into pieces, less what it holds back for the next.
func (k *keyboard) read(input []byte) iter.Seq2[intent, []byte] {
	return func(yield func(intent, []byte) bool) {
		input := slices.Concat(k.held, input)
		end := unfinished(input)
		k.held = input[end:]
		for meaning, piece := range k.pieces(input[:end]) {
			if !yield(meaning, piece) {
				return
			}
		}
		if k.undecided() && len(k.held) == 1 {
			k.flush()(yield)
		}
	}
}

// undecided reports whether what is held back may be all there is, as Alt-[ is.
func (k *keyboard) undecided() bool { return !k.pasting && bytes.HasPrefix(k.held, []byte("\x1b")) }

// flush gives up waiting for the rest.
func (k *keyboard) flush() iter.Seq2[intent, []byte] {
	input := k.held
	k.held = nil
	return k.pieces(input)
}

func (k *keyboard) pieces(input []byte) iter.Seq2[intent, []byte] {
	return func(yield func(intent, []byte) bool) {
		for len(input) > 0 {
			meaning, n := k.next(input)
			if !yield(meaning, input[:n]) {
				return
			}
			input = input[n:]
		}
	}
}

func (k *keyboard) next(input []byte) (intent, int) {
	if meaning, n := k.bound(input); n > 0 {
		k.recent = k.recent[:0]
		return meaning, n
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

func (k *keyboard) bound(input []byte) (intent, int) {
	if k.pasting {
		return other, 0
	}
	for _, b := range bindings {
		if !bytes.HasPrefix(input, []byte(b.sequence)) {
			continue
		}
		n := len(b.sequence)
		if b.intent == wheelUp || b.intent == wheelDown {
			n += bytes.IndexByte(input[n:], 'M') + 1 // the pointer's place
		}
		return b.intent, n
	}
	return other, 0
}

func (k *keyboard) note(c byte) {
	if len(k.recent) == len(pasteStart) {
		k.recent = k.recent[:copy(k.recent, k.recent[1:])]
	}
	switch k.recent = append(k.recent, c); string(k.recent) {
	case pasteStart:
		k.pasting = true
	case pasteEnd:
		k.pasting = false
	}
}
