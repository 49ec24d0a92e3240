package asking_test

import (
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
)

// withRemote gives the workspace a remote behind a stand-in for ssh in ~/tools, which runs git's server here.
func (w *world) withRemote() *world {
	w.t.Helper()
	w.outside(`mkdir ~/tools; printf '#!/bin/sh\nfor last; do :; done; cd; eval "git ${last#git-}"\n' >~/tools/ssh; chmod +x ~/tools/ssh
		git config --global core.sshCommand ~/tools/ssh; git config --global user.name Me; git config --global user.email me@example.invalid
		git init -q --bare ~/app.git; git init -q -b main; git commit -q --allow-empty -m first; git remote add origin git@example.invalid:app.git`)
	return w
}

func TestAPushIsAllowedInTheClient(t *testing.T) {
	t.Parallel()
	u := newUser()
	w := newWorld(t).withRemote().start(e2e.Elicits(u.answer))
	u.replies <- picks("allow")
	w.ask(e2e.Args{"request_id": w.stopped("git push origin main")}, "allowed")
	e2e.Contains(t, (<-u.questions).Message, "push to git@example.invalid:app.git?", "main")
	w.works("git push origin main && git commit --allow-empty -m second && git push origin main")

	// A rewrite is asked each time, and never for always.
	const rewrite = "git push --force origin main~:main"
	id := w.stopped(rewrite)
	w.personFails("each time", "allow", "--always", id)
	u.replies <- picks("allow")
	w.ask(e2e.Args{"request_id": id}, "allowed")
	e2e.Contains(t, (<-u.questions).Message, "this one attempt")
	w.works(rewrite + " && git push origin main")
	e2e.Equal(t, "the next rewrite has the same request", w.stopped(rewrite) == id, false)

	w.person("deny", "git@example.invalid:app.git")
	w.stopped("git push origin main:other")
}

func TestGitRunsNothingFromADirectoryThatWasAddedLive(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "TMUX_MCP_SANDBOX=namespaces").withRemote().start()
	w.works("git fetch")
	e2e.Equal(t, "it takes a restart", strings.Contains(w.person("allow", w.Home+"/tools"), "restart"), false)
	w.works("echo 'touch " + w.Home + "/canary' >>" + w.Home + "/tools/ssh")
	e2e.Contains(t, w.fails("git fetch").Output, "/tools/ssh")
	e2e.Absent(t, w.Home+"/canary")
}
