package sandbox

import (
	"fmt"
	"testing"

	"pgregory.net/rapid"

	"github.com/tmux-mcp/tmux-mcp/internal/testenv"
)

func TestDefaultNameIsAlwaysAName(t *testing.T) {
	t.Parallel()
	testenv.Property(t, func(t *rapid.T) {
		dir := "/none/" + rapid.String().Draw(t, "dir")
		name := DefaultName(dir)
		if err := CheckName(name); err != nil {
			t.Fatal(err)
		}
		if name != DefaultName(dir+"/") || name == DefaultName("/other"+dir+"/x") {
			t.Fatalf("%s does not stand for %q alone", name, dir)
		}
	})
}

func FuzzParseStat(f *testing.F) {
	for _, name := range []string{"sh", "tmux: server", "a) Z 1 1 1 0 (", "", "\n"} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		parseStat([]byte(name))
		got, ok := parseStat(fmt.Appendf(nil, "12 (%s) S 3 4 5 34816 -1 4194560", name))
		if want := (processEntry{pid: 12, parent: 3, session: 5, name: name, state: 'S', terminal: true}); !ok || got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	})
}
