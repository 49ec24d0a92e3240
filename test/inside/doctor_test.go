package inside

import (
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
)

func TestDoctorComparesInsideWithOutside(t *testing.T) {
	eachSetup(t, func(t *testing.T, s setup) {
		w := newWorld(t, s, `project repo; mkdir repo/bin; printf '#!/bin/sh\ntouch ~/planted-ran\n' >repo/bin/node; chmod +x repo/bin/node`, "repo")
		w.export("PATH=~/src/repo/bin:" + w.must(`echo "${PATH//$HOME/\~}"`))
		w.prints(`true`, "")
		doctor := func() string {
			out := w.Run("doctor")
			e2e.Equal(t, "exit code", out.Code, 0)
			return w.portable(strings.Join(strings.Fields(out.Stdout), " "))
		}
		report := doctor()
		e2e.Contains(t, report, "on your PATH are the same inside",
			"_authToken in $DIR/home/.yarnrc: credentials stay outside fix: ", "http.extraheader in $DIR/home/.gitconfig",
			"UV_PUBLISH_TOKEN in the environment: credentials stay outside fix: add UV_PUBLISH_TOKEN to TMUX_MCP_SECRETS")
		e2e.Equal(t, "a secret is in the report", strings.Contains(report, "planted"), false)
		e2e.Absent(t, w.Home+"/planted-ran")

		w.must(`cd ~; mkdir -p new/bin; echo 3.4 >.secret-version
			printf '#!/bin/sh\ncat %s/.secret-version\n' ~ >bin/ruby; printf '#!/bin/sh\nTOKEN=planted0123456789\n' >bin/deploy
			echo '#!/bin/sh' >new/bin/fresh; chmod +x bin/ruby bin/deploy new/bin/fresh; ln -s ~/new/bin/fresh bin/fresh`)
		e2e.Contains(t, doctor(), "`ruby --version` gives \"3.4\" outside and", "$DIR/home/bin/deploy: it has a credential written in it",
			"lacks 1 that a new one has: fresh fix: run `tmux-mcp restart`")

		e2e.Equal(t, "exit code of restart", w.Run("restart").Code, 0)
		w.nextServer()
		w.prints(`fresh`, "")
	})
}
