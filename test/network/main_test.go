//go:build linux

// Package network_test tries the sandbox's network against mock hosts. The whole
// test binary runs in network and mount namespaces of its own, so it reaches nothing real.
package network_test

import (
	"bytes"
	"context"
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
	"github.com/tmux-mcp/tmux-mcp/sandbox"
	"github.com/tmux-mcp/tmux-mcp/spawn"
)

// errNoWorld is why the tests cannot run, or nil in their namespaces.
var errNoWorld error

func TestMain(m *testing.M) {
	sandbox.Main()
	if len(os.Args) > 2 && os.Args[1] == clientRole {
		os.Exit(runClient(os.Args[2], os.Args[3:]))
	}
	if errNoWorld = testenv.EnterOwnNetwork(); errNoWorld == nil {
		errNoWorld = buildWorld()
	}
	os.Exit(m.Run())
}

// needWorld must come before anything that names an address.
func needWorld(t testing.TB) {
	t.Helper()
	if errNoWorld != nil {
		testenv.Skip(t, "%v", errNoWorld)
	}
}

// variant is one way in which the broker works.
type variant struct {
	name         string
	tier         sandbox.Tier
	noPidfdGetfd bool
}

var variants = []variant{
	{"namespaces", sandbox.Namespaces, false},
	{"landlock", sandbox.Landlock, false},
	{"landlock without pidfd_getfd", sandbox.Landlock, true},
}

func eachVariant(t *testing.T, test func(*testing.T, variant)) {
	t.Helper()
	needWorld(t)
	t.Parallel()
	for _, v := range variants {
		t.Run(v.name, func(t *testing.T) {
			t.Parallel()
			test(t, v)
		})
	}
}

func tempDir(t testing.TB) string {
	t.Helper()
	dir := paths.Real(testenv.ShortDir(t))
	t.Cleanup(func() { _ = paths.RemoveTree(dir) })
	return dir
}

// spec returns the settings of a sandbox whose user has an empty home, and these variables.
func (v variant) spec(t testing.TB, network string, variables ...string) sandbox.Spec {
	t.Helper()
	needWorld(t)
	spec := sandbox.Spec{
		Name: "box", StateDir: tempDir(t), Workspace: tempDir(t), Tier: v.tier,
		Programs: []string{testenv.Need(t, "tmux"), testenv.Need(t, "sh"), testBinary(t)},
		Environ:  append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + tempDir(t)}, variables...),
		Network:  sandbox.Network{Isolated: network != "open"},
	}
	if network != "open" && network != "none" {
		spec.Network.Allow = strings.Split(network, ",")
	}
	if v.noPidfdGetfd {
		// With no rules for UDP or unix sockets, Landlock cannot cover for a mistake of the broker's.
		spec.Overrides.NoPidfdGetfd, spec.Overrides.LandlockABI = true, 6
	}
	return spec
}

// place is where a test runs programs: in a sandbox, or beside it.
type place struct {
	t       testing.TB
	starter spawn.Starter
	// box is nil outside a sandbox.
	box *sandbox.Sandbox
}

func outside(t testing.TB) place {
	needWorld(t)
	return place{t: t, starter: spawn.Local{}}
}

func open(t testing.TB, spec sandbox.Spec) place {
	t.Helper()
	box, err := sandbox.Open(t.Context(), spec)
	if errors.Is(err, sandbox.ErrNoTier) {
		testenv.Skip(t, "%v", err)
	}
	must(t, err)
	t.Cleanup(func() { must(t, box.Stop(context.Background(), true)) })
	return place{t, box, box}
}

// outcome is what a script printed, and what the sandbox stopped meanwhile.
type outcome struct {
	output  string
	blocked string
}

// sh runs a script, in which "$0" is the test binary. Its failure is part of its output.
func (p place) sh(script string, args ...string) (o outcome) {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.t.Context(), 4*testenv.Patience)
	defer cancel()
	blocked := p.watchRefusals()
	var out bytes.Buffer
	_ = spawn.Run(ctx, p.starter, append([]string{"sh", "-c", "exec 2>&1; " + script, testBinary(p.t)}, args...), nil, &out)
	return outcome{strings.TrimSpace(out.String()), blocked()}
}

func (p place) watchRefusals() func() string {
	if p.box == nil {
		return func() string { return "" }
	}
	before := p.box.Events()
	return func() string {
		var all []string
		for _, b := range p.box.Blocked(before) {
			if b.Kind == "network" {
				all = append(all, b.What)
			}
		}
		return strings.Join(all, " ")
	}
}

// client runs one of [clients].
func (p place) client(name string, args ...string) outcome {
	p.t.Helper()
	return p.sh(`exec "$0" `+clientRole+` "$@"`, append([]string{name}, args...)...)
}

// expect checks a client's output, and the refusals.
func (p place) expect(output, blocked, name string, args ...string) {
	p.t.Helper()
	if got, want := p.client(name, args...), (outcome{output, blocked}); got != want {
		p.t.Errorf("%s %q = %q, want %q", name, args, got, want)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func testBinary(t testing.TB) string {
	t.Helper()
	self, err := os.Executable()
	must(t, err)
	return self
}
