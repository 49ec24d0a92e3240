package guard

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/gitrepo"
)

// project returns a guard for a workspace with a repository, after a script has run there.
func project(t *testing.T, script string) (g *Guard, root string) {
	t.Helper()
	root = paths.Real(t.TempDir())
	cmd := exec.Command("sh", "-ec", `repository() { mkdir -p $1/objects $1/refs $1/hooks; touch $1/HEAD $1/config; }; repository .git; `+script)
	cmd.Dir = root
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	main, _ := gitrepo.RepoOf(root)
	return New(Config{Roots: []string{root}, Repos: []gitrepo.Repo{main}, Main: main, Own: []string{root + "/tmux-mcp.toml"}}), root
}

func TestRules(t *testing.T) {
	g, root := project(t, `repository .git/modules/hooks; repository deep/in/bare; repository nested/.git
		printf '[include]\npath = ../shared.inc\n' >.git/config; printf '[core]\nhooksPath = tools/git\n' >shared.inc
		printf '[core]\nhooksPath = .\n' >nested/.git/config; mkdir editor; ln -s editor .vscode
		mkdir -p src/objects src/refs .git/refs/remotes/origin; touch .git/refs/remotes/origin/HEAD`)
	for kind, names := range map[Kind]string{
		Settings:  ".mcp.json .MCP.json editor/tasks.json .opencode/plugin/a/b.js a.code-workspace",
		Hook:      ".git/hooks .git/hooks/pre-commit .git/modules/hooks/hooks/a deep/in/bare/hooks/update tools/git/a nested/pre-commit",
		GitConfig: ".git/config .GIT/Config .git/modules/hooks/config deep/in/bare/config shared.inc new/.git/config a/config.worktree",
		GitFile:   ".git a/b/.git",
		CommonDir: ".git/commondir",
		Link:      ".vscode",
		Fixed:     "tmux-mcp.toml",
		None: "README node_modules/a/.vscode/settings.json .git/hooks/a.sample .git/config.lock .git/modules/hooks .git/refs/remotes/origin/config " +
			"src/hooks/use.js src/config nested/README tools/other editor/extensions.json ../.mcp.json",
	} {
		for name := range strings.FieldsSeq(names) {
			if got := g.Rule(paths.Real(root+"/"+name[:strings.LastIndex(name, "/")+1]) + "/" + name[strings.LastIndex(name, "/")+1:]).Kind; got != kind {
				t.Errorf("%s is of kind %d, want %d", name, got, kind)
			}
		}
	}
}

func TestHarmlessConfiguration(t *testing.T) {
	g, root := project(t, `repository .git/modules/lib`)
	const old = "[core]\n\tpager = less\n"
	for added, want := range map[string]bool{
		"[user]\r\nName = A\r\n":                           true,
		"[remote \"o\"]\nurl = git@example.com:a\n":        true,
		"[remote \"o\"]\nurl = ssh://[::1]/a\n":            true,
		"[branch \"a.b\"]\nremote = o\nmerge = refs/a\n":   true,
		"[submodule \"a\"]\nupdate = rebase\n":             true,
		"[submodule \"a\"]\nupdate = !x\n":                 false,
		"[remote \"o\"]\nurl = ext::x\n":                   false,
		"[remote \"o\"]\nurl = helper://x\n":               false,
		"[branch \"a\"]\nremote = --upload-pack=x\n":       false,
		"[remote \"o\"]\nuploadpack = x\n":                 false,
		"[user] name = a\n[CORE] FsMonitor = x\n":          false,
		"[user]\nname = a # \\\n[core]fsmonitor = x\n":     false,
		"[core \"fsmonitor\x00\"]\nbare = x\n":             false,
		"[include]\npath = a\n":                            false,
		"[core]\nworktree = ..\n":                          false,
		"[core]\npager = less\n":                           false,
		"[some]\nsetting-of-a-later-git = x\n":             false,
		"[user]\nname = \"unfinished\n[core]\nbare = no\n": false,
	} {
		if _, got := g.IsHarmless(root+"/.git/config", []byte(old), []byte(old+added)); got != want {
			t.Errorf("adding %q is harmless: %t", added, got)
		}
	}
	if _, harmless := g.IsHarmless(root+"/.git/config", []byte(old), nil); harmless {
		t.Error("dropping one of the user's settings is harmless")
	}
	for workTree, want := range map[string]bool{"../../../lib": true, "../../hooks": false, "../../../..": false, os.TempDir(): false} {
		if _, got := g.IsHarmless(root+"/.git/modules/lib/config", nil, []byte("[core]\nworktree = "+workTree)); got != want {
			t.Errorf("a submodule's work tree %s is harmless: %t", workTree, got)
		}
	}
}

