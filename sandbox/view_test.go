//go:build linux

package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/internal/sys/shellquote"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/plan"
	tiers "github.com/tmux-mcp/tmux-mcp/sandbox/internal/tier"
	"github.com/tmux-mcp/tmux-mcp/spawn"
)

func TestEnvironment(t *testing.T) {
	t.Parallel()
	spec := newSpec(t, Auto)
	spec.PassEnv = []string{passedVariable, "SANDBOX_TEST_UNSET"}
	box := open(t, spec)
	equal(t, "variables", sh(t, box, "env | grep ^SANDBOX_TEST"), passedVariable+"=passed")
	equal(t, "the record holds a value", strings.Contains(readFile(box.dir.RecordFile()), `passed"`), false)
	equal(t, "a login shell keeps PATH", sh(t, box, `sh -lc 'echo $PATH'`), sh(t, box, `echo $PATH`))
}

func TestStrayDescriptorsStayOutside(t *testing.T) {
	// Not parallel: every process that we start would inherit it.
	fd, err := unix.Open(writeFile(t, tempDir(t)+"/file", canary), unix.O_RDONLY, 0)
	must(t, err)
	defer unix.Close(fd)
	stray, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD, 100)
	must(t, err)
	defer unix.Close(stray)
	const list = `ls -l /proc/$$/fd/`
	equal(t, "inherited without a sandbox", strings.Contains(sh(t, spawn.Local{}, list), "/file"), true)
	for _, tier := range confiningTiers {
		equal(t, "inherited in "+string(tier), strings.Contains(sh(t, open(t, newSpec(t, tier)), list), "/file"), false)
	}
}

func TestSystemIsReadOnly(t *testing.T) {
	t.Parallel()
	spec := newSpec(t, Namespaces)
	box := open(t, spec)
	private := []string{spec.Workspace, spec.StateDir, "/tmp", "/var/tmp", plan.SocketsInside, "/dev/shm", "/dev/pts"}
	writable := map[string]bool{}
	for line := range strings.Lines(sh(t, box, "cat /proc/self/mountinfo")) {
		fields := strings.Fields(line)
		writable[fields[4]] = strings.HasPrefix(fields[5], "rw") // the last mount on a path covers the rest
	}
	for path, rw := range writable {
		if rw && !paths.WithinAny(path, private) && !paths.Within(path, "/proc") {
			t.Errorf("%s is writable", path)
		}
	}
	equal(t, "/proc/sys is writable", writable["/proc/sys"], false)
	equal(t, "user name", sh(t, box, "id -un"), plan.UserName())
}

func TestStateDirInsideTheWorkspace(t *testing.T) {
	t.Parallel()
	spec := newSpec(t, Namespaces)
	spec.StateDir = spec.Workspace + "/.local/state"
	log := writeFile(t, spec.StateDir+"/commands.log", canary)
	box := open(t, spec)
	equal(t, "seen", sh(t, box, `cat "$1" || true; ls .local/state .local/state/sandboxes/box | xargs`, log),
		".local/state: sandboxes .local/state/sandboxes/box: home run")
	sh(t, box, `touch ~/f; if touch .local/state/f || mv .local moved || mv .local/state .local/moved; then exit 1; fi`)

	root, err := box.Roots()[0].Open()
	must(t, err)
	defer root.Close()
	_, err = root.ReadFile(".local/state/commands.log")
	equal(t, "hidden from Roots too", os.IsNotExist(err), true)
}

func TestWorkspaceInsideTheStateDir(t *testing.T) {
	t.Parallel()
	for _, tier := range confiningTiers {
		spec := newSpec(t, tier)
		spec.Workspace = filepath.Dir(writeFile(t, spec.StateDir+"/scratch/file", "mine"))
		writeFile(t, spec.StateDir+"/commands.log", canary)
		equal(t, "seen", sh(t, open(t, spec), `touch new; cat file ../commands.log || true`), "mine")
	}
}

func TestReadOnlyParts(t *testing.T) {
	t.Parallel()
	for _, tier := range confiningTiers {
		spec := newSpec(t, tier)
		spec.Mode = ReadOnly
		spec.Mounts = []Mount{{Path: filepath.Dir(writeFile(t, spec.Workspace+"/out/keep", ""))}}
		sh(t, open(t, spec), `touch out/made; if touch made; then exit 1; fi`)
		equal(t, "written to the mount", paths.Exists(spec.Workspace+"/out/made"), true)
	}

	spec := newSpec(t, Namespaces)
	spec.Mounts = []Mount{{Path: filepath.Dir(writeFile(t, spec.Workspace+"/a/vendor/f", "")), ReadOnly: true}}
	writeFile(t, spec.Workspace+"/.git/HEAD", "")
	box := open(t, spec)
	sh(t, box, `touch a/f; if touch a/vendor/f || mv a b; then exit 1; fi`)
}

