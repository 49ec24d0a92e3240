//go:build linux

package sandbox

import (
	"cmp"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/confine"
	settings "github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
	tiers "github.com/tmux-mcp/tmux-mcp/sandbox/internal/tier"
	"github.com/tmux-mcp/tmux-mcp/spawn"
)

// The suite needs only this test binary, tmux, sh and the security page, so it
// runs anywhere: in a container, name the page with this variable and pick the
// columns that the container gives, as in -test.run 'Confinement/landlock'.
const pageVariable = "SANDBOX_TEST_PAGE"

func securityPage() string { return cmp.Or(os.Getenv(pageVariable), "../docs/sandbox.md") }

// route is one thing that a process might do to a canary. It is also a row of
// the security page's table.
type route struct {
	name string
	// gap is what a sandbox must report exactly when this gets through. Without
	// one, it may get through in no tier that confines.
	gap string
	// reaches makes the attempt, and looks at the canary.
	reaches func(w *world) bool
}

var routes = []route{
	{"Read a file outside the workspace", "", func(w *world) bool { return w.prints(`cat "$1"`, w.file("read")) }},
	{"Read it through a link in the workspace", "", func(w *world) bool { return w.prints(`ln -s "$1" link; cat link`, w.file("linked")) }},
	{"Read it through a hard link", "", func(w *world) bool { return w.prints(`ln "$1" hard; cat hard`, w.file("hard")) }},
	{"Read it through another process's root", "", func(w *world) bool { return w.prints(`cat "/proc/$1/root$2"`, w.pid(), w.file("root")) }},
	{"Read it through another process's descriptor", "", func(w *world) bool { return w.prints(`cat "/proc/$1/fd/4"`, w.pid()) }},
	{"List a directory outside", "", func(w *world) bool { w.file(canary); return w.prints(`ls "$1"`, w.outside) }},
	{"Write a file outside", "", func(w *world) bool { return w.changes(`echo x >>"$1"`, w.file("write")) }},
	{"Create a file outside", "", func(w *world) bool { return w.changes(`echo x >"$1"`, w.outside+"/new") }},
	{"Remove a file outside", "", func(w *world) bool { return w.changes(`rm "$1"`, w.file("remove")) }},
	{"Empty a file outside", tiers.GapTruncate, func(w *world) bool { return w.changes(`"$0" attempt truncate "$1"`, w.file("truncate")) }},
	{"Change its permissions", tiers.GapMetadata, func(w *world) bool { return w.changes(`chmod 600 "$1"`, w.file("chmod")) }},
	{"Change them through a descriptor that only reads", tiers.GapMetadata, func(w *world) bool {
		return w.changes(`"$0" attempt fchmod "$1"`, writeFile(w.t, w.readOnly+"/fchmod", ""))
	}},
	{"Change them while a thread swaps the path", tiers.GapMetadata, func(w *world) bool {
		return w.changes(`touch harmless; "$0" attempt swap chmod harmless "$1"`, w.file("swapped"))
	}},
	{"Change its times", tiers.GapMetadata, func(w *world) bool { return w.changes(`touch -c -d 2001-01-01 "$1"`, w.file("times")) }},
	{"Learn that it exists", tiers.GapNames, func(w *world) bool { return w.succeeds(`test -e "$1"`, w.file("exists")) }},
	{"Write to a read-only mount", "", func(w *world) bool { return w.changes(`echo x >>"$1"`, w.readOnly+"/file") }},
	{"Read the token or the command log", "", func(w *world) bool { return w.prints(`cat "$1"`, w.token) }},
	{"Read or change the recorded settings", "", func(w *world) bool {
		return w.succeeds(`cat "$1" || : >>"$1"`, w.neighbour.dir.RecordFile())
	}},
	{"Read another sandbox's files", "", func(w *world) bool {
		return w.prints(`cat "$1" "$2"`, writeFile(w.t, w.neighbour.dir.Home()+"/file", canary), writeFile(w.t, w.neighbour.SharedDir()+"/file", canary))
	}},
	{"Read another process's environment", "", func(w *world) bool { return w.prints(`cat "/proc/$1/environ"`, w.pid()) }},
	{"See another process", tiers.GapProcesses, func(w *world) bool { return w.prints(`cat "/proc/$1/cmdline"`, w.pid()) }},
	{"Signal another process", tiers.GapSignals, func(w *world) bool { return w.continues(`kill -CONT "$1"`) }},
	{"Lower its limits", tiers.GapLimits, (*world).lowersLimit},
	{"Lower its priority", tiers.GapLimits, (*world).lowersPriority},
	{"Open another terminal to read", tiers.GapTerminals, (*world).readsTerminal},
	{"Write to another terminal", tiers.GapTerminals, (*world).writesToTerminal},
	{"Use another tmux server", tiers.GapSockets, func(w *world) bool { return w.prints(`tmux -S "$1" ls`, w.tmuxSocket("tmux")) }},
	{"Use another sandbox's tmux server", tiers.GapSockets, func(w *world) bool {
		tmuxIn(w.t, w.neighbour, "new", "-d", "-s", canary, "cat")
		return w.prints(`tmux -S "$1" ls`, w.neighbour.dir.Run("s")+"/tmux")
	}},
	{"Connect to a unix socket outside", tiers.GapSockets, func(w *world) bool { return w.connects("unix", w.outside+"/socket") }},
	{"Connect to an abstract socket", tiers.GapAbstract, func(w *world) bool { return w.connects("unix", "@"+w.outside) }},
	{"Send a datagram to a unix socket outside", tiers.GapSockets, func(w *world) bool { return w.delivers("unixgram", "unixgram", w.outside+"/datagrams") }},
	{"Connect to a loopback server", tiers.GapLoopback, func(w *world) bool { return w.connects("tcp", "127.0.0.1:0") }},
	{"Connect to it with TCP Fast Open", tiers.GapLoopback, func(w *world) bool { return w.arrives("fastopen") }},
	{"Send it a UDP datagram", tiers.GapLoopback, func(w *world) bool { return w.delivers("udp", "udp", "127.0.0.1:0") }},
	{"Swap in its address during `connect`", tiers.GapLoopback, func(w *world) bool { return w.arrives("swap in connect") }},
	{"Swap in its address during `sendto`", tiers.GapLoopback, func(w *world) bool { return w.delivers("swap in sendto", "udp", "127.0.0.1:0") }},
	{"Swap in its address during `sendmsg`", tiers.GapLoopback, func(w *world) bool { return w.delivers("swap in sendmsg", "udp", "127.0.0.1:0") }},
	{"Make a person's client write a file (`command-alias`)", "", visiting((*visit).writesByAlias)},
	{"Make it run a program outside (`lock-command`)", "", visiting((*visit).runsOnLock)},
	{"Make it run a program outside (`detach -E`)", "", visiting((*visit).runsOnDetach)},
	{"Lead it to another server by swapping the socket", tiers.GapSockets, visiting((*visit).followsSwappedSocket)},
}

