package native_test

import (
	"encoding/base64"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
)

type buffer struct {
	Name string
	Size int
}

func TestBuffers(t *testing.T) {
	a := start(t, "TMUX_MCP_MAX_BUFFER=1k")
	a.OK("buffer", args{"action": "set", "name": "-n #(x)", "text": "a;b;"})
	a.OK("buffer", args{"action": "append", "name": "-n #(x)", "text": "é\n"})
	a.OK("buffer", args{"action": "rename", "name": "-n #(x)", "to": "kept"})
	a.OK("buffer", args{"action": "append", "name": "spare", "text": "x"})
	a.OK("buffer", args{"action": "delete", "name": "spare"})
	a.Fails("buffer", args{"action": "delete", "name": "spare"}, "spare")
	a.Fails("buffer", args{"action": "append", "name": "kept", "text": string(make([]rune, 1020))}, "TMUX_MCP_MAX_BUFFER")
	e2e.Equal(t, "the buffers", e2e.Call[struct{ Buffers []buffer }](a, "list", args{"kind": "buffers"}).Buffers, []buffer{{"kept", 7}})

	head := e2e.Call[page](a, "read", args{"buffer": "kept", "max_bytes": 5})
	e2e.Equal(t, "a slice that would split a character", head.Text, "a;b;")
	e2e.Equal(t, "the rest", e2e.Call[page](a, "read", args{"buffer": "kept", "cursor": head.NextCursor}).Text, "é\n")

	cmd := e2e.Call[command](a, "run", args{"command": "head -n 1 >pasted"})
	a.OK("buffer", args{"action": "paste", "name": "kept"})
	a.wait(cmd.ID, 0)
	e2e.Equal(t, "what was pasted", a.env.Read("pasted"), "a;b;é\n")
}

func TestBuffersAreBinarySafe(t *testing.T) {
	a := start(t)
	data := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	a.env.Write("in.bin", string(data))
	a.OK("buffer", args{"action": "load", "name": "b", "path": "in.bin"})
	end := strings.Repeat("x", 1<<20-1) + "énd" // a character across two steps
	a.OK("buffer", args{"action": "append", "name": "b", "text": end})
	a.Fails("buffer", args{"action": "append", "name": "b", "text": "a\x00"}, "NUL")
	a.OK("buffer", args{"action": "save", "name": "b", "path": filepath.Join(a.env.Workspace, "out.bin")})
	e2e.Equal(t, "the copy being exact", a.env.Read("out.bin") == string(data)+end, true)

	var whole []byte
	for p := (page{Truncated: true}); p.Truncated; {
		p = e2e.Call[page](a, "read", args{"buffer": "b", "format": "base64", "max_bytes": 300_000, "cursor": p.NextCursor})
		whole, _ = base64.StdEncoding.AppendDecode(whole, []byte(p.Text))
	}
	e2e.Equal(t, "the slices being exact", string(whole) == string(data)+end, true)
}

func TestBufferFilesAreConfined(t *testing.T) {
	t.Parallel()
	for _, tier := range []string{"namespaces", "landlock", "off"} {
		t.Run(tier, func(t *testing.T) {
			t.Parallel()
			env := e2e.NewEnv(t, "TMUX_MCP_SANDBOX="+tier)
			canary := env.Write(filepath.Join(env.Dir, "canary"), "tweet")
			shared := env.Write(filepath.Join(env.Dir, "shared", "file"), "shared")
			readOnly := env.Write(filepath.Join(env.Dir, "reference", "file"), "reference")
			if err := os.Symlink(canary, filepath.Join(env.Workspace, "link")); err != nil {
				t.Fatal(err)
			}
			if err := syscall.Mkfifo(filepath.Join(env.Workspace, "fifo"), 0o600); err != nil {
				t.Fatal(err)
			}
			a := startIn(t, env, e2e.Vars("TMUX_MCP_MOUNTS="+filepath.Dir(shared)+","+filepath.Dir(readOnly)+":ro"))
			a.OK("buffer", args{"action": "load", "name": "b", "path": readOnly})
			a.OK("buffer", args{"action": "save", "name": "b", "path": shared})
			a.Fails("buffer", args{"action": "save", "name": "b", "path": readOnly}, "read-only")
			for _, path := range []string{canary, "../canary", "link", "fifo"} {
				a.Fails("buffer", args{"action": "load", "name": "b", "path": path}, path)
				a.Fails("buffer", args{"action": "save", "name": "b", "path": path}, path)
			}
			e2e.Equal(t, "the files", []string{env.Read(canary), env.Read(shared)}, []string{"tweet", "reference"})
		})
	}
}

func TestAllowedBufferPathsNarrowTheWorkspace(t *testing.T) {
	t.Parallel()
	env := e2e.NewEnv(t)
	a := startIn(t, env, e2e.Vars("TMUX_MCP_ALLOWED_BUFFER_PATHS="+filepath.Dir(env.Write("out/old", "old"))))
	a.OK("buffer", args{"action": "load", "name": "b", "path": "out/old"})
	a.Fails("buffer", args{"action": "save", "name": "b", "path": "new"}, "allowed buffer paths")
}

func TestBufferFilesAreSeenAsAnOverlayHasThem(t *testing.T) {
	a := start(t, "TMUX_MCP_WORKSPACE_MODE=overlay")
	a.run("echo inside >made", 0)
	a.OK("buffer", args{"action": "load", "name": "b", "path": "made"})
	a.OK("buffer", args{"action": "save", "name": "b", "path": "saved"})
	e2e.Equal(t, "the saved file, inside", a.run("cat saved", 0).Output, "inside\n")
	if left, err := os.ReadDir(a.env.Workspace); err != nil || len(left) > 0 {
		t.Errorf("the real workspace holds %v, %v", left, err)
	}
}
