package person_test

import (
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/term/screenshot"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

var picture = flag.String("picture", "", "write the picture of TestPicture to this file, relative to the module's root")

// TestPicture plays the session that the README shows:
//
//	go test ./test/person -run TestPicture -picture docs/session.png
func TestPicture(t *testing.T) {
	t.Parallel()
	for _, program := range []string{"git", "python3", "ssh-keygen"} {
		testenv.Need(t, program)
	}
	env := e2e.NewEnv(t, "PATH=/usr/local/bin:/usr/bin:/bin") // a version manager's python3 needs the real home
	env.Workspace = filepath.Join(env.Workspace, "shop")
	env.Write("price.py", "def total(prices, discount):\n    return sum(prices) - discount\n")
	env.Write("test_price.py", `import unittest
from price import total

class Total(unittest.TestCase):
    def test_never_negative(self):
        self.assertEqual(total([5], 8), 0)
`)
	p := &place{Server: env.Start(), t: t}
	const width, height = 104, 27
	p.OK("create", e2e.Args{"kind": "session", "name": "workspace", "width": width, "height": height - 3})
	p.run("git init -q && git add .; clear")
	term := openTerminal(t, width, height, env.Command(e2e.Flags("attach")))
	term.sees(" TURN ")

	p.run("python3 -m unittest 2>&1 | grep -E 'Error|FAIL'")
	p.run(`sed -i 's/return \(.*\)/return max(0, \1)/' price.py && git diff`)
	e2e.Contains(t, p.run("python3 -m unittest"), "OK")
	p.prompt("ssh-keygen -t ed25519 -f deploy_key")
	p.OK("handoff", e2e.Args{"message": "The tests pass. Please choose a passphrase for the deploy key.", "timeout": 0})
	term.sees("Enter passphrase", "Please choose", "exit 0 │ running ssh-keygen", "YOUR TURN")

	s := term.capture(tmuxsvc.CaptureOptions{Escapes: true, Spaces: true})
	png, err := screenshot.PNG(screenshot.Screen{
		Text: s.Text, Width: width, Height: height, CaretX: s.CaretX, CaretY: s.CaretY, CaretVisible: s.CaretVisible,
	})
	term.must(err)
	if *picture != "" {
		term.must(os.WriteFile(filepath.Join(e2e.ModuleRoot(t), *picture), png, 0o644))
	}
}