func TestWhereAGitFileMayPoint(t *testing.T) {
	g, root := project(t, `mkdir a store; ln -s store link`)
	for target, want := range map[string]bool{
		"../.git/modules/a": true, root + "/store/a": true,
		"../store/a": false, "../.git/a": false, root + "/link/a": false, root + "/../a": false, "../.git/modules/../../store": false,
	} {
		if _, got := g.IsHarmless(root+"/a/.git", nil, []byte("gitdir: "+target+"\n")); got != want {
			t.Errorf("pointing at %s is harmless: %t", target, got)
		}
	}
	g.AddTarget(root + "/store/a")
	for path, want := range map[string]bool{"store": false, "store/a": false, "store/b": true, ".git/modules/a": false} {
		if got := g.PermitsLink(root+"/"+path, "/elsewhere"); got != want {
			t.Errorf("a link at %s is permitted: %t", path, got)
		}
	}
}

// A relative core.hooksPath leads into whichever directory is the work tree.
func TestHooksOfAnotherWorkTree(t *testing.T) {
	g, root := project(t, `repository .git/modules/lib; repository away; repository plain; repository broken/.git; rm broken/.git/HEAD
		for dir in .git .git/modules/lib away broken/.git; do printf '[core]\nhooksPath = checks\n' >$dir/config; done
		mkdir -p filled/checks a/filled/checks empty waiting lib
		echo "gitdir: $PWD/.git/worktrees/later" >waiting/.git; echo 'gitdir: ../.git/modules/lib' >lib/.git`)
	for _, c := range []struct {
		dir, target string
		want        bool
	}{
		{"empty", root + "/.git/worktrees/a", true},
		{"filled", root + "/plain", true},
		{"filled", root + "/.git", false},
		{"filled", root + "/away", false},
		{"a/filled", "../.git/worktrees/a", false},
		{"a/filled", "../.git/modules/lib", false},
	} {
		if _, got := g.IsHarmless(root+"/"+c.dir+"/.git", nil, []byte("gitdir: "+c.target)); got != c.want {
			t.Errorf("pointing %s at %s is harmless: %t", c.dir, c.target, got)
		}
	}
	for _, dir := range []string{"waiting", "broken"} {
		if g.Rule(root+"/"+dir+"/checks/pre-commit").Kind != Hook {
			t.Errorf("the hooks of %s are not guarded", dir)
		}
	}
	const old = "[core]\nhooksPath = checks\n"
	for dir, want := range map[string]bool{"lib": true, "empty": false} {
		if _, got := g.IsHarmless(root+"/.git/modules/lib/config", []byte(old), []byte(old+"worktree = ../../../"+dir)); got != want {
			t.Errorf("the submodule's work tree %s is harmless: %t", dir, got)
		}
	}
	g.AddTarget(root + "/later")
	for from, want := range map[string]bool{"plain": true, "away": false} {
		if got := g.PermitsMove(root+"/"+from, root+"/later"); got != want {
			t.Errorf("moving %s to where a .git points is permitted: %t", from, got)
		}
	}
	g.HooksPaths = []string{"checks"}
	for dir, want := range map[string]bool{"empty": true, "filled": false} {
		if got := g.PermitsDirectory(root + "/" + dir + "/.git"); got != want {
			t.Errorf("with a global core.hooksPath, a .git in %s is permitted: %t", dir, got)
		}
	}
}
