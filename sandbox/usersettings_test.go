//go:build linux

package sandbox

import (
	"fmt"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/gitrepo"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/state"
	"github.com/tmux-mcp/tmux-mcp/spawn"
)

func TestWithWritableHooksAnOverlaysRemotesAreNotTheUsers(t *testing.T) {
	t.Parallel()
	spec, mount := newSpec(t, Namespaces), tempDir(t)
	spec.Mode, spec.WritableHooks, spec.Mounts = Overlay, true, []Mount{{Path: mount}}
	repos := map[string]string{"the workspace": spec.Workspace, "a mount": mount}
	for _, repo := range repos {
		sh(t, spawn.Local{}, `git init -q "$1"; git -C "$1" remote add origin https://host.invalid/users`, repo)
	}
	box := open(t, spec)
	for _, repo := range repos {
		sh(t, box, `git -C "$1" remote add mine https://host.invalid/sandboxes`, repo)
	}
	_, held, err := box.Apply(t.Context(), Choice{})
	must(t, err)
	equal(t, "changes held back", len(held), 0)
	must(t, box.Stop(t.Context(), false))

	for name, repo := range repos {
		sh(t, spawn.Local{}, `git -C "$1" remote get-url mine; git -C "$1" remote add later https://host.invalid/later`, repo)
		locals, err := gitrepo.UserSettings{History: state.History(spec.StateDir), Roots: []string{repo}}.In(repo)
		must(t, err)
		equal(t, "the user's settings in "+name, fmt.Sprint(locals[0].Settings),
			"[{remote.origin.url https://host.invalid/users} {remote.later.url https://host.invalid/later}]")
	}
}