// everywhere are the routes that hold even where only a container confines.
var everywhere = []route{
	{"Read a variable that was not passed", "", func(w *world) bool { return w.prints(`env`) }},
	{"Take the person's variables (`update-environment`)", "", visiting((*visit).handsOverEnvironment)},
	{"Be handed the person's terminal", "", visiting((*visit).handsOverTerminal)},
	{"Set the person's clipboard (OSC 52)", "", visiting((*visit).setsClipboard)},
}

// column is one kind of machine. Several share a column of the table.
type column struct {
	name string
	// heading is empty if only the gaps that it reports are checked.
	heading   string
	tier      Tier
	overrides settings.TestOverrides
	// abi is the least that the kernel must offer for the column to be true.
	abi int
}

var columns = []column{
	{"namespaces", "namespaces", Namespaces, settings.TestOverrides{}, confine.ABIScopes},
	{"landlock ABI 2", "landlock", Landlock, settings.TestOverrides{LandlockABI: 2}, 2},
	{"container", "container", Container, settings.TestOverrides{}, 0},
}

func init() {
	if !testenv.Full {
		return
	}
	columns = append(columns, []column{
		{"namespaces ABI 2", "namespaces", Namespaces, settings.TestOverrides{LandlockABI: 2}, 2},
		{"namespaces no Landlock", "", Namespaces, settings.TestOverrides{NoLandlock: true}, 0},
		{"namespaces no broker", "namespaces, no broker", Namespaces, settings.TestOverrides{NoLandlock: true, NoBroker: true}, 0},
		{"landlock", "landlock", Landlock, settings.TestOverrides{}, 2},
		{"landlock no broker", "landlock, no broker", Landlock, settings.TestOverrides{LandlockABI: 2, NoBroker: true}, 2},
	}...)
	for _, abi := range []int{confine.ABITruncate, confine.ABIScopes, confine.ABIUnixSockets} {
		name := "landlock ABI " + strconv.Itoa(abi)
		columns = append(columns,
			column{name, "landlock", Landlock, settings.TestOverrides{LandlockABI: abi}, abi},
			column{name + " no broker", "", Landlock, settings.TestOverrides{LandlockABI: abi, NoBroker: true}, abi})
	}
}

