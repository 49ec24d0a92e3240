package docker

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"
)

func TestDocsGoIntoTheImage(t *testing.T) {
	t.Parallel()
	licence := filepath.Join(t.TempDir(), "LICENSE")
	check(os.WriteFile(licence, []byte("terms"), 0o600))
	r := recipeOn(t, saved(t, baseWithTmux(runtime.GOARCH)))
	r.Docs = []string{licence}
	archive, _ := assembled(t, r)
	if got := tree(must(Unpack(t.Context(), archive, t.TempDir(), nil)).Dir)["usr/share/doc/tmux-mcp/LICENSE"]; got != "terms" {
		t.Errorf("the licence is %q", got)
	}

	for other, want := range map[string]string{"elsewhere/LICENSE": "rename one", "absent": "absent: no such file"} {
		r.Docs = []string{licence, other}
		_, err := Assemble(t.Context(), r)
		wantError(t, err, want)
	}
}
