package rs_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
)

func (a agent) setBuffer(name, content string) {
	a.t.Helper()
	a.says("set-buffer", args{"name": name, "content": content}, "Buffer "+name+" set")
}

func pasteBuffers(r *rig) {
	r.setBuffer("a", "-n héllo;")
	r.says("append-buffer", args{"name": "a", "content": "\n"}, "Buffer a appended")
	r.says("append-buffer", args{"name": "b", "content": "new"}, "Buffer b appended")
	e2e.Equal(r.t, "buffer a", r.tmux.Try("show-buffer", "-b", "a").Stdout, "-n héllo;\n")
	type buffer struct {
		Name                        string
		Size, SizeBytes, OrderIndex int
		Created                     int64
	}
	all := get[struct{ Buffers []buffer }](r.agent, "list-buffers", nil).Buffers
	for i := range all {
		e2e.Equal(r.t, "it is recent", time.Since(time.Unix(all[i].Created, 0)).Abs() < time.Hour, true)
		all[i].Created = 0
	}
	e2e.Equal(r.t, "the buffers", all, []buffer{{"b", 3, 3, 0, 0}, {"a", 11, 11, 1, 0}})

	r.says("show-buffer", nil, "new")
	r.says("show-buffer", args{"name": "a"}, "-n héllo;\n")
	r.says("show-buffer", args{"name": "a", "offsetBytes": 3, "maxBytes": 4}, "hél")
	r.says("show-buffer", args{"name": "a", "offsetBytes": 3, "maxBytes": 2}, "h\uFFFD")
	r.says("show-buffer", args{"name": "a", "offsetBytes": 99}, "")
	r.says("show-buffer", args{"name": "a", "maxBytes": 0}, "")
	r.setBuffer("big", strings.Repeat("x", 70000))
	r.says("show-buffer", args{"name": "big"}, strings.Repeat("x", 65536))
	r.Fails("set-buffer", args{"name": "a", "content": ""}, "Error setting buffer: ", "empty")

	r.says("rename-buffer", args{"from": "a", "to": "a"}, "Buffer a renamed to a")
	r.says("rename-buffer", args{"from": "a", "to": "b"}, "Buffer a renamed to b")
	r.says("save-buffer", args{"name": "b", "path": "out.txt"}, "Buffer b saved to out.txt")
	e2e.Equal(r.t, "the file", r.env.Read(filepath.Join(r.env.Dir, "tmux-mcp-buffers/out.txt")), "-n héllo;\n")
	r.says("load-buffer", args{"name": "c", "path": "out.txt"}, "Buffer c loaded from out.txt")
	e2e.Equal(r.t, "buffer c", r.tmux.Try("show-buffer", "-b", "c").Stdout, "-n héllo;\n")
	r.says("delete-buffer", args{"name": "b"}, "Buffer b deleted")
	r.Fails("delete-buffer", args{"name": "b"}, "Error deleting buffer: tmux error: ")
	e2e.Equal(r.t, "what is left", r.tmux.Run("list-buffers", "-F", "#{buffer_name}"), "c\nbig")
}

func (a agent) refusesPath(path, reason string) {
	a.t.Helper()
	for _, tool := range []string{"save-buffer", "load-buffer"} {
		a.Fails(tool, a.with(args{"name": "b", "path": path}), fmt.Sprintf("policy denied: buffer path '%s' ", path), reason)
	}
}

func link(t *testing.T, target, name string) {
	t.Helper()
	if err := os.Symlink(target, name); err != nil {
		t.Fatal(err)
	}
}

func TestBufferPaths(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.setBuffer("b", "text")
	canary := r.env.Write(filepath.Join(r.env.Dir, "canary"), "untouched")

	r.call("save-buffer", args{"name": "b", "path": "first"})
	link(t, canary, filepath.Join(r.env.Dir, "tmux-mcp-buffers/link"))
	r.refusesPath(canary, "must be relative")
	r.refusesPath("../canary", "..")
	r.refusesPath("link", "is not under allowed buffer paths")
	r.refusesPath("sub/file", "")

	allowed := filepath.Dir(r.env.Write("allowed/old", "old"))
	r.env.Write("allowed-not/file", "")
	link(t, canary, filepath.Join(allowed, "link"))
	listed := r.configured(fmt.Sprintf("[security]\nallowed_buffer_paths = [%q]\n", allowed))
	listed.call("save-buffer", args{"name": "b", "path": allowed + "/old"})
	listed.call("save-buffer", args{"name": "b", "path": "allowed/new"})
	e2e.Equal(t, "the files", r.env.Read("allowed/old")+r.env.Read("allowed/new"), "texttext")
	for _, path := range []string{canary, "allowed-not/file", "allowed/link"} {
		listed.refusesPath(path, "is not under allowed buffer paths")
	}
	listed.refusesPath("allowed/../allowed/old", "..")
	r.configured("[security]\nallowed_buffer_paths = []\n").refusesPath("first", "is not under allowed buffer paths")
	e2e.Equal(t, "the canary", r.env.Read(canary), "untouched")

	open := r.configured("[security]\nenabled = false\n")
	open.call("load-buffer", args{"name": "b", "path": "../canary"})
	open.call("save-buffer", args{"name": "b", "path": r.env.Home + "/copy"})
	e2e.Equal(t, "the copy", r.env.Read(r.env.Home+"/copy"), "untouched")
}
