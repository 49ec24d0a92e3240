package tracking

import (
	"reflect"
	"strings"
	"testing"
)

const testKey spoolKey = "1lAAAAAAAAAA"

func spell(bodies ...string) string {
	return markerPrefix(testKey) + strings.Join(bodies, "\aout\r\n"+markerPrefix(testKey)) + "\a"
}

// FuzzMarkers checks that markers are found alike wherever reads end, and that
// no sequence of them, which a sandbox can forge, upsets the state.
func FuzzMarkers(f *testing.F) {
	f.Add(spell("prompt;bash.1.0;1;;;/", "ready;bash.1.0;1;;;", "accept;bash.1.0;1;c;;/", "start;bash.1.0;1;c;;", "prompt;bash.1.0;2;c;3;/a;b"), uint8(7))
	f.Add(spell("idle;sh.2.x;1;;0;/", "start;sh.2.x;2;c;;", "idle;fish-far.2.y;1;;;", "woke;sh.2.x;2;;;", "exit;sh.2.x;3;c;1;", "died;launch.1.0;1;;9;"), uint8(0))
	f.Add(spell("closed;;0;;;", "\x1b"+strings.Repeat("x", maxMarker), "hello;;1;;;\\"), uint8(200))
	f.Fuzz(func(t *testing.T, stream string, step uint8) {
		prefix := []byte(markerPrefix(testKey))
		var whole, pieces []marker
		scanMarkers([]byte(stream), prefix, 0, func(m marker) { whole = append(whole, m) })
		for at, end := 0, 0; end < len(stream); {
			end = min(len(stream), end+int(step)+1)
			at += scanMarkers([]byte(stream[at:end]), prefix, int64(at), func(m marker) { pieces = append(pieces, m) })
		}
		if !reflect.DeepEqual(whole, pieces) {
			t.Fatalf("whole: %+v\nin pieces: %+v", whole, pieces)
		}
		state := newPaneState()
		for _, m := range whole {
			state.apply(m)
		}
		for id, sp := range state.spans {
			if end := sp.outputEnd(int64(len(stream))); end > int64(len(stream)) {
				t.Fatalf("%s ends at %d", id, end)
			}
		}
	})
}

func FuzzPosition(f *testing.F) {
	for _, seed := range []string{string(testKey) + ".12", string(testKey) + ".-1", "1l/../../../.0", "", "."} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var at, again Position
		if at.UnmarshalText([]byte(text)) != nil {
			return
		}
		spelled, _ := at.MarshalText()
		if err := again.UnmarshalText(spelled); err != nil || again != at || at.offset < 0 || strings.ContainsAny(string(at.key), "/.") {
			t.Fatalf("%q gave %+v, then %+v, %v", text, at, again, err)
		}
	})
}

// FuzzCutRaw checks that reading by cursor always moves on.
func FuzzCutRaw(f *testing.F) {
	f.Add([]byte("a\x1b[31mé\r\nb"), 3)
	f.Add([]byte("\x1b]0;title\a😀"), 1)
	f.Fuzz(func(t *testing.T, raw []byte, limit int) {
		if cut := cutRaw(raw, limit); cut > len(raw) || cut <= 0 && len(raw) > 0 {
			t.Fatalf("cut at %d of %d", cut, len(raw))
		}
	})
}
