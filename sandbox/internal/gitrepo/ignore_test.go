package gitrepo

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

// scratchRepo returns a new work tree, and a function that runs a script in it.
func scratchRepo(t *testing.T, options string) (dir string, run func(script string) string) {
	t.Helper()
	testenv.Need(t, "git")
	dir = t.TempDir()
	run = func(script string) string {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), "sh", "-ec", script)
		cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "GIT_CONFIG_NOSYSTEM=1"}
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", script, err, out)
		}
		return string(out)
	}
	run("git init -q " + options)
	return dir, run
}

func TestIgnoredDirectoriesAreGits(t *testing.T) {
	dir, run := scratchRepo(t, "")
	const dirs = "build src src/build src/top top a a/x a/x/z a/z gen gen/in x.tmp keep.tmp sub sub/local local sub/x.tmp c1 cx private #note"
	run(`mkdir -p '` + strings.ReplaceAll(dirs, " ", "' '") + `'; echo private >.git/info/exclude; printf 'local\n!x.tmp\n' >sub/.gitignore
		printf '\357\273\277build/\r\n/top  \n#note\na/**/z\ngen/**\n*.tmp\n!keep.tmp\nc[!0-9]\n' >.gitignore`)
	byGit := "\n" + run(`git check-ignore '`+strings.ReplaceAll(dirs, " ", "' '")+`'`)
	ignores := NewIgnores(t.TempDir(), dir)
	for name := range strings.FieldsSeq(dirs) {
		if got, want := ignores.Directory(name), strings.Contains(byGit, "\n"+name+"\n"); got != want {
			t.Errorf("%s: ignored is %t, and git says %t", name, got, want)
		}
	}
}

func FuzzIgnores(f *testing.F) {
	f.Add("**/a/**/**\n![\n\\", "a/b")
	f.Fuzz(func(_ *testing.T, text, dir string) {
		(&Ignores{rules: map[string][]ignoreRule{"": parseIgnores(text)}}).Directory(dir)
	})
}

func TestARefreshedIndexIsTheSame(t *testing.T) {
	for _, kind := range [][2]string{{"", "2"}, {"", "4"}, {"--object-format=sha256", "2"}} {
		dir, run := scratchRepo(t, kind[0])
		index := func(script string) []byte {
			run(script)
			data, _ := os.ReadFile(filepath.Join(dir, ".git", "index"))
			return data
		}
		last := index(`mkdir d; echo 1 >d/a; echo 2 >d/b; git add d; git update-index --index-version ` + kind[1])
		for _, c := range []struct {
			script string
			same   bool
		}{
			{`touch -d 2001-01-01 d/a; git status`, true},
			{`git write-tree`, true},
			{`git -c core.untrackedCache=true status`, true},
			{`echo 3 >d/a; git add d`, false},
			{`chmod +x d/a; git add d`, false},
			{`git mv d/b d/c`, false},
			{`git update-index --skip-worktree d/c`, false},
			{`git update-index --assume-unchanged d/a`, false},
		} {
			next := index(c.script)
			before, _ := IndexDigest(last)
			after, ok := IndexDigest(next)
			if !ok || string(next) == string(last) || (before == after) != c.same {
				t.Errorf("%v, %s: the same is %t, or git did not write it", kind, c.script, !c.same)
			}
			last = next
		}
	}
}

func FuzzIndexDigest(f *testing.F) {
	f.Add([]byte("DIRC\x00\x00\x00\x02\x00\x00\x00\x01" + strings.Repeat("\x00", 61) + "\x01a\x00TREE\x00\x00\x00\x00" + strings.Repeat("\x00", 20)))
	f.Fuzz(func(_ *testing.T, data []byte) { IndexDigest(data) })
}
