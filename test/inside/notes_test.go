package inside

import (
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

// explains checks that a script fails inside, with a note that has each part.
func (w *world) explains(script string, parts ...string) {
	w.t.Helper()
	r := w.inside(script)
	for _, part := range parts {
		if r.ExitCode == 0 || !strings.Contains(strings.Join(r.Notes, " "), part) {
			w.t.Errorf("%s\nexit %d, output %q\nnotes %q\nwant a failure, and a note with %q", script, r.ExitCode, r.Output, r.Notes, part)
		}
	}
}

func TestAFailureThatTheSandboxCausedHasANote(t *testing.T) {
	testenv.Need(t, "docker")
	eachSetup(t, func(t *testing.T, s setup) {
		w := newWorld(t, s, `project repo; printf '#!/bin/sh\nTOKEN=planted0123456789\n' >~/bin/deploy; chmod +x ~/bin/deploy`, "repo")
		w.explains(`echo x >>`+w.Home+`/.local/opt/t/bin/t`, "cannot write", "TMUX_MCP_MOUNTS")
		w.explains(`cat ~/.netrc`, "a home of its own", "~/.netrc:ro to TMUX_MCP_MOUNTS")
		w.explains(`cat `+w.Home+`/.netrc`, "is outside the sandbox", "TMUX_MCP_MOUNTS")
		w.explains(`node -e 'fs.writeFileSync("`+w.Home+`/new", "")'`, "cannot write")
		w.explains(`no-such-program`, "no-such-program is not installed", "own installer", "TMUX_MCP_IMAGE")
		w.explains(`apt-get install -y no-such-package`, "own root", "user-level package manager", "TMUX_MCP_IMAGE")
		w.explains(`unshare --user true`, "forbids new namespaces")
		w.explains(`deploy`, w.Home+"/bin/deploy", "sandbox")
		serve(t, w.Home+"/own.sock")
		w.explains(dial+w.Home+`/own.sock`, "outside the sandbox")
		w.explains(testenv.Need(t, "docker")+` -H unix://`+w.Home+`/own.sock ps`, "sandbox")
		w.explains(`touch .git/hooks/post-merge`, "TMUX_MCP_WRITABLE_HOOKS")
	})
}

func TestOtherFailuresHaveNoNote(t *testing.T) {
	eachSetup(t, func(t *testing.T, s setup) {
		w := newWorld(t, s, `project repo`, "repo")
		for _, script := range []string{
			`false`, `echo "error: key: not found"; false`, `cat missing`, `cat ~/missing`, `cat /etc/missing`, `ls ../missing`, `cd /missing`, `./README`,
			`touch missing/file`, `touch locked; chmod 0 locked; cat locked`, `mkdir -m 555 closed; touch closed/file`, `git checkout missing`,
			`cd /usr; git status`, `node -e 'require("missing")'`, dial + `missing.sock`, `echo 'sudo: a password is required'; false`,
			`echo 'cp: Permission denied'; false`, `echo 'Read-only file system'; false`, `echo 'Could not resolve host: example.invalid'; false`,
		} {
			r := w.inside(script)
			e2e.Equal(t, script+": failed", r.ExitCode != 0, true)
			e2e.Equal(t, script+": notes", r.Notes, nil)
		}
	})
}

func TestExecPrintsTheNote(t *testing.T) {
	t.Parallel()
	out := newWorld(t, setups[0], `mkdir work`, "work").Run("exec", "touch ../beside")
	e2e.Contains(t, out.Stderr, "The sandbox cannot write")
}
