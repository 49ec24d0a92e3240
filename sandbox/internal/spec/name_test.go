package spec

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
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
