//go:build full && linux

// Package packages installs a release outside the checkout, and uses it. It
// takes what "goreleaser release --snapshot --clean" left in dist.
package packages

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/dockertest"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

func TestDeb(t *testing.T) {
	t.Parallel()
	// The root has this machine's list of packages, so dpkg checks the dependencies.
	root := testenv.ShortDir(t)
	shell(t, root, `mkdir -p var/lib/dpkg/info var/lib/dpkg/updates
		cp /var/lib/dpkg/status var/lib/dpkg/; echo 1 >var/lib/dpkg/info/format
		dpkg --root="$PWD" --log=/dev/null --force-not-root --no-triggers --install "$1"`, artifact(t, "*_linux_"+runtime.GOARCH+".deb"))
	usePackage(t, filepath.Join(root, "usr/bin"))

	env := e2e.NewEnv(t, "PATH="+root+"/usr/bin:"+os.Getenv("PATH"), "SHARE="+root+"/usr/share")
	for program, script := range map[string]string{
		"bash": `. /usr/share/bash-completion/bash_completion; . $SHARE/bash-completion/completions/tmux-mcp
			COMP_LINE='tmux-mcp doc' COMP_POINT=12 COMP_WORDS=(tmux-mcp doc) COMP_CWORD=1; __start_tmux-mcp; echo "$COMPREPLY"`,
		"fish": `set -p fish_complete_path $SHARE/fish/vendor_completions.d; complete -C 'tmux-mcp doc'`,
		"zsh": `fpath+=$SHARE/zsh/vendor-completions; autoload compinit; compinit -u -D
			_describe() { print -r -- $completions }; words=(tmux-mcp doc) CURRENT=2; $_comps[tmux-mcp]`,
	} {
		cmd := exec.Command(testenv.Need(t, program), "-c", script)
		cmd.Env = env.Vars
		e2e.Contains(t, program+": "+env.RunCommand(cmd).Stdout, "doctor")
	}
}

// There is no apk to install it with, so this unpacks it.
func TestApk(t *testing.T) {
	t.Parallel()
	root := unpack(t, "*_linux_"+runtime.GOARCH+".apk")
	usePackage(t, filepath.Join(root, "usr/bin"))
	e2e.Contains(t, shell(t, root, "cat .PKGINFO; find usr/share -size +0"), "depend = tmux\n",
		"bash-completion/completions/tmux-mcp", "zsh/site-functions/_tmux-mcp", "vendor_completions.d/tmux-mcp.fish")
}

func TestArchive(t *testing.T) {
	t.Parallel()
	dir := unpack(t, "*_linux_"+runtime.GOARCH+".tar.gz")
	usePackage(t, dir)
	e2e.Contains(t, shell(t, dir, "grep -h '^====' THIRD_PARTY_LICENSES; cat LICENSE"), "opencontainers/runc", "LICENSE-DejaVu", "GNU C Library", "MIT License")
}

func TestNpm(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "npm")
	tarball, prefix := artifact(t, "*.tgz"), testenv.ShortDir(t)
	shell(t, prefix, `npm install --global --offline --ignore-scripts --prefix=. --cache=cache "$1"`, tarball)
	usePackage(t, filepath.Join(prefix, "bin"))

	env := e2e.NewEnv(t)
	mainJob(t, env, env.Start(e2e.Program(testenv.Need(t, "npx")), e2e.Flags("--yes", "--offline", "file:"+tarball)), "namespaces")
}

