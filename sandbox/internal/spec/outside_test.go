package spec

import (
	"maps"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
)

func TestWithoutPaths(t *testing.T) {
	got := Env{
		"LD_LIBRARY_PATH": "/opt/lib:/my app/lib:/usr/lib", "PYTHONPATH": "/work", "BASH_ENV": "/work/env.sh", "GNUPGHOME": "/my app/keys",
		"NODE_OPTIONS": `--no-warnings --require="/work/hook.js"`, "JAVA_TOOL_OPTIONS": "-javaagent:/work/a.jar", "RUBYOPT": "-I/work/lib",
		"EDITOR": "/workshop/vi", "FORGE": "https://host/work", "EMPTY": "",
	}.WithoutPaths(func(path string) bool { return paths.WithinAny(path, []string{"/work", "/my app"}) })
	want := Env{"LD_LIBRARY_PATH": "/opt/lib:/usr/lib", "EDITOR": "/workshop/vi", "FORGE": "https://host/work", "EMPTY": ""}
	if !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
