//go:build linux

package docker

import (
	"slices"
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/dockertest"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

// The engine has a network namespace of its own, which is "the host" here.
func TestNetworkInAContainer(t *testing.T) {
	t.Parallel()
	image, network := onCompiler(t), dockertest.UniqueName()
	dockertest.Docker(t, "network", "create", network)
	t.Cleanup(func() { _ = dockertest.Command(t, "network", "rm", network).Run() }) // the engine is removed anyway
	gateway := dockertest.Docker(t, "network", "inspect", "--format={{(index .IPAM.Config 0).Gateway}}", network)
	const page, pageServer = "a-page", "mkdir -p /tmp/www; echo a-page >/tmp/www/index.html; httpd -f -h /tmp/www -p "
	shell := func(flags ...string) []string { return append(flags, "--entrypoint", "sh", image, "-c") }
	fetch := func(network, address string) string {
		cmd, _ := dockertest.RunCommand(t, append(shell("--network", network), "until wget -qO- "+address+"; do sleep 0.1; done")...)
		return dockertest.Output(t, cmd)
	}
	for address, flags := range map[string][]string{"db:8000": {"--network", network, "--network-alias", "db"}, gateway + ":8000": {"--network", "host"}} {
		cmd, _ := dockertest.RunCommand(t, append(shell(append(flags, "--detach")...), pageServer+"8000")...)
		dockertest.Output(t, cmd)
		e2e.Equal(t, address+" with no sandbox", fetch(network, address), page)
	}

	inEachTier(t, func(t *testing.T, tier string, flags []string) {
		box := start(t, image, dockertest.Workspace(t), slices.Concat(flags, []string{"--network", network, "--publish", "127.0.0.1::3000"})...)
		wantTier(t, box, tier)
		run(box, "wget -qO- db:8000").want(t, 0, page)
		run(box, "wget -qO- "+gateway+":8000").want(t, 1, "Permission denied")

		run(box, pageServer+"3000 &").want(t, 0)
		testenv.Eventually(t, "a note with the flag", func() bool {
			return strings.Contains(box.OK("list", e2e.Args{"kind": "ports"}).Text, "-p 127.0.0.1:3000:3000")
		})
		run(box, "wget -qO- localhost:3000").want(t, 0, page)
		e2e.Equal(t, "from the host", fetch("host", dockertest.Docker(t, "port", box.Name, "3000")), page)

		listed := start(t, image, dockertest.Workspace(t), slices.Concat(flags, []string{"--network", network, "--env", "TMUX_MCP_NETWORK=db,172.16.0.0/12:8000"})...)
		run(listed, "wget -qO- db:8000").want(t, 0, page)
		run(listed, "wget -qO- other.test").want(t, 1, "bad address")
	})
}