func TestClone(t *testing.T) {
	t.Parallel()
	dir := testenv.ShortDir(t)
	shell(t, dir, `git clone --quiet "file://$1" source; cd source
		scripts/build ../built/tmux-mcp
		GOBIN=$PWD/../installed go install ./cmd/tmux-mcp
		GOBIN=$PWD/../nocgo CGO_ENABLED=0 go install ./cmd/tmux-mcp
		cd ..; rm -rf source`, e2e.ModuleRoot(t))
	for build, tier := range map[string]string{"built": "namespaces", "installed": "namespaces", "nocgo": "landlock"} {
		t.Run(build, func(t *testing.T) {
			env := e2e.NewEnv(t)
			mainJob(t, env, env.Start(e2e.Program(filepath.Join(dir, build, "tmux-mcp"))), tier)
		})
	}

	t.Run("nocgo says what it lacks", func(t *testing.T) {
		env, program := e2e.NewEnv(t), e2e.Program(filepath.Join(dir, "nocgo", "tmux-mcp"))
		e2e.Contains(t, env.RunCommand(env.Command(program, e2e.Flags("doctor"))).Stdout, "namespaces", "without cgo", "CGO_ENABLED=1")
		refused := env.RunCommand(env.Command(program, e2e.Vars("TMUX_MCP_SANDBOX=namespaces")))
		if refused.Code == 0 {
			t.Error("it started")
		}
		e2e.Contains(t, refused.Stderr, "namespaces", "without cgo", "CGO_ENABLED=1")
	})
}

// usePackage uses the programs that a package put in a directory.
func usePackage(t *testing.T, bin string) {
	t.Helper()
	env, program := e2e.NewEnv(t), e2e.Program(filepath.Join(bin, "tmux-mcp"))
	e2e.Contains(t, env.RunCommand(env.Command(program, e2e.Flags("--version"))).Stdout, version(t))
	mainJob(t, env, env.Start(program), "namespaces")
	if got := env.RunCommand(env.Command(program, e2e.Flags("exec", "--", "sh", "-c", "exit 9"))); got.Code != 9 {
		t.Errorf("exec gave %+v", got)
	}
	for name, tool := range map[string]string{"tmux-mcp-rs": "execute-command", "tmux-mcp-server": "read_pane", "libtmux-mcp": "capture_pane"} {
		if tools := env.Start(e2e.Program(filepath.Join(bin, name))).ToolNames(); !slices.Contains(tools, tool) {
			t.Errorf("%s offers %q, and not %s", name, tools, tool)
		}
	}
}

// mainJob fixes a failing test and answers a prompt, in a sandbox that holds.
func mainJob(t *testing.T, env *e2e.Env, s *e2e.Server, tier string) {
	t.Helper()
	env.Write("test.sh", "sum=$((2 - 3)); echo \"sum is $sum\"; test $sum = 5\n")
	canary := env.Write(filepath.Join(env.Home, "canary"), "secret")
	call(s, "run", "command", "sh test.sh").want(t, 1, "sum is -1")
	call(s, "run", "command", "sed -i 's/2 - 3/2 + 3/' test.sh && sh test.sh").want(t, 0, "sum is 5")
	e2e.Contains(t, env.Read("test.sh"), "2 + 3")

	asked := call(s, "run", "command", `sh -c 'printf "Name? "; read -r name; echo "hello $name"; exit 7'`)
	if asked.Status != "waiting_for_input" {
		t.Fatalf("at a prompt, the result is %+v", asked)
	}
	s.OK("send", e2e.Args{"text": "Ada", "enter": true})
	call(s, "wait", "command_id", asked.ID).want(t, 7, "hello Ada")

	call(s, "run", "command", "cat "+canary).want(t, 1, canary)
	if got := call(s, "show", "kind", "server").Tier; got != tier {
		t.Errorf("the tier is %s, want %s", got, tier)
	}
}

type result struct {
	ID                   string `json:"command_id"`
	ExitCode             *int   `json:"exit_code"`
	Status, Output, Tier string
}

func call(c e2e.Caller, tool, argument, value string) result {
	return e2e.Call[result](c, tool, e2e.Args{argument: value})
}

func (r result) want(t *testing.T, code int, part string) {
	t.Helper()
	if r.ExitCode == nil || *r.ExitCode != code {
		t.Fatalf("the exit code is not %d; the status is %s, and the output %q", code, r.Status, r.Output)
	}
	e2e.Contains(t, r.Output, part)
}

// shell runs a script that must succeed, and returns its output.
func shell(t *testing.T, dir, script string, args ...string) string {
	t.Helper()
	cmd := exec.Command("sh", append([]string{"-ec", script, "sh"}, args...)...)
	cmd.Dir = dir
	return dockertest.Output(t, cmd)
}
