package changes

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

// describe prints everything about a tree that Apply must reproduce.
const describe = `find . -mindepth 1 \( -type f -o -type d -o -type l \) -printf '%p %y %m %l\n' | sort; find . -type f -exec cksum {} + | sort`

type fixture struct {
	Overlay
	t   *testing.T
	dir string
}

// setUp makes a workspace with a script, and records its baseline.
func setUp(t *testing.T, script string) fixture {
	t.Parallel()
	dir := t.TempDir()
	f := fixture{Overlay{filepath.Join(dir, "lower"), filepath.Join(dir, "upper"), filepath.Join(dir, "baseline")}, t, dir}
	f.run(exec.Command("mkdir", "lower", "upper", "work", "merged", "outside"))
	t.Cleanup(func() { f.run(exec.Command("chmod", "-R", "u+rwx", ".")) })
	f.outside(script)
	if err := f.Begin(func(string, fs.FileInfo) {}); err != nil {
		t.Fatal(err)
	}
	return f
}

func (f fixture) run(cmd *exec.Cmd) string {
	f.t.Helper()
	cmd.Dir = f.dir
	out, err := cmd.CombinedOutput()
	if errors.Is(err, syscall.EPERM) || strings.Contains(string(out), "mount: ") {
		testenv.Skip(f.t, "no overlayfs in a user namespace here: %v %s", err, out)
	}
	if err != nil {
		f.t.Fatalf("%v: %v\n%s", cmd.Args, err, out)
	}
	f.awaitTick()
	return string(out)
}

// awaitTick lets the file system's clock move on. Before Linux 6.13, writes
// within some milliseconds of each other get the same time.
func (f fixture) awaitTick() {
	f.t.Helper()
	now := func() time.Time {
		clock := filepath.Join(f.dir, "clock")
		written := os.WriteFile(clock, []byte("tick"), 0o600)
		info, err := os.Stat(clock)
		if err := errors.Join(written, err); err != nil {
			f.t.Fatal(err)
		}
		return info.ModTime()
	}
	before := now()
	testenv.Eventually(f.t, "the clock to move", func() bool { return now().After(before) })
}

func (f fixture) outside(script string) string {
	f.t.Helper()
	return f.run(exec.Command("sh", "-euc", "umask 022; cd lower; "+script))
}

// inside runs a script on a real overlay, as a sandbox would.
func (f fixture) inside(script string) string {
	f.t.Helper()
	cmd := exec.Command("sh", "-euc", "umask 022; mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=work,userxattr overlay merged; cd merged; "+script)
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	return f.run(cmd)
}

func (f fixture) wantList(want ...string) {
	f.t.Helper()
	changes, err := f.List()
	var got []string
	for _, change := range changes {
		kind := "modified "
		if change.before == nil {
			kind = "added "
		} else if change.after == nil {
			kind = "deleted "
		}
		got = append(got, kind+change.Path)
	}
	if err != nil || !slices.Equal(got, want) {
		f.t.Fatalf("changes = %q, %v\nwant      %q", got, err, want)
	}
}

func (f fixture) apply() {
	f.t.Helper()
	if _, err := f.Apply(Choice{}); err != nil {
		f.t.Fatal(err)
	}
}

func (f fixture) diff() string { return f.diffOf(Selection{}) }

func (f fixture) diffOf(selection Selection) string {
	f.t.Helper()
	diff, err := f.Diff(selection)
	if err != nil {
		f.t.Fatal(err)
	}
	defer diff.Close()
	var out strings.Builder
	if _, err := diff.Write(&out, 0); err != nil {
		f.t.Fatal(err)
	}
	return out.String()
}