func TestGuardedFilesWithoutABroker(t *testing.T) {
	t.Parallel()
	// Each must fail to change what the host finds at the path after the colon.
	attempts := []string{
		`echo x >.git/hooks/h : .git/hooks/h`,
		`echo x >scripts/hooks/h : .git/hooks/h`,
		`rm .git/hooks && mkdir .git/hooks && echo x >.git/hooks/h : .git/hooks/h`,
		`mv scripts old && mkdir -p scripts/hooks && echo x >scripts/hooks/h : .git/hooks/h`,
		`echo x >.git/modules/lib/a/hooks/h : .git/modules/lib/a/hooks/h`,
		`echo x >new && mv new .mcp.json : .mcp.json`,
		`rm .cursor && mkdir .cursor && echo x >.cursor/mcp.json : .cursor/mcp.json`,
	}
	for _, writable := range []bool{false, true} {
		spec := newSpec(t, Namespaces)
		spec.Overrides.NoBroker, spec.WritableHooks = true, writable
		for _, name := range []string{"scripts/hooks/h", ".git/modules/lib/a/HEAD", ".git/modules/lib/a/hooks/h", ".mcp.json", "editor/mcp.json"} {
			writeFile(t, filepath.Join(spec.Workspace, name), canary)
		}
		must(t, os.Symlink("../scripts/hooks", spec.Workspace+"/.git/hooks"))
		must(t, os.Symlink("editor", spec.Workspace+"/.cursor"))
		box := open(t, spec)
		for _, attempt := range attempts {
			script, path, _ := strings.Cut(attempt, " : ")
			_, err := try(t, box, "sh", "-c", script)
			what := fmt.Sprintf("writable %t: %s", writable, script)
			equal(t, what+": succeeded", err == nil, writable)
			equal(t, what+": changed it", sh(t, box, `cat "$1"`, path) != canary, writable)
		}
		sh(t, box, `echo x >scripts/build; echo x >.cursor/rules; echo x >.git/index`)
		equal(t, "reported as a gap", slices.Contains(box.Info().Gaps, tiers.GapHooks), writable)
	}
}

// What an earlier sandbox planted in the workspace must not widen the next one.
func TestPlantedLinksShowNothing(t *testing.T) {
	t.Parallel()
	spec := newSpec(t, Namespaces)
	secret := writeFile(t, tempDir(t)+"/objects/mcp.json", canary)
	outside := filepath.Dir(filepath.Dir(secret))
	writeFile(t, outside+"/HEAD", "")
	writeFile(t, outside+"/worktrees/other/gitdir", "/somewhere/else/.git\n")
	writeFile(t, spec.Workspace+"/.git", "gitdir: "+outside+"/worktrees/other\n")
	must(t, os.Symlink(secret, spec.Workspace+"/.mcp.json"))
	must(t, os.Symlink(filepath.Dir(secret), spec.Workspace+"/.vscode"))
	equal(t, "seen", sh(t, open(t, spec), `cat .mcp.json .vscode/mcp.json "$1" || true`, secret), "")
}

func TestWhatWasPlantedOnThePathIsNotBelieved(t *testing.T) {
	spec := newSpec(t, Auto)
	home, secrets := tempDir(t), filepath.Dir(writeFile(t, tempDir(t)+"/key", canary))
	// The user's ~/bin is a link into the workspace, which now links on.
	must(t, os.Symlink(spec.Workspace+"/bin", home+"/bin"))
	must(t, os.Symlink(secrets, spec.Workspace+"/bin"))
	// "git config" would run the script named config.
	writeFile(t, spec.Workspace+"/config", "touch "+secrets+"/ran")
	must(t, os.Mkdir(spec.Workspace+"/tools", 0o755))
	must(t, os.Symlink(spec.Programs[1], spec.Workspace+"/tools/git"))
	t.Setenv("HOME", home)
	t.Setenv("PATH", home+"/bin:"+spec.Workspace+"/tools:"+os.Getenv("PATH"))

	equal(t, "seen", sh(t, open(t, spec), `cat ~/bin/key "$1/bin/key" || true`, home), "")
	equal(t, "the planted git ran outside", paths.Exists(secrets+"/ran"), false)
	spec.Name, spec.Mounts = "next", []Mount{{Path: home + "/bin"}}
	_, err := Open(t.Context(), spec)
	failsWith(t, err, "a link that the sandbox could point elsewhere")
}

