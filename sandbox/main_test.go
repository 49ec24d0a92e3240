//go:build linux

package sandbox

import (
	"bytes"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/keeper"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/network"
	"github.com/tmux-mcp/tmux-mcp/spawn"
)

// installerVariable has the suite run as in our image, beside its installer.
const installerVariable = "SANDBOX_TEST_INSTALLER"

func TestMain(m *testing.M) {
	Main()
	if len(os.Args) > 2 && os.Args[1] == attemptRole {
		os.Exit(attempt(os.Args[2], os.Args[3:]))
	}
	if os.Getenv(installerVariable) != "" && os.Getpid() == 1 {
		if err := StartInstaller(0); err != nil || !paths.Exists("/run/tmux-mcp-installer/socket") {
			panic(errors.Join(errors.New("the installer did not start"), err))
		}
	}
	// Set here, since parallel tests cannot.
	if err := errors.Join(os.Setenv(secretVariable, canary), os.Setenv(passedVariable, "passed")); err != nil {
		panic(err)
	}
	// A keeper would hand the tests' requests to the machine's proxy.
	for _, name := range network.ProxyVariables {
		_ = os.Unsetenv(name)
	}
	os.Exit(m.Run())
}

var confiningTiers = []Tier{Namespaces, Landlock}

func eachTier(t *testing.T, test func(*testing.T, Tier)) {
	t.Helper()
	for _, tier := range []Tier{Namespaces, Landlock, Container} {
		t.Run(string(tier), func(t *testing.T) {
			t.Parallel()
			test(t, tier)
		})
	}
}

// tempDir returns a directory with a short, real path.
func tempDir(t testing.TB) string {
	t.Helper()
	dir := paths.Real(testenv.ShortDir(t))
	t.Cleanup(func() { _ = paths.RemoveTree(dir) })
	return dir
}

func newSpec(t testing.TB, tier Tier) Spec {
	t.Helper()
	return Spec{
		Name: "box", StateDir: tempDir(t), Workspace: tempDir(t), Tier: tier, MaxUndo: 2 << 30,
		InImage:  tier == Container || os.Getenv(installerVariable) != "",
		Programs: []string{testenv.Need(t, "tmux"), testenv.Need(t, "sh")},
	}
}

// open starts a sandbox for the test, which it skips where the tier is not to be had.
func open(t testing.TB, spec Spec) *Sandbox {
	t.Helper()
	box, err := Open(t.Context(), spec)
	if failure, ok := errors.AsType[*keeper.StartError](err); ok && len(failure.Skipped) > 0 {
		testenv.Skip(t, "%v", err)
	}
	must(t, err)
	t.Cleanup(func() {
		if err := box.Stop(context.Background(), true); err != nil {
			t.Error(err)
		}
	})
	return box
}

func try(t testing.TB, s spawn.Starter, argv ...string) (string, error) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 4*testenv.Patience)
	defer cancel()
	var out bytes.Buffer
	err := spawn.Run(ctx, s, argv, nil, &out)
	return strings.TrimSpace(out.String()), err
}

// sh runs a script that must succeed, and returns its output.
func sh(t testing.TB, s spawn.Starter, script string, args ...string) string {
	t.Helper()
	out, err := try(t, s, append([]string{"sh", "-ec", script, "sh"}, args...)...)
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return out
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %v, want %v", what, got, want)
	}
}

func failsWith(t testing.TB, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("error = %v, want one that says %q", err, part)
		}
	}
}

func writeFile(t testing.TB, path, text string) string {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, []byte(text), 0o644))
	return path
}

func readFile(path string) string {
	data, _ := os.ReadFile(path)
	return string(data)
}

// copyProgram copies without our holding the file open for writing, which a
// fork on another goroutine would turn into "text file busy".
func copyProgram(t testing.TB, from, to string) string {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(to), 0o755))
	sh(t, spawn.Local{}, `cp "$1" "$2" && chmod 755 "$2"`, from, to)
	return to
}

func testBinary(t testing.TB) string {
	t.Helper()
	self, err := os.Executable()
	must(t, err)
	return self
}

// TestAsOrdinaryUser repeats the package's tests, or in a quick run a few, under a uid that has no passwd
// entry, and a second group.
func TestAsOrdinaryUser(t *testing.T) {
	if os.Geteuid() != 0 {
		testenv.Skip(t, "only root can change user; the other tests run as an ordinary one")
	}
	t.Parallel()
	const uid = 54321
	dir := tempDir(t)
	binary := copyProgram(t, testBinary(t), filepath.Join(dir, "sandbox.test"))
	writeFile(t, filepath.Join(dir, "docs", "sandbox.md"), readFile(securityPage()))
	home := filepath.Join(dir, "home")
	must(t, errors.Join(os.Mkdir(home, 0o700), os.Chown(home, uid, uid), os.Chmod(dir, 0o755)))

	// Cgroups and Docker are closed to that user.
	cmd := exec.CommandContext(t.Context(), binary, "-test.v", "-test.skip", "^TestCgroup|^TestInDocker|^TestAsOrdinaryUser|^TestGosOwn",
		"-test.run", testenv.QuickOrFull("TestConfinement/namespaces|TestProcessLimit", ""))
	cmd.Dir, cmd.Env = home, append(os.Environ(), "HOME="+home, "USER=", "TMPDIR=/tmp", pageVariable+"="+dir+"/docs/sandbox.md",
		"TMUX_MCP_TEST_BINARY="+copyProgram(t, e2e.Binary(t), filepath.Join(dir, "tmux-mcp")))
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uid, Gid: uid, Groups: []uint32{uid + 1}}}
	if out, err := cmd.CombinedOutput(); err != nil || !bytes.Contains(out, []byte("--- PASS: TestConfinement/namespaces")) {
		t.Fatalf("%v\n%s", err, out)
	}
}