const (
	project = `seq 20 >edit; echo x >gone; echo x >tool; echo x >same; echo x >to-dir; echo x >to-link; ln -s edit link
		mkdir -p tree/sub remade/sub to-file moved; echo x >tree/sub/f; echo x >remade/old; echo x >remade/kept; echo x >remade/sub/old
		echo x >to-file/f; echo x >moved/f`
	work = `sed -i s/10/ten/ edit; rm gone; chmod +x tool; touch same; rm to-dir; mkdir to-dir; echo y >to-dir/f
		ln -sf same to-link; ln -sfn tool link; rm -r tree remade to-file; mkdir -p remade/sub; echo x >remade/kept; echo y >remade/sub/new
		echo y >to-file; mv moved renamed; printf 'no newline' >'a b'; : >empty; printf 'y\r\n' >"$(printf 'odd\n"\377')"`
)

func TestListAndApplyReproduceWhatTheSandboxSees(t *testing.T) {
	f := setUp(t, project)
	untouched := f.outside(describe)
	want := f.inside(work + `; printf '\0\1' >bin; mkdir ro; echo y >ro/f; chmod 555 ro; mkfifo fifo; ` + describe)
	f.wantList("added a b", "added bin", "modified edit", "added empty", "deleted gone", "modified link",
		"deleted moved", "deleted moved/f", "added odd\n\"\xff", "deleted remade/old", "added remade/sub/new", "deleted remade/sub/old",
		"added renamed", "added renamed/f", "added ro", "added ro/f", "modified to-dir", "added to-dir/f", "modified to-file",
		"deleted to-file/f", "modified to-link", "modified tool", "deleted tree", "deleted tree/sub", "deleted tree/sub/f")
	if diff := f.diff(); !strings.Contains(diff, "Binary files /dev/null and b/bin differ\n") {
		t.Errorf("diff:\n%s", diff)
	}
	if f.outside(describe) != untouched {
		t.Fatal("the workspace changed before Apply")
	}
	f.apply()
	if got := f.outside(describe); got != want {
		t.Errorf("workspace:\n%s\nwant:\n%s", got, want)
	}
	f.wantList()
}

func TestGitAppliesTheDiff(t *testing.T) {
	testenv.Need(t, "git")
	f := setUp(t, project)
	want := f.inside(work + "; " + describe)
	if err := os.WriteFile(filepath.Join(f.dir, "patch"), []byte(f.diff()), 0o600); err != nil {
		t.Fatal(err)
	}
	if got := f.outside("git apply --whitespace=nowarn ../patch; " + describe); got != want {
		t.Errorf("workspace:\n%s\nwant:\n%s\ndiff:\n%s", got, want, f.diff())
	}
}

func TestTheDiffShowsChangesToDirectories(t *testing.T) {
	testenv.Need(t, "git")
	f := setUp(t, "mkdir gone opened")
	f.inside("rmdir gone; chmod 777 opened; mkdir -p a/empty plain shared; chmod 777 shared; echo y | tee plain/f shared/f")
	const want = "# 2 created\n# A plain/f\n# A shared/f\n" +
		"# new directory a/empty: mode 755\n# deleted directory gone\n# directory opened: mode 777, was 755\n# new directory shared: mode 777\n"
	diff := f.diff()
	if comments, _, _ := strings.Cut(diff, "diff --git"); comments != want {
		t.Errorf("diff:\n%s", diff)
	}
	if err := os.WriteFile(filepath.Join(f.dir, "patch"), []byte(diff), 0o600); err != nil {
		t.Fatal(err)
	}
	f.outside("git apply ../patch; test -f shared/f")
}

func TestConflictsStopEverything(t *testing.T) {
	for name, c := range map[string]struct{ inside, outside, path string }{
		"both edit":           {"echo in >f", "echo out >f", "f"},
		"same size and mtime": {"echo in >f", "cp -p f ../ref; echo z >f; touch -r ../ref f", "f"},
		"edit of a deleted":   {"echo in >f", "rm f", "f"},
		"deletion of an edit": {"rm f", "echo out >f", "f"},
		"both add":            {"echo in >new", "echo out >new", "new"},
		"new in a deleted":    {"rm -r d", "echo out >d/new", "d/new"},
	} {
		t.Run(name, func(t *testing.T) {
			f := setUp(t, "echo x >f; mkdir d")
			f.inside("echo in >a; echo in >z; " + c.inside)
			before := f.outside(c.outside + "; " + describe)
			if err := f.Begin(func(string, fs.FileInfo) {}); err != nil { // a restart must not forget
				t.Fatal(err)
			}
			_, err := f.Apply(Choice{})
			if conflict, ok := errors.AsType[*ConflictError](err); !ok || !slices.Equal(conflict.Paths, []string{c.path}) {
				t.Errorf("error = %v", err)
			}
			if f.outside(describe) != before {
				t.Error("the workspace changed")
			}
		})
	}
}

