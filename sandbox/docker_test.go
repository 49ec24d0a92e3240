//go:build linux

package sandbox

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/appliance"
	"github.com/tmux-mcp/tmux-mcp/internal/sys/elfdeps"
	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/dockertest"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/plan"
)

// TestInDocker repeats the confinement suite in the project's image.
func TestInDocker(t *testing.T) {
	t.Parallel()
	image, dir := dockertest.Image(t), tempDir(t)
	copyProgram(t, testBinary(t), dir+"/suite/sandbox.test")
	writeFile(t, dir+"/suite/sandbox.md", readFile(securityPage()))
	flags := []string{
		"--network", "none", "--entrypoint", "/suite/sandbox.test", "--volume", dir + "/suite:/suite:ro",
		"--volume", "/tmp", // an overlay cannot have its upper layer on another
		// The suite plays the agent, whose tmux is the real one.
		"--env", "PATH=" + filepath.Dir(appliance.TmuxPath) + ":" + plan.DefaultPath,
		"--env", "CI=true", "--env", pageVariable + "=/suite/sandbox.md", "--env", "TMUX_MCP_TEST_BINARY=" + appliance.Binary,
	}
	deps, err := elfdeps.Of(t.Context(), testBinary(t))
	must(t, err)
	for _, library := range deps.Libraries {
		flags = append(flags, "--volume", paths.Real(library.Path)+":"+library.Path+":ro")
	}

	plain := []string{"TestConfinement/off", "TestConfinement/landlock", "TestConfinement/container", "TestTheBrokerIsInvisible/landlock"}
	loosened := []string{"TestConfinement/namespaces", "TestGuardedFilesWithoutABroker", "TestIsolatedNetwork", "TestStartAmidRenames"}
	asUser := []string{"--user", "1000", "--cap-drop", "ALL"}
	type variant struct {
		tests []string
		flags []string
	}
	variants := map[string]variant{"plain, as root": {[]string{"TestConfinement/landlock"}, nil}}
	if testenv.Full {
		variants["plain, as root"] = variant{plain, nil}
		variants["our profile, as a user"] = variant{loosened, append(dockertest.Namespaces(t), asUser...)}
		// The suite installs nothing, so any file will do for apk and its database.
		variants["plain, with the installer"] = variant{plain, []string{
			"--env", installerVariable + "=1", "--volume", dir + "/suite/sandbox.md:/sbin/apk:ro", "--volume", dir + "/suite/sandbox.md:/lib/apk/db/installed:ro",
		}}
		variants["plain, as a user"] = variant{plain, asUser}
		variants["our profile, as root"] = variant{loosened, dockertest.Namespaces(t)}
	}
	for name, c := range variants {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cmd, _ := dockertest.RunCommand(t, slices.Concat(flags, c.flags, []string{image, "-test.v", "-test.run", strings.Join(c.tests, "|")})...)
			out := dockertest.Finish(t, cmd)
			didNotPass := func(test string) bool { return !strings.Contains(out.Stdout, "--- PASS: "+test) }
			if out.Code != 0 || slices.ContainsFunc(c.tests, didNotPass) {
				t.Errorf("exit code %d\n%s%s", out.Code, out.Stdout, out.Stderr)
			}
		})
	}
}
