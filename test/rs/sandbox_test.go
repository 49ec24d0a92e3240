//go:build linux

package rs_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
)

var sandboxed = e2e.Vars("TMUX_MCP_SANDBOX=auto")

func TestNoSocketLeadsOutOfTheSandbox(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	unlisted, listed := r.env.StartTmux("unlisted"), r.env.StartTmux("listed")
	canary := r.env.Write(r.env.Home+"/canary", "secret")
	link(t, unlisted.Socket, r.env.Workspace+"/link.sock")
	a := r.configured("[security]\nenabled = false\n", sandboxed, e2e.Vars("TMUX_MCP_ALLOWED_SOCKETS="+listed.Socket))

	for _, socket := range []string{"", unlisted.Socket, "link.sock"} {
		inside := a.on(socket)
		inside.Fails("list-sessions", inside.with(nil), "no tmux server is running")
		id, dir := inside.firstTask()
		e2e.Equal(t, "the directory", dir, r.env.Workspace)
		if s := inside.await(inside.execute(id, "cat "+canary).CommandID); s.Status != "failed" || strings.Contains(s.Output, "secret") {
			t.Errorf("reading the canary through socket %q: %+v", socket, s)
		}
	}
	e2e.Equal(t, "what the default socket's path names", a.on(r.tmux.Socket).sessions()[0].Name, "workspace")
	e2e.Equal(t, "what a listed socket names", a.on(listed.Socket).sessions()[0].Name, "main")
	for _, outside := range []*e2e.Tmux{r.tmux, unlisted} {
		e2e.Equal(t, "the sessions outside", outside.Run("list-sessions", "-F", "#S"), "main")
	}
}

func TestSocketForPathGivesEachProjectASandbox(t *testing.T) {
	t.Parallel()
	env := e2e.NewEnv(t, dialect)
	a := start(t, env, sandboxed)
	projects := map[string]agent{}
	for _, name := range []string{"api", "web"} {
		project := a.on(a.call("socket-for-path", args{"path": filepath.Join(env.Workspace, name)}).Text)
		result := project.await(project.execute(project.newSession(name), "true").CommandID)
		e2e.Equal(t, "the result's socket", result.Socket, project.socket)
		e2e.Equal(t, "the resource", parse[snapshot](t, a.Resource(result.ResourceURI)), result)
		a.Fails("get-command-result", args{"commandId": result.CommandID}, "does not match recorded socket")
		e2e.Absent(t, project.socket)
		projects[name] = project
	}
	later := start(t, env, sandboxed)
	for name, project := range projects {
		e2e.Equal(t, "the project's sessions", later.on(project.socket).sessions(), []session{{"$0", name, false, 1}})
	}
	e2e.Equal(t, "the projects' sandboxes", strings.Count(env.Run("ls").Stdout, "socket-"), 2)
}

func TestFilesAreConfinedToTheSandbox(t *testing.T) {
	t.Parallel()
	env := e2e.NewEnv(t, dialect)
	canary := env.Write(env.Dir+"/canary", "untouched")
	mounted := env.Write(env.Dir+"/docs/guide", "read me")
	link(t, canary, env.Workspace+"/link")
	// Neither of these settings, which open every path while sandboxing is off, may do so here.
	for _, toml := range []string{"enabled = false", `allowed_buffer_paths = ["/"]`} {
		config := env.Write(env.Dir+"/config.toml", "[security]\n"+toml)
		a := start(t, env, sandboxed, e2e.Vars("TMUX_MCP_MOUNTS="+filepath.Dir(mounted)+":ro"), e2e.Flags("--config", config))
		id := a.newSession(toml[:5])
		a.call("load-buffer", args{"name": "b", "path": mounted})
		a.call("save-buffer", args{"name": "b", "path": toml[:5]})
		e2e.Equal(t, "the file as a command sees it", a.run(id, "cat "+toml[:5]), "read me")
		a.Fails("save-buffer", args{"name": "b", "path": mounted}, "read-only")
		for _, path := range []string{canary, "../canary", "link"} {
			a.refusesPath(path, "is not under allowed buffer paths")
		}
	}
	e2e.Equal(t, "the canary", env.Read(canary), "untouched")
}
