package network

import (
	"strings"
	"testing"
)

func FuzzQueriedName(f *testing.F) {
	const query = "id\x01\x00\x00\x01\x00\x00\x00\x00\x00\x00\x01a\x04test\x00\x00\x01\x00\x01"
	if got := QueriedName([]byte(query)); got != "a.test." {
		f.Errorf("got %q", got)
	}
	f.Add([]byte(query))
	f.Add([]byte(query[:15]))
	f.Fuzz(func(t *testing.T, datagram []byte) {
		name := QueriedName(datagram)
		if isName := strings.HasSuffix(name, ".") && len(name) <= 255; name != "" && !isName {
			t.Errorf("got %q", name)
		}
	})
}
