//go:build linux

package sandbox

import (
	"slices"
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/confine"
	settings "github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
	tiers "github.com/tmux-mcp/tmux-mcp/sandbox/internal/tier"
	"github.com/tmux-mcp/tmux-mcp/spawn"
)

// These tests stay on loopback. Those with other hosts are in test/network.

var defaultNetwork = Network{Allow: []string{Public}, Optional: true}

func networkWorld(t *testing.T, spec Spec) (*world, *Sandbox) {
	t.Helper()
	spec.Programs = append(spec.Programs, testBinary(t))
	box := open(t, spec)
	return &world{t: t, starter: box, workspace: spec.Workspace}, box
}

func TestIsolatedNetwork(t *testing.T) {
	t.Parallel()
	spec := newSpec(t, Namespaces)
	// So that the namespace alone has to hold.
	spec.Network, spec.Overrides = Network{Isolated: true}, settings.TestOverrides{NoLandlock: true, NoBroker: true}
	w, box := networkWorld(t, spec)
	for starter, want := range map[spawn.Starter]bool{spawn.Local{}: true, box: false} {
		w.starter = starter
		equal(t, "reached a loopback server", w.connects("tcp", "127.0.0.1:0"), want)
		equal(t, "reached an abstract socket", w.connects("unix", "@"+tempDir(t)), want)
		equal(t, "reached its own server", w.succeeds(`"$0" attempt loopback -`), true)
	}
}

func TestNetworkWithoutBroker(t *testing.T) {
	t.Parallel()
	eachTier(t, func(t *testing.T, tier Tier) {
		spec := newSpec(t, tier)
		spec.Network, spec.Overrides.NoBroker = defaultNetwork, true
		info := open(t, spec).Info()
		equal(t, "the network", info.Network.String(), "open")
		equal(t, "listed as a gap", slices.Contains(info.Gaps, tiers.GapLoopback), true)

		again, err := Open(t.Context(), spec)
		must(t, err)
		must(t, again.Close())
		spec.Network.Optional = false
		_, err = Open(t.Context(), spec)
		failsWith(t, err, "TMUX_MCP_NETWORK is open there and public here")

		spec.Name = "named"
		_, err = Open(t.Context(), spec)
		failsWith(t, err, "cannot enforce TMUX_MCP_NETWORK")
		spec.Network, spec.Publish = defaultNetwork, &Ports{}
		_, err = Open(t.Context(), spec)
		failsWith(t, err, "cannot enforce TMUX_MCP_PUBLISH")
	})
}

func TestBadNetworkEntry(t *testing.T) {
	t.Parallel()
	spec := newSpec(t, Auto)
	spec.Network.Allow = []string{"not a domain"}
	_, err := Open(t.Context(), spec)
	failsWith(t, err, "TMUX_MCP_NETWORK", "not a domain")
}

// Without pidfd_getfd the broker makes the sockets, and cannot see those that have connected.
func TestSocketGuardsWithEachKindOfBroker(t *testing.T) {
	t.Parallel()
	type variant struct {
		tier      Tier
		overrides settings.TestOverrides
	}
	for name, v := range map[string]variant{
		"namespaces":                   {Namespaces, settings.TestOverrides{NoLandlock: true}},
		"landlock":                     {Landlock, settings.TestOverrides{LandlockABI: confine.ABIRefer}},
		"landlock, no pidfd_getfd":     {Landlock, settings.TestOverrides{NoPidfdGetfd: true}},
		"old landlock, no pidfd_getfd": {Landlock, settings.TestOverrides{NoPidfdGetfd: true, LandlockABI: confine.ABIRefer}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			spec := newSpec(t, v.tier)
			spec.Network, spec.Overrides = defaultNetwork, v.overrides
			w, box := networkWorld(t, spec)
			outside := tempDir(t)
			equal(t, "reached its own server", w.succeeds(`"$0" attempt loopback -`), true)
			equal(t, "sent from a socket pair", w.delivers("pair", "unixgram", outside+"/pair"), false)
			equal(t, "sent on a socket that was in flight", w.delivers("in flight", "udp", "127.0.0.1:0"), false)
			equal(t, "connected with a swapped address", w.arrives("swap in connect"), false)
			equal(t, "sent with a swapped address", w.delivers("swap in sendmsg", "udp", "127.0.0.1:0"), false)
			// The race is not won every time, so a gap is not expected to show.
			if !slices.Contains(box.Info().Gaps, tiers.GapSendRace) {
				equal(t, "sent with a swapped descriptor", w.delivers("swap descriptors", "udp", "127.0.0.1:0"), false)
			}
		})
	}
	w := &world{t: t, starter: spawn.Local{}, workspace: tempDir(t)}
	equal(t, "sent from a socket pair with no sandbox", w.delivers("pair", "unixgram", w.workspace+"/pair"), true)
	equal(t, "sent on a socket that was in flight with no sandbox", w.delivers("in flight", "udp", "127.0.0.1:0"), true)
	equal(t, "sent with a swapped descriptor with no sandbox", w.delivers("swap descriptors", "udp", "127.0.0.1:0"), true)
}

func TestRefusedUnixSocketIsReported(t *testing.T) {
	t.Parallel()
	spec, outside := newSpec(t, Landlock), tempDir(t)
	mounted, closed := serveCanary(t, "unix", outside+"/mounted"), serveCanary(t, "unix", outside+"/closed")
	abstract := serveCanary(t, "unix", "@"+outside)
	spec.Mounts = []Mount{{Path: mounted, ReadOnly: true}}
	w, box := networkWorld(t, spec)
	const dial = `"$0" attempt dial unix "$1"`
	equal(t, "reached the mounted socket", w.prints(dial, mounted), true)
	equal(t, "reached one in the workspace", w.prints(dial, serveCanary(t, "unix", spec.Workspace+"/socket")), true)
	equal(t, "reached one outside by a link", w.prints(`ln -s "$1" link; "$0" attempt dial unix link`, closed), false)
	equal(t, "reached an abstract one", w.prints(dial, abstract), false)
	equal(t, "reached missing ones", w.succeeds(dial, outside+"/missing") || w.succeeds(dial, abstract+"/missing"), false)
	var blocked []string
	for _, b := range box.Blocked(Events{}) {
		blocked = append(blocked, string(b.Kind)+" "+b.What)
	}
	equal(t, "blocked", strings.Join(blocked, ", "), "network "+closed+", network "+abstract)
}
