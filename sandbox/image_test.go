//go:build linux

package sandbox

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/elfdeps"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/plan"
)

// busyboxImage returns a root with busybox, and none of tmux's libraries.
func busyboxImage(t *testing.T) string {
	t.Helper()
	root := filepath.Join(tempDir(t), "sha256:odd,name")
	busybox := testenv.Need(t, "busybox")
	copyProgram(t, busybox, root+"/usr/bin/busybox")
	deps, err := elfdeps.Of(t.Context(), busybox)
	must(t, err)
	if !deps.Static() {
		copyProgram(t, deps.Loader, root+deps.Loader)
	}
	for _, library := range deps.Libraries {
		copyProgram(t, library.Path, root+library.Path)
	}
	for _, applet := range []string{"sh", "cat", "id", "ls", "mkdir", "rm", "env"} {
		must(t, os.Symlink("busybox", root+"/usr/bin/"+applet))
	}
	must(t, os.Symlink("/usr/bin", root+"/bin"))
	writeFile(t, root+"/etc/os-release", "stand-in")
	return root
}

func TestImageAsRoot(t *testing.T) {
	t.Parallel()
	spec := newSpec(t, Namespaces)
	spec.Programs = append(spec.Programs, testenv.Need(t, "bash"))
	spec.Image = Image{Root: busyboxImage(t), Reference: "stand-in", Env: []string{"PATH=/usr/bin", "FROM_IMAGE=yes"}}
	box := open(t, spec)
	equal(t, "root, ENV and user", sh(t, box, `echo $(cat /etc/os-release) $FROM_IMAGE $(id -un)`), "stand-in yes "+plan.UserName())
	equal(t, "the image's own sh", box.Program("sh"), "/usr/bin/sh")

	sh(t, box, `echo changed >/etc/os-release; mkdir /new /usr/new; rm /usr/bin/env; echo kept >file`)
	equal(t, "the workspace's file", readFile(spec.Workspace+"/file"), "kept\n")
	spec.Name = "second"
	equal(t, "another sandbox of the image", sh(t, open(t, spec), `env cat /etc/os-release; ls -d /new /usr/new || true`), "stand-in")

	tmuxIn(t, box, "new", "-d", box.Program("bash"), "--norc", ";", "send-keys", `echo é$((6*7))`, "Enter")
	testenv.Eventually(t, "our bash to answer in our tmux", func() bool { return strings.Contains(tmuxIn(t, box, "capture-pane", "-p"), "é42") })
	equal(t, "the pane's command", tmuxIn(t, box, "display", "-p", "#{pane_current_command}"), "bash")
}

func TestImageWithoutAShell(t *testing.T) {
	t.Parallel()
	spec := newSpec(t, Namespaces)
	open(t, spec)
	spec.Name, spec.Image = "next", Image{Root: tempDir(t), Reference: "empty"}
	_, err := Open(t.Context(), spec)
	failsWith(t, err, "the image empty has no /bin/sh")
}

func TestLinksInAnImageStayInside(t *testing.T) {
	t.Parallel()
	spec := newSpec(t, Namespaces)
	spec.Image = Image{Root: busyboxImage(t)}
	outside := tempDir(t)
	must(t, os.Symlink(writeFile(t, outside+"/passwd", canary+":x:7:7::/:/bin/sh\n"), spec.Image.Root+"/etc/passwd"))
	must(t, os.Symlink(outside, spec.Image.Root+"/run"))
	equal(t, "seen", strings.Contains(sh(t, open(t, spec), "cat /etc/passwd"), canary), false)
	entries, err := os.ReadDir(outside)
	must(t, err)
	equal(t, "entries outside", len(entries), 1)
}