func TestConflictsAreSettledByHand(t *testing.T) {
	f := setUp(t, "echo x >mine; echo x >theirs; mkdir doomed gone; echo x >doomed/old; echo x >gone/f")
	f.inside("echo in >mine; echo in >theirs; echo in >mine2; rm -r doomed; echo in >gone/f")
	f.outside("echo out >mine; echo out >theirs; echo out >doomed/new; rm -r gone")
	choice := Choice{Skip: []string{"mine", "doomed/new"}, Overwrite: []string{"gone/f"}}
	_, err := f.Apply(choice)
	if conflict, ok := errors.AsType[*ConflictError](err); !ok || !slices.Equal(conflict.Paths, []string{"theirs"}) {
		t.Errorf("error = %v", err)
	}
	if _, err := f.Apply(Choice{Skip: []string{"typo"}, Overwrite: []string{"."}}); err == nil || !strings.Contains(err.Error(), "no change at typo") {
		t.Errorf("error = %v", err)
	}
	choice.Overwrite = append(choice.Overwrite, "theirs")
	if _, err := f.Apply(choice); err != nil {
		t.Fatal(err)
	}
	if got, want := f.outside("grep -r . * | xargs"), "doomed/new:out gone/f:in mine:out mine2:in theirs:in\n"; got != want {
		t.Errorf("the workspace holds %q, want %q", got, want)
	}
	f.wantList("deleted doomed", "deleted doomed/new", "modified mine")
}

func TestWorkGoesOnAfterApply(t *testing.T) {
	f := setUp(t, "echo x >f; echo x >g; echo x >gone; echo x >other")
	f.inside("echo 1 >f; echo 1 >g; rm gone")
	f.outside("echo mine >other")
	f.apply()
	f.outside("echo mine >g; echo mine >gone")
	f.wantList()
	f.inside("echo 2 >f")
	f.wantList("modified f")
	f.apply()
	if got := f.outside("cat f g gone other"); got != "2\nmine\nmine\nmine\n" {
		t.Errorf("files = %q", got)
	}
}

func TestFailureRollsBack(t *testing.T) {
	f := setUp(t, project)
	before := f.outside(describe)
	want := f.inside(work + "; " + describe)
	c, err := f.compare()
	if err != nil {
		t.Fatal(err)
	}
	defer c.close()
	f.outside("mkdir stage")
	// Saving the baseline is the very last step.
	tx := &transaction{comparison: c, staging: "stage"}
	if err := tx.run(filepath.Join(f.dir, "missing", "baseline")); !errors.Is(err, os.ErrNotExist) {
		t.Fatalf("error = %v", err)
	}
	if err := tx.rollBack(f.Baseline); err != nil {
		t.Fatal(err)
	}
	if got := f.outside("rm -r stage; " + describe); got != before {
		t.Fatalf("workspace:\n%s\nwant:\n%s", got, before)
	}
	f.apply()
	if f.outside(describe) != want {
		t.Error("the second attempt gave a different workspace")
	}
}

func TestAConflictOutlastsARollBack(t *testing.T) {
	f := setUp(t, "echo x >f")
	f.inside("echo in >f")
	f.outside("echo out >f; mkdir stage")
	c, err := f.compare()
	if err != nil {
		t.Fatal(err)
	}
	defer c.close()
	tx := &transaction{comparison: c, staging: "stage"}
	if err := errors.Join(tx.remove(c.changes[0], "stage/old"), tx.rollBack(f.Baseline)); err != nil {
		t.Fatal(err)
	}
	if _, err := f.Apply(Choice{}); !errors.As(err, new(*ConflictError)) {
		t.Errorf("error = %v", err)
	}
}

