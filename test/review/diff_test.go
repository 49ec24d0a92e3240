//go:build linux

package review_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/cmdlog"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

type shown struct {
	Text      string
	Truncated bool
}

func (a agent) changes(call args) shown {
	a.t.Helper()
	call["kind"] = "changes"
	return e2e.Call[shown](a, "show", call)
}

func TestTheDiffIsTheSameInEachMode(t *testing.T) {
	t.Parallel()
	const (
		ofEdit = "diff --git a/src/main b/src/main\n--- a/src/main\n+++ b/src/main\n@@ -1,2 +1,2 @@\n one\n-two\n+2\n"
		whole  = "# 1 created, 1 modified, 1 deleted; changes in node_modules/\n# D gone\n# A package.json\n# M src/main\n#   node_modules/: 2 created, not shown\n" +
			"diff --git a/gone b/gone\ndeleted file mode 100644\n--- a/gone\n+++ /dev/null\n@@ -1,1 +0,0 @@\n-old\n" +
			"diff --git a/package.json b/package.json\nnew file mode 100644\n--- /dev/null\n+++ b/package.json\n@@ -0,0 +1,1 @@\n+{}\n" + ofEdit
		stat = "D gone          +0 -1\nA package.json  +1 -0\nM src/main      +1 -1\n  node_modules/: 2 created, not shown\n" +
			"1 created, 1 modified, 1 deleted; changes in node_modules/; +2 -2\n"
	)
	type setup struct {
		mode, tier   string
		unprivileged bool
	}
	quick := []setup{{"rw", "landlock", true}, {"overlay", "namespaces", false}}
	for _, s := range testenv.QuickOrFull(quick, append(quick, setup{"rw", "namespaces", false}, setup{"rw", "landlock", false}, setup{"overlay", "namespaces", true})) {
		t.Run(s.mode+" in "+s.tier, func(t *testing.T) {
			t.Parallel()
			env := e2e.NewEnv(t, "TMUX_MCP_WORKSPACE_MODE="+s.mode, "TMUX_MCP_SANDBOX="+s.tier)
			env.Write("src/main", "one\ntwo\n")
			env.Write("gone", "old\n")
			if s.unprivileged {
				env.Unprivileged()
			}
			a := start(t, env)
			idle := a.run("umask 022", 0)
			e2e.Equal(t, "at first", a.cli("diff")+a.changes(args{}).Text, "")
			edit := a.run("sed -i s/two/2/ src/main; echo edited", 0)
			a.run("rm gone; echo {} >package.json; mkdir -p node_modules/a; echo x | tee node_modules/a/{b,c}", 0)

			e2e.Equal(t, "diff", a.cli("diff"), whole)
			e2e.Equal(t, "show", a.changes(args{}), shown{Text: whole})
			e2e.Equal(t, "--stat", a.cli("diff", "--stat"), stat)
			const narrowed = "# 1 modified\n# M src/main\n" + ofEdit
			e2e.Equal(t, "paths", a.cli("diff", "--", "./src/", env.Workspace+"/missing"), narrowed)
			e2e.Equal(t, "--command", a.cli("diff", "--command", edit.ID), narrowed)
			e2e.Equal(t, "show with paths", a.changes(args{"paths": []string{"src"}}).Text, narrowed)
			e2e.Equal(t, "show with an id", e2e.Call[shown](a, "show", args{"command_id": edit.ID}).Text, narrowed)
			e2e.Equal(t, "a command that changed nothing", a.cli("diff", "--command", idle.ID)+a.changes(args{"command_id": idle.ID}).Text, "")
			e2e.Contains(t, a.cli("diff", "--all"), "+++ b/node_modules/a/c\n")
			e2e.Contains(t, a.cli("log", edit.ID), "$ sed -i s/two/2/ src/main; echo edited\nedited\n\n"+narrowed)
			testenv.Eventually(t, "two changes in the log", func() bool { return len(a.logged(cmdlog.Change)) == 2 })
			e2e.Equal(t, "the log", a.texts(cmdlog.Change), []string{"M src/main", "D gone, A package.json; changes in node_modules/"})

			a.Fails("show", args{"kind": "changes", "command_id": "cmd_typo"}, "cmd_typo")
			a.Fails("show", args{"kind": "changes", "paths": []string{"../home"}}, "outside the workspace")
			e2e.Contains(t, env.Run("diff", "--command", "cmd_typo").Stderr, "no changes are recorded")
			e2e.Contains(t, env.Run("diff", "typo").Stderr, `no sandbox is named "typo"`)

			a.cli("restart")
			e2e.Equal(t, "after a restart", a.cli("diff"), whole)
		})
	}
}

func TestTheDiffHasOnlyWhatTheSandboxWrote(t *testing.T) {
	t.Parallel()
	env := e2e.NewEnv(t)
	env.Write("notes", "first\n")
	a := start(t, env)
	early := a.run("echo early >>notes; echo x >later-edited", 0)
	testenv.Eventually(t, "a copy of what the command wrote", func() bool {
		copies, _ := filepath.Glob(filepath.Join(env.State, "journals", "*", "*.written"))
		return len(copies) == 1 && env.Read(copies[0]) != ""
	})
	env.Write("notes", env.Read("notes")+"mine\n")
	env.Write("only-mine", "mine\n")
	env.Write("later-edited", "mine\n")
	a.run("echo late >>notes", 0)

	diff := a.cli("diff")
	e2e.Contains(t, diff, " first\n+early\n", "+x\n", " early\n mine\n+late\n")
	lacks(t, diff, "+mine", "only-mine", "not kept")

	a.cli("undo")
	lacks(t, a.cli("diff"), "+late")
	diff = a.cli("diff")
	undone := a.logged(cmdlog.Undo)
	if len(undone) != 1 {
		t.Fatalf("the log has the undos %+v", undone)
	}
	e2e.Contains(t, a.cli("log", undone[0].CommandID), "-late\n")

	a.cli("stop")
	e2e.Equal(t, "after a stop", a.cli("diff"), diff)
	a.cli("exec", "sh", "-c", "echo anew >anew")
	out := env.Run("diff")
	if !strings.HasPrefix(out.Stdout, "# 1 created\n# A anew\n") || !strings.Contains(out.Stderr, "are not included") {
		t.Errorf("in a new sandbox: %+v", out)
	}
	e2e.Contains(t, a.cli("diff", "--command", early.ID), "later-edited")
}
