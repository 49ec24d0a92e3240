package attach

import (
	"iter"
	"slices"
	"strings"
	"testing"
)

func TestWhatInputMeans(t *testing.T) {
	for name, c := range map[string]struct {
		reads []string
		want  []keyKind
	}{
		"the key amid text":       {[]string{"pw\r\x1dls"}, []keyKind{typing, toggleHold, typing}},
		"its other spellings":     {[]string{"\x1b[24~\x1b[93;5u\x1b[27;5;93~"}, []keyKind{toggleHold, toggleHold, toggleHold}},
		"after a lone Escape":     {[]string{"\x1b", "\x1d"}, []keyKind{other, toggleHold}},
		"inside a paste":          {[]string{"\x1b[200~a\x1d\x02d\x1b[201~\x1d"}, []keyKind{typing, toggleHold}},
		"split paste brackets":    {[]string{"\x1b[20", "0~\x1d\x1b[2", "01~", "\x1d"}, []keyKind{typing, typing, toggleHold}},
		"detach":                  {[]string{"\x02d", "\x02", "d", "d"}, []keyKind{detach, other, detach, typing}},
		"tmux's other keys":       {[]string{"\x02", "w", "\x02["}, []keyKind{other, other, other}},
		"a terminal's own report": {[]string{"\x1b]11;rgb:dddd/0000/0000\x1b\\"}, []keyKind{other}},
		"keys behind a report":    {[]string{"\x1b[?1;2cpw\r", "\x1bP>|tmux\x1b\\\x02d"}, []keyKind{typing, detach}},
		"scrolling":               {[]string{"\x1b[<64;10;2M\x1b[<65;1;1M\x1b[5~"}, []keyKind{wheelUp, wheelDown, pageUp}},
	} {
		var k keyboard
		var got []keyKind
		var whole strings.Builder
		for _, input := range c.reads {
			for kind, piece := range k.read([]byte(input)) {
				got = append(got, kind)
				whole.Write(piece)
			}
		}
		if !slices.Equal(got, c.want) || whole.String() != strings.Join(c.reads, "") {
			t.Errorf("%s: %v in %q, want %v", name, got, whole.String(), c.want)
		}
	}
}

func TestInputCutAnywhere(t *testing.T) {
	for whole, want := range map[string]keyKind{
		"é": typing, "日": typing, "🙂": typing,
		"\x1b[24~": toggleHold, "\x1b[27;5;93~": toggleHold, "\x1b[<64;10;2M": wheelUp, "\x1b[1;5A": other,
		"\x1b[>84;0;0c": other, "\x1bP>|tmux 3.3a\x1b\\": other, "\x1b]11;rgb:dddd/0000/0000\a": other,
	} {
		first := 1
		if whole[0] == '\x1b' {
			first = 2 // one byte is Escape,
			if whole[1] != '[' {
				first = 3 // and two are Alt and a key
			}
		}
		for cut := first; cut < len(whole); cut++ {
			var k keyboard
			equalPieces(t, k.read([]byte(whole[:cut])))
			equalPieces(t, k.read([]byte(whole[cut:])), piece{want, whole})
		}
	}
}

func TestAPasteEndsWholeHoweverLate(t *testing.T) {
	for cut := 1; cut < len(pasteEnd); cut++ {
		var k keyboard
		equalPieces(t, k.read([]byte(pasteStart+"a"+pasteEnd[:cut])), piece{typing, pasteStart + "a"})
		if k.undecided() {
			t.Errorf("%q would be sent by itself", pasteEnd[:cut])
		}
		equalPieces(t, k.read([]byte(pasteEnd[cut:]+"\x1d")), piece{typing, pasteEnd}, piece{toggleHold, "\x1d"})
	}
}

func TestKeysThatLookUnfinishedArrive(t *testing.T) {
	var k keyboard
	equalPieces(t, k.read([]byte("a\x1b")), piece{typing, "a"}, piece{other, "\x1b"})
	equalPieces(t, k.read([]byte("\x1b[")))
	if !k.undecided() {
		t.Error("Alt-[ would wait for ever")
	}
	equalPieces(t, k.flush(), piece{other, "\x1b["})
	equalPieces(t, k.read([]byte("\xc3")))
	equalPieces(t, k.read([]byte("\x1d")), piece{typing, "\xc3"}, piece{toggleHold, "\x1d"})
}

type piece struct {
	kind keyKind
	text string
}

func equalPieces(t *testing.T, pieces iter.Seq2[keyKind, []byte], want ...piece) {
	t.Helper()
	var got []piece
	for kind, text := range pieces {
		got = append(got, piece{kind, string(text)})
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %#v, want %#v", got, want)
	}
}
