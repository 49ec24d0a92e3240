package core

import (
	"fmt"
	"strings"
	"testing"
)

// FuzzCursor holds that whatever a client sends is refused or stays within the text.
func FuzzCursor(f *testing.F) {
	for _, seed := range []string{
		"", "0", " 12\r\n", "-1", "+3", "9223372036854775807", "s0.0.0.0", "s4.9.0.0", "s5.1.zz.0", "s1.1.1.1 x", "p", "p1labcdefghij.5",
		"s9223372036854775807.9223372036854775807.0.0", "s9223372036854775807.0.ffffffff.0",
	} {
		f.Add(seed, "one\ntwo\n\nthree")
	}
	f.Fuzz(func(t *testing.T, given, text string) {
		var cursor, again Cursor
		if cursor.UnmarshalText([]byte(given)) != nil {
			return
		}
		written, err := cursor.MarshalText()
		if err != nil || again.UnmarshalText(written) != nil || again != cursor {
			t.Fatalf("%q was written as %q (%v), which reads as %+v, not %+v", given, written, err, again, cursor)
		}
		size := int64(len(text))
		inOutput, _ := cursor.offsetIn(size)
		inPane, _ := scrollback{text: text}.offsetOf(cursor)
		if min(inOutput, inPane) < 0 || max(inOutput, inPane) > size {
			t.Errorf("%q gives the offsets %d and %d in %d bytes", given, inOutput, inPane, size)
		}
	})
}

// FuzzScrollbackCursor holds that a place is found again after lines leave the top and join the bottom.
func FuzzScrollbackCursor(f *testing.F) {
	f.Add(uint16(900), uint8(0), uint8(0))
	f.Add(uint16(1500), uint8(40), uint8(200))
	f.Add(uint16(300), uint8(100), uint8(3))
	f.Add(uint16(3), uint8(10), uint8(0)) // the new top starts as the old one did
	lines := func(from, to int) scrollback {
		var text strings.Builder
		for n := from; n < to; n++ {
			fmt.Fprintf(&text, "line %d é\n", n)
		}
		return scrollback{text.String(), true}
	}
	f.Fuzz(func(t *testing.T, at uint16, dropped, added uint8) {
		const count = 300
		before, after := lines(0, count), lines(int(dropped), count+int(added))
		offset := int64(at) % (before.size() + 1)
		want := offset - lines(0, int(dropped)).size()
		got, err := after.offsetOf(before.cursorAt(offset))
		if mayBeLost := dropped > 0 && want < anchorBytes; err == nil && got != want || err != nil && !mayBeLost {
			t.Errorf("offset %d is found at %d (%v), want %d", offset, got, err, want)
		}
	})
}
