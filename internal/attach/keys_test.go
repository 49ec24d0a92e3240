package attach

import (
	"slices"
	"strings"
	"testing"
)

func TestWhatInputMeans(t *testing.T) {
	for name, c := range map[string]struct {
		reads []string
		want  []intent
	}{
		"the key amid text":       {[]string{"pw\r\x1dls"}, []intent{typing, turn, typing}},
		"its other spellings":     {[]string{"\x1b[24~\x1b[93;5u\x1b[27;5;93~"}, []intent{turn, turn, turn}},
		"after a lone Escape":     {[]string{"\x1b", "\x1d"}, []intent{other, turn}},
		"inside a paste":          {[]string{"\x1b[200~a\x1d\x02d\x1b[201~\x1d"}, []intent{typing, turn}},
		"split paste brackets":    {[]string{"\x1b[20", "0~\x1d\x1b[2", "01~", "\x1d"}, []intent{other, typing, typing, turn}},
		"detach":                  {[]string{"\x02d", "\x02", "d", "d"}, []intent{detach, other, detach, typing}},
		"tmux's other keys":       {[]string{"\x02", "w", "\x02["}, []intent{other, other, other}},
		"a terminal's own report": {[]string{"\x1b]11;rgb:dddd/0000/0000\x1b\\"}, []intent{other}},
		"keys behind a report":    {[]string{"\x1b[?1;2cpw\r", "\x1bP>|tmux\x1b\\\x02d"}, []intent{typing, detach}},
		"scrolling":               {[]string{"\x1b[<64;10;2M\x1b[<65;1;1M\x1b[5~"}, []intent{wheelUp, wheelDown, pageUp}},
	} {
		var k keyboard
		var got []intent
		var whole strings.Builder
		for _, input := range c.reads {
			for meaning, piece := range k.read([]byte(input)) {
				got = append(got, meaning)
				whole.Write(piece)
			}
		}
		if !slices.Equal(got, c.want) || whole.String() != strings.Join(c.reads, "") {
			t.Errorf("%s: %v in %q, want %v", name, got, whole.String(), c.want)
		}
	}
}