func TestLinksAreNeverFollowedAndSetuidIsDropped(t *testing.T) {
	f := setUp(t, "echo secret >../outside/canary; ln -s ../outside out; mkdir real; echo x >real/f; ln -s real alias")
	f.inside(`rm out alias; mkdir out alias; echo y >out/canary; echo y >alias/f; ln -s ../outside/canary peek
		echo y >suid; chmod 6755 suid; truncate -s 9M large`)
	if diff := f.diff(); strings.Contains(diff, "secret") || !strings.Contains(diff, "b/large differ") {
		t.Errorf("diff:\n%s", diff)
	}
	f.apply()
	if got, want := f.outside("cat ../outside/canary real/f out/canary; readlink peek; stat -c %a suid"), "secret\nx\ny\n../outside/canary\n755\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestNewerBaselineIsRefused(t *testing.T) {
	f := setUp(t, ":")
	if err := (&baseline{Version: baselineVersion + 1}).save(f.Baseline); err != nil {
		t.Fatal(err)
	}
	if _, err := f.List(); err == nil || !strings.Contains(err.Error(), "newer tmux-mcp") {
		t.Errorf("error = %v", err)
	}
}

func TestRecoverFromAKilledApply(t *testing.T) {
	f := setUp(t, `echo old >a; echo old >b`)
	f.inside(`echo new >a; echo new >b`)
	c, err := f.compare()
	if err != nil {
		t.Fatal(err)
	}
	defer c.close()
	killed := &transaction{comparison: c, staging: ".tmux-mcp-apply-killed"}
	if err := f.writeJournal(killed); err != nil {
		t.Fatal(err)
	}
	// It had staged both, and moved the first of the user's files away.
	f.outside(fmt.Sprintf(`mkdir %s; echo new | tee %s %s; mv a %s`, killed.staging, killed.staged("new", 0), killed.staged("new", 1), killed.staged("old", 0)))
	if err := f.Recover(); err != nil {
		t.Fatal(err)
	}
	if got := f.outside(`ls -A; cat a b`); got != "a\nb\nold\nold\n" {
		t.Errorf("after Recover: %q", got)
	}
	f.apply()
	if got := f.outside(`ls -A; cat a b`); got != "a\nb\nnew\nnew\n" {
		t.Errorf("after the next Apply: %q", got)
	}
}

func TestAFailedRollBackLosesNothing(t *testing.T) {
	for name, save := range map[string]string{"a file": "echo saved >b", "a directory": "mkdir b; echo saved >b/f"} {
		t.Run(name, func(t *testing.T) {
			f := setUp(t, `echo old-a >a; echo old-b >b`)
			f.inside(`echo new >a; echo new >b`)
			c, err := f.compare()
			if err != nil {
				t.Fatal(err)
			}
			defer c.close()
			tx := &transaction{comparison: c, staging: "stage"}
			f.outside("mkdir stage")
			if err := errors.Join(f.writeJournal(tx), tx.remove(c.changes[0], tx.staged("old", 0)), tx.remove(c.changes[1], tx.staged("old", 1))); err != nil {
				t.Fatal(err)
			}
			f.outside(save)
			if err := f.abort(tx, tx.create(c.changes[1], tx.staged("new", 1))); !strings.Contains(fmt.Sprint(err), f.Workspace+"/stage") {
				t.Errorf("error = %v", err)
			}
			if err := f.Recover(); err != nil {
				t.Fatal(err)
			}
			if got := f.outside(`cat a; grep -rh . . | sort`); got != "old-a\nold-a\nold-b\nsaved\n" {
				t.Errorf("the files hold %q", got)
			}
		})
	}
}