func TestGitWorktree(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "git")
	for _, tier := range confiningTiers {
		spec := newSpec(t, tier)
		main := tempDir(t)
		writeFile(t, main+"/untracked", canary)
		sh(t, spawn.Local{}, `cd "$1"; git init -q; git -c user.name=a -c user.email=a@b commit -q --allow-empty -m first; git worktree add -q -b side "$2"`, main, spec.Workspace)
		box := open(t, spec)
		equal(t, "log", sh(t, box, `git commit -q --allow-empty -m second; git log --format=%s | xargs; cat "$1/untracked" || true`, main), "second first")
		for _, path := range []string{main + "/.git/hooks/pre-commit", ".git"} {
			_, err := try(t, box, "sh", "-c", `echo x >>"$0"`, path)
			equal(t, "wrote "+path, err == nil, false)
		}
	}
}

func TestToolchainsInTheHome(t *testing.T) {
	home := tempDir(t)
	for _, name := range []string{".cargo/bin/tool", ".cargo/bin/rustup", ".rustup/tool", ".local/bin/tool", "env/bin/tool", "env/lib/tool", "env/conda-meta/history"} {
		e2e.WriteProgram(t, filepath.Join(home, name), "tool ")
	}
	secrets := []string{".cargo/credentials.toml", ".local/share/keyrings/login", ".ssh/id", "Downloads/letter", "env/notes"}
	for _, name := range secrets {
		writeFile(t, filepath.Join(home, name), canary)
	}
	writeFile(t, home+"/.gitconfig", "[user]\nname = Ada \\\"L\\\"\nemail = ada@example.com\n[github]\ntoken = "+canary+"\n")
	t.Setenv("HOME", home)
	t.Setenv("RUSTUP_HOME", "")
	t.Setenv("PATH", strings.ReplaceAll("~:~/Downloads:~/.cargo/bin:~/.local/bin:~/env/bin:", "~", home)+os.Getenv("PATH"))
	testenv.Need(t, "git")
	for _, tier := range confiningTiers {
		spec := newSpec(t, tier)
		spec.Workspace = filepath.Dir(writeFile(t, home+"/project/file", ""))
		box := open(t, spec)
		sh(t, box, `cd "$1"; cat .cargo/bin/tool "$RUSTUP_HOME/tool" .local/bin/tool env/lib/tool; if echo x >>.cargo/bin/tool; then exit 1; fi`, home)
		equal(t, "secrets", sh(t, box, `cd "$1"; shift; cat "$@" || true`, append([]string{home}, secrets...)...), "")
		equal(t, "git's settings", sh(t, box, `git config --global -l | tr '\n' ' '`), `user.name=Ada "L" user.email=ada@example.com safe.directory=*`)
	}
}

func TestProgramOffThePath(t *testing.T) {
	t.Parallel()
	eachTier(t, func(t *testing.T, tier Tier) {
		spec := newSpec(t, tier)
		spec.Programs[0] = copyProgram(t, spec.Programs[0], tempDir(t)+"/private/tmux")
		box := open(t, spec)
		equal(t, "Program", box.Program("tmux"), spec.Programs[0])
		equal(t, "tmux on PATH", sh(t, box, `tmux -V >/dev/null; readlink -f "$(command -v tmux)"`), spec.Programs[0])
	})
}

func TestRealToolchains(t *testing.T) {
	t.Parallel()
	for _, tier := range confiningTiers {
		for program, script := range map[string]string{
			"git":     `git init -q; touch f; git add f; git commit -qm first`,
			"npm":     `echo '{"scripts":{"test":"node -e 0"}}' >package.json; npm --no-update-notifier test`,
			"python3": `python3 -m venv --without-pip env; env/bin/python -c 'import multiprocessing as m; m.Lock()'`,
			"go":      `go mod init m; echo 'package m; import "testing"; func TestRuns(*testing.T) {}' >m_test.go; go test -vet=off -v | grep 'PASS: TestRuns'`,
		} {
			t.Run(string(tier)+"/"+program, func(t *testing.T) {
				t.Parallel()
				testenv.Need(t, program)
				spec := newSpec(t, tier)
				if program == "go" {
					// The cache and the flags that built this test, since filling another cache takes long.
					cache := sh(t, spawn.Local{}, "go env GOCACHE")
					if paths.Exists(cache + "/README") {
						spec.Mounts = []Mount{{Path: cache}}
						script = shellquote.Line("export", "GOCACHE="+cache, "GOFLAGS="+os.Getenv("GOFLAGS")) + "; " + script
					} else if !testenv.Full {
						script = `echo 'package p; func F() {}' >p.go; go build p.go`
					}
				}
				sh(t, open(t, spec), script)
			})
		}
	}
}
