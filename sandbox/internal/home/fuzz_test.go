package home

import (
	"bytes"
	"testing"
)

// The sandbox writes its own settings, and the server parses them to merge in the user's.
func FuzzMergeFile(f *testing.F) {
	formats := []struct {
		name formatName
		user string
	}{
		{gitFormat, "[user]\nmarker = 1"},
		{npmFormat, "marker=1"},
		{pipFormat, "[global]\nmarker=1"},
		{goFormat, "marker=1"},
		{yarnFormat, "marker 1"},
		{tomlFormat, "marker = 1"},
		{yamlFormat, "marker: 1"},
	}
	for i, seed := range []string{
		"[a \"b\"]\nc = d", "a=\"b;\" ; c\n[s]\nd", "[s]\na:\n  b\n  c", "A=b c", "\"@s:r\" \"h\"", "[a.b]\nc = [1, {d = 2}]\ne = 1979-05-27",
		"a: &x {b: [1], 2: c}\nd: *x\n? [e]\n: f",
	} {
		f.Add(uint8(i), []byte(seed))
	}
	f.Fuzz(func(t *testing.T, choice uint8, agent []byte) {
		format := formats[int(choice)%len(formats)]
		merged, err := mergeFile(file{}, agent, file{Text: []byte(format.user), Format: format.name})
		if err == nil && !bytes.Contains(merged, []byte("marker")) {
			t.Fatalf("the user's setting is lost in %q", merged)
		}
	})
}
