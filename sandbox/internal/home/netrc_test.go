package home

import (
	"slices"
	"testing"
)

const sampleNetrc = "# a comment\r\nmachine a.test login me password #1\r\n" +
	"macdef init\nmachine macro.test login no password no\n\n" +
	"machine b.test:8443\n\taccount x login \"two words\" password \"a \\\" b\" # machine c.test\n" +
	"default login anyone password anything\n"

func TestParseNetrc(t *testing.T) {
	want := []netrcEntry{{"a.test", "me", "#1"}, {"b.test:8443", "two words", `a " b`}}
	if got := parseNetrc(sampleNetrc); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
