package tracking

import (
	"strings"
	"testing"
)

const testKey = "1lAAAAAAAAAA"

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
