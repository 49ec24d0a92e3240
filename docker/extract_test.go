package docker

import (
	"archive/tar"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

// TestMain keeps the user's own Docker credentials out of the tests.
func TestMain(m *testing.M) {
	dir := must(os.MkdirTemp("", "docker-config"))
	defer os.RemoveAll(dir)
	check(os.WriteFile(filepath.Join(dir, "config.json"), []byte("{}"), 0o600))
	check(os.Setenv("DOCKER_CONFIG", dir))
	m.Run()
}

func TestLayersStack(t *testing.T) {
	t.Parallel()
	root := must(Unpack(t.Context(), saved(t, imageOf([]member{
		directory("./"), directory("run/"), symlink("var/run", "/run"), directory("usr/bin"), symlink("bin", "usr/bin"),
		regular("gone/file", "x"), regular("opaque/old", "x"), regular("opaque/sub/old", "x"),
		regular("was-file", "x"), regular("was-dir/file", "x"), regular("first", "old"), hardLink("second", "first"),
		special(tar.TypeChar, "device", ""), special(tar.TypeFifo, "fifo", ""),
	}, []member{
		regular("var/run/pid", "1"), regular("/bin/tool", "tool"), hardLink("bin/alias", "bin/tool"),
		regular(".wh.gone", ""), regular("first/.wh.absent", ""), regular("opaque/sub/new", "new"), regular("opaque/.wh..wh..opq", ""),
		directory("was-file"), regular("was-dir", "file"), regular("first", "new"),
	})), t.TempDir(), nil))
	want := map[string]string{
		"run": "/", "run/pid": "1", "var": "/", "var/run": "-> /run",
		"usr": "/", "usr/bin": "/", "usr/bin/tool": "tool", "usr/bin/alias": "tool", "bin": "-> usr/bin",
		"opaque": "/", "opaque/sub": "/", "opaque/sub/new": "new",
		"was-file": "/", "was-dir": "file", "first": "new", "second": "old",
	}
	if got := tree(root.Dir); !maps.Equal(got, want) {
		t.Errorf("files = %q\nwant %q", got, want)
	}
}

func TestModesSuitAnOrdinaryUser(t *testing.T) {
	t.Parallel()
	if os.Geteuid() == 0 {
		rerunAsNobody(t)
	}
	root := must(Unpack(t.Context(), saved(t, imageOf([]member{
		directory("closed").withMode(0o555), regular("closed/shadow", "x").withMode(0), regular("closed/old", "x").withMode(0o444),
		regular("su", "x").withMode(0o6755), directory("tmp").withMode(0o1777),
	}, []member{regular("closed/old", "y").withMode(0o444)})), t.TempDir(), nil))
	for name, want := range map[string]fs.FileMode{
		"closed": fs.ModeDir | 0o755, "closed/shadow": 0o400, "closed/old": 0o444, "su": 0o755,
		"tmp": fs.ModeDir | fs.ModeSticky | 0o777, "..": fs.ModeDir | 0o700,
	} {
		if got := must(os.Stat(filepath.Join(root.Dir, name))).Mode(); got != want {
			t.Errorf("%s has mode %v, want %v", name, got, want)
		}
	}
}

func rerunAsNobody(t *testing.T) {
	dir := testenv.ShortDir(t)
	check(os.Chmod(dir, 0o777))
	program := filepath.Join(dir, "test")
	// cp, since a file that this process had open for writing may be too busy to run.
	check(exec.Command("cp", must(os.Executable()), program).Run())
	cmd := exec.Command(program, "-test.v", "-test.run=^"+t.Name()+"$")
	cmd.Dir, cmd.Env = dir, []string{"TMPDIR=" + dir}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	if output, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(output), "--- PASS") {
		t.Errorf("as an ordinary user: %v\n%s", err, output)
	}
}

func TestLayersCannotReachOutside(t *testing.T) {
	t.Parallel()
	outside := t.TempDir()
	canary := filepath.Join(outside, "canary")
	climb := strings.Repeat("../", 20) + outside[1:]
	for kind, c := range map[string]struct {
		members []member
		refusal string
	}{
		"climbing path":            {[]member{regular(climb+"/canary", "hit")}, "leads outside"},
		"absolute path":            {[]member{regular(canary, "hit")}, ""},
		"through an absolute link": {[]member{symlink("door", outside), regular("door/canary", "hit"), regular("door/new", "hit")}, ""},
		"through a climbing link":  {[]member{symlink("door", climb), regular("door/canary", "hit")}, ""},
		"through a chain of links": {[]member{symlink("a", "."), symlink("b", "a/.."), regular("b/"+outside+"/canary", "hit")}, ""},
		"file over a link":         {[]member{symlink("door", canary), regular("door", "hit")}, ""},
		"directory over a link":    {[]member{symlink("door", canary), directory("door").withMode(0o777)}, ""},
		"climbing hard link":       {[]member{hardLink("copy", climb+"/canary")}, "leads outside"},
		"absolute hard link":       {[]member{hardLink("copy", canary)}, "no such file"},
		"hard link through a link": {[]member{symlink("door", outside), hardLink("copy", "door/canary")}, "no such file"},
		"whiteout through a link":  {[]member{symlink("door", outside), regular("door/.wh.canary", "")}, ""},
		"opaque through a link":    {[]member{symlink("door", outside), regular("door/.wh..wh..opq", "")}, ""},
		"whiteout of the parent":   {[]member{regular(".wh...", "")}, "names no file"},
		"loop of links":            {[]member{symlink("a", "b"), symlink("b", "a"), regular("a/file", "hit")}, "too many levels"},
	} {
		t.Run(kind, func(t *testing.T) {
			check(os.WriteFile(canary, []byte("intact"), 0o600))
			_, err := Unpack(t.Context(), saved(t, imageOf(c.members)), t.TempDir(), nil)
			if c.refusal != "" {
				wantError(t, err, c.refusal)
			} else if err != nil {
				t.Error(err)
			}
			if got := tree(outside); !maps.Equal(got, map[string]string{"canary": "intact"}) {
				t.Fatalf("outside = %q", got)
			}
			if info := must(os.Stat(canary)); info.Mode() != 0o600 || info.Sys().(*syscall.Stat_t).Nlink != 1 {
				t.Errorf("the canary is now %+v", info.Sys())
			}
		})
	}
}