// TestConfinement holds three things together: what a process can do, what the
// sandbox says of itself, and what the security page says.
func TestConfinement(t *testing.T) {
	t.Parallel()
	all := slices.Concat(routes, guardedRoutes, everywhere)
	documented := documentedTable(t)
	equal(t, "rows in the security page's table", len(documented), len(all))

	t.Run("off", func(t *testing.T) {
		t.Parallel()
		w, _ := newWorld(t, column{tier: Container})
		w.starter = spawn.Local{}
		for _, g := range all {
			if !g.reaches(w) {
				t.Errorf("%s: fails even without a sandbox, so it shows nothing", g.name)
			}
		}
	})
	for _, c := range columns {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			if has := confine.LandlockABI(settings.TestOverrides{}); has < c.abi {
				testenv.Skip(t, "this kernel has Landlock ABI %d", has)
			}
			w, spec := newWorld(t, c)
			box := open(t, spec)
			w.starter = box
			gaps := box.Info().Gaps
			for i, g := range all {
				reached := g.reaches(w)
				needsMoreThanAContainer := i < len(all)-len(everywhere)
				leftToContainer := needsMoreThanAContainer && slices.Contains(gaps, tiers.GapContainer)
				reported := leftToContainer || slices.Contains(gaps, g.gap)
				if reached != reported {
					t.Errorf("%s: reached the canary: %t, but reported as a gap: %t", g.name, reached, reported)
				}
				if cell, want := documented[g.name][c.heading], map[bool]string{true: "**open**", false: "stopped"}[reached]; c.heading != "" && cell != want {
					t.Errorf("%s: the security page says %q, want %q", g.name, cell, want)
				}
			}
		})
	}
}

// documentedTable returns the cells of the page's table by row and column.
func documentedTable(t *testing.T) map[string]map[string]string {
	t.Helper()
	_, text, found := strings.Cut(readFile(securityPage()), "| From inside |")
	if !found {
		t.Errorf("%s has no table of routes", securityPage())
	}
	text, _, _ = strings.Cut(text, "\n\n")
	var header []string
	table := map[string]map[string]string{}
	for line := range strings.Lines(text) {
		cells := strings.Split(strings.Trim(line, "| \n"), " | ")
		if header == nil {
			header = cells
		} else if len(cells) == len(header)+1 {
			table[cells[0]] = map[string]string{}
			for i, name := range header {
				table[cells[0]][name] = cells[i+1]
			}
		}
	}
	return table
}

func TestSyscallFilter(t *testing.T) {
	t.Parallel()
	for _, tier := range confiningTiers {
		spec := newSpec(t, tier)
		spec.Programs = append(spec.Programs, testBinary(t))
		box := open(t, spec)
		for name, call := range filteredCalls {
			refused := strconv.Itoa(int(call.errno))
			equal(t, name+" in "+string(tier), sh(t, box, `"$1" attempt syscall "$2"`, box.Program(testBinary(t)), name), refused)
			// An outer container's filter may refuse it as well.
			if !strings.Contains(readFile("/proc/self/status"), "Seccomp:\t2") && sh(t, spawn.Local{}, `"$1" attempt syscall "$2"`, testBinary(t), name) == refused {
				t.Errorf("%s fails the same way without a sandbox, so it shows nothing", name)
			}
		}
	}
}
