package changes

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

func patched(diff string) (paths []string) {
	for line := range strings.Lines(diff) {
		if rest, ok := strings.CutPrefix(line, "diff --git a/"); ok {
			paths = append(paths, strings.Fields(rest)[0])
		}
	}
	return paths
}

func TestIgnoredDirectoriesAreALineEach(t *testing.T) {
	f := setUp(t, "mkdir .git src out; echo out/ >.gitignore; echo x >out/old")
	f.inside(`mkdir -p node_modules/a node_modules/b; (cd node_modules/a; seq 1100 | xargs touch); echo y | tee node_modules/b/f .git/HEAD out/new src/main src.txt
		rm out/old; echo src/ >>.gitignore`)
	const summary = "# 2 created, 1 modified; changes in .git/, node_modules/, out/\n# M .gitignore\n# A src/main\n# A src.txt\n" +
		"#   .git/: 1 created, not shown\n#   node_modules/: 1000 files or more, not shown\n#   out/: 1 created, 1 deleted, not shown\ndiff --git"
	if diff := f.diff(); !strings.HasPrefix(diff, summary) {
		t.Errorf("diff:\n%s", diff)
	}
	for _, c := range []struct {
		Selection
		want []string
	}{
		{Selection{}, []string{".gitignore", "src/main", "src.txt"}},
		{Selection{Paths: []string{"."}}, []string{".gitignore", "src/main", "src.txt"}},
		{Selection{Paths: []string{"src", "missing"}}, []string{"src/main"}},
		{Selection{Paths: []string{"out", "node_modules/b/f"}}, []string{"node_modules/b/f", "out/new", "out/old"}},
	} {
		if diff := f.diffOf(c.Selection); !slices.Equal(patched(diff), c.want) {
			t.Errorf("%+v:\n%s", c.Selection, diff)
		}
	}
	if diff := f.diffOf(Selection{All: true}); len(patched(diff)) != 1107 {
		t.Errorf("all of it has %d patches", len(patched(diff)))
	}
}

func TestARefreshedIndexIsNoChange(t *testing.T) {
	testenv.Need(t, "git")
	const (
		git     = "export HOME=/nonexistent GIT_CONFIG_NOSYSTEM=1; "
		refresh = git + "cp .git/index ../was; touch -d @$(od -An -N3 -tu4 /dev/urandom | tr -d ' ') a; git status >/dev/null; if cmp -s .git/index ../was; then exit 1; fi; "
		staged  = git + "git diff --cached --name-only"
	)
	for name, c := range map[string]struct{ inside, outside, want string }{
		"both refresh":                 {refresh, refresh, ""},
		"it stages, and you refresh":   {git + "echo 2 >b; git add b", refresh, "b\n"},
		"it refreshes, and you stage":  {refresh, git + "echo 2 >c; git add c", "c\n"},
		"both stage, which is a clash": {git + "echo 2 >b; git add b", git + "echo 2 >c; git add c", "conflict"},
	} {
		t.Run(name, func(t *testing.T) {
			f := setUp(t, git+"git init -q; echo 1 | tee a b c; git add .; git -c user.name=n -c user.email=e commit -qm first")
			f.inside(c.inside)
			f.outside(c.outside)
			_, err := f.Apply(Choice{})
			if conflict, ok := errors.AsType[*ConflictError](err); ok && c.want == "conflict" && slices.Equal(conflict.Paths, []string{".git/index"}) {
				return
			}
			if got := f.outside(staged); err != nil || got != c.want {
				t.Fatalf("%q is staged, want %q; error: %v", got, c.want, err)
			}
			// The applied index is the one that later refreshes are compared with.
			if c.want == "b\n" {
				f.inside(git + "echo 3 >d; git add d")
				f.outside(refresh)
				f.apply()
				if got := f.outside(staged); got != "b\nd\n" {
					t.Errorf("after a second apply %q is staged", got)
				}
			}
		})
	}
}
