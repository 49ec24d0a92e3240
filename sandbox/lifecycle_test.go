//go:build linux

package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/internal/sys/procfs"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/state"
	tiers "github.com/tmux-mcp/tmux-mcp/sandbox/internal/tier"
	"github.com/tmux-mcp/tmux-mcp/spawn"
)

func TestOpenAtOnceSharesOneSandbox(t *testing.T) {
	t.Parallel()
	spec := newSpec(t, Auto)
	boxes := make([]*Sandbox, 4)
	var all sync.WaitGroup
	for i := range boxes {
		all.Go(func() {
			var err error
			if boxes[i], err = Open(t.Context(), spec); err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
	adopted := open(t, spec)
	for _, box := range boxes {
		equal(t, "instance", box.record.ID, adopted.record.ID)
		must(t, box.Close())
	}
	sh(t, adopted, "true")
	infos, err := List(spec.StateDir)
	must(t, err)
	if len(infos) != 1 || infos[0].Name != "box" || !infos[0].Running || infos[0].Workspace != spec.Workspace {
		t.Errorf("List = %+v", infos)
	}
}

func TestOtherSettingsAreRefusedByName(t *testing.T) {
	t.Parallel()
	spec := newSpec(t, Landlock)
	open(t, spec)
	var opening sync.WaitGroup
	for setting, change := range map[string]func(*Spec){
		"TMUX_MCP_SANDBOX is landlock there and auto here": func(s *Spec) { s.Tier = Auto },
		"TMUX_MCP_WORKSPACE is":                            func(s *Spec) { s.Workspace = tempDir(t) },
		"TMUX_MCP_WORKSPACE_MODE":                          func(s *Spec) { s.Mode = ReadOnly },
		"TMUX_MCP_MOUNTS":                                  func(s *Spec) { s.Mounts = []Mount{{Path: tempDir(t)}} },
		"TMUX_MCP_WRITABLE_HOOKS":                          func(s *Spec) { s.WritableHooks = true },
		"TMUX_MCP_PASS_ENV":                                func(s *Spec) { s.PassEnv = []string{"A"} },
		"TMUX_MCP_NETWORK is open there and none here":     func(s *Spec) { s.Network.Isolated = true },
		"TMUX_MCP_IMAGE":                                   func(s *Spec) { s.Image.Digest = "sha256:1" },
		"TMUX_MCP_MEMORY":                                  func(s *Spec) { s.Limits.Memory = 1 << 30 },
		"TMUX_MCP_CPUS":                                    func(s *Spec) { s.Limits.CPUs = 0.5 },
		"TMUX_MCP_PIDS":                                    func(s *Spec) { s.Limits.Pids = 99 },
		"token must be hidden":                             func(s *Spec) { s.Hidden = []string{s.Workspace + "/token"} },
	} {
		other := spec
		change(&other)
		opening.Go(func() { // each waits a second for the first handle to close
			if _, err := Open(t.Context(), other); err == nil || !strings.Contains(err.Error(), setting) || !strings.Contains(err.Error(), "tmux-mcp stop box") {
				t.Errorf("%s: got %v", setting, err)
			}
		})
	}
	opening.Wait()
	// The same place by another name, and a secret that it cannot see anyway.
	link := filepath.Join(tempDir(t), "link")
	must(t, os.Symlink(spec.Workspace, link))
	spec.Workspace, spec.Hidden = link+"/", []string{tempDir(t)}
	open(t, spec)
}

func TestAutoTakesTheStrongest(t *testing.T) {
	t.Parallel()
	spec := newSpec(t, Auto)
	spec.Overrides.NoNamespaces = true
	box := open(t, spec)
	info := box.Info()
	if info.Tier != Landlock || len(info.Skipped) != 1 || info.Skipped[0].Tier != Namespaces || info.Skipped[0].Fix == "" {
		t.Errorf("Info = %+v, want landlock and why", info)
	}

	spec.Name, spec.Overrides.NoLandlock = "next", true
	_, err := Open(t.Context(), spec)
	failsWith(t, err, "namespaces tier is unavailable", "landlock tier is unavailable", "TMUX_MCP_SANDBOX=off")
	equal(t, "a failed start leaves a directory", paths.Exists(string(state.DirOf(spec.StateDir, "next"))), false)
	spec.InImage = true
	equal(t, "tier in the image", open(t, spec).Info().Tier, Container)
}

func TestUnenforceableSettingsStopTheStart(t *testing.T) {
	t.Parallel()
	for says, change := range map[string]func(*Spec){
		"TMUX_MCP_WORKSPACE_MODE=overlay": func(s *Spec) { s.Mode = Overlay },
		"TMUX_MCP_IMAGE":                  func(s *Spec) { s.Image.Root = s.Workspace },
		"TMUX_MCP_NETWORK":                func(s *Spec) { s.Network.Isolated, s.Overrides.NoBroker = true, true },
		"cannot hide":                     func(s *Spec) { s.StateDir = s.Workspace + "/state" },
		"read-only inside the writable": func(s *Spec) {
			s.Mounts = []Mount{{Path: filepath.Dir(writeFile(t, s.Workspace+"/sub/f", "")), ReadOnly: true}}
		},
		"a read-only workspace":      func(s *Spec) { s.Tier, s.InImage, s.Mode = Container, true, ReadOnly },
		"outside the tmux-mcp image": func(s *Spec) { s.Tier = Container },
		"cannot name a sandbox":      func(s *Spec) { s.Name = "../up" },
		"an existing directory":      func(s *Spec) { s.Workspace += "/missing" },
		"undo its confinement":       func(s *Spec) { s.Mounts = []Mount{{Path: "/"}} },
		"own state":                  func(s *Spec) { s.Workspace = s.StateDir },
		"at least 32 MiB":            func(s *Spec) { s.Limits.Memory = 1 },
	} {
		spec := newSpec(t, Auto)
		spec.Overrides.NoNamespaces = true
		change(&spec)
		_, err := Open(t.Context(), spec)
		failsWith(t, err, says)
	}
}

// A sandbox that can make the next start fail must not get a weaker tier by it.
func TestABrokenStartDoesNotWeakenTheTier(t *testing.T) {
	t.Parallel()
	spec := newSpec(t, Namespaces)
	open(t, spec)
	spec.Name, spec.Tier = "next", Auto
	spec.Hidden = []string{spec.Workspace + "/missing"}
	_, err := Open(t.Context(), spec)
	failsWith(t, err, "start the namespaces sandbox", "does not exist yet")

	// This one fails while mounting: nothing can be made below a file.
	spec.Hidden, spec.Image = nil, Image{Root: busyboxImage(t)}
	must(t, os.RemoveAll(spec.Image.Root+"/etc"))
	writeFile(t, spec.Image.Root+"/etc", "")
	_, err = Open(t.Context(), spec)
	failsWith(t, err, "start the namespaces sandbox")
}

func TestProbe(t *testing.T) {
	t.Parallel()
	spec := newSpec(t, Landlock)
	spec.Overrides.NoNamespaces = true
	open(t, spec)
	found := Probe(t.Context(), spec)
	if len(found) != 3 || found[0].Problem == "" || found[0].Fix == "" ||
		found[1].Problem != "" || !slices.Contains(found[1].Gaps, tiers.GapProcesses) || found[2].Problem == "" {
		t.Errorf("Probe = %+v", found)
	}
	left, err := filepath.Glob(spec.StateDir + "/probe*")
	must(t, err)
	equal(t, "directories left", len(left), 0)
}

// startDaemons leaves processes that resist a polite end, and returns the pids
// of everything that belongs to the sandbox.
func startDaemons(t *testing.T, box *Sandbox) []int {
	t.Helper()
	tmuxIn(t, box, "new", "-d", "cat")
	sh(t, box, `trap '' TERM HUP; (setsid sleep 100 >/dev/null 2>&1 &)`)
	pids := []int{keeperPID(t, box), box.record.SpawnerPID}
	for _, p := range members(box) {
		pids = append(pids, p.PID)
	}
	if len(pids) < 5 {
		t.Fatalf("only %v are running", pids)
	}
	return pids
}

func ended(pids []int) bool {
	return !slices.ContainsFunc(procfs.All(), func(p procfs.Process) bool { return slices.Contains(pids, p.PID) && p.State != 'Z' })
}

func leftNothing(t *testing.T, box *Sandbox) {
	t.Helper()
	equal(t, "its directory is left", paths.Exists(string(box.dir)), false)
	for _, dir := range box.record.Cgroups {
		equal(t, dir+" is left", paths.Exists(dir), false)
	}
	equal(t, "a mount is left", strings.Contains(readFile("/proc/self/mountinfo"), string(box.dir)), false)
}

func TestStopLeavesNothing(t *testing.T) {
	t.Parallel()
	eachTier(t, func(t *testing.T, tier Tier) {
		spec := newSpec(t, tier)
		spec.Limits = Limits{Pids: 500, PidsOptional: true}
		box := open(t, spec)
		pids := startDaemons(t, box)
		sh(t, box, `mkdir -p ~/closed/inner && chmod 0 ~/closed/inner ~/closed`)
		running, err := box.Start(t.Context(), spawn.Command{Argv: []string{"sleep", "100"}})
		must(t, err)

		must(t, Stop(t.Context(), spec.StateDir, spec.Name, false))
		equal(t, "its processes ended", ended(pids[1:]), true)
		equal(t, "code of what was running", exitCode(running.Wait()), 137)
		leftNothing(t, box)
		_, err = Find(spec.StateDir, spec.Name)
		equal(t, "Find says not found", errors.Is(err, ErrNotFound), true)

		// The old handle must not lead into a new sandbox of the same name.
		open(t, spec)
		_, err = try(t, box, "true")
		equal(t, "Start says stopped", errors.Is(err, ErrStopped), true)
		equal(t, "Running", box.Running(), false)
	})
}

func TestCrashes(t *testing.T) {
	t.Parallel()
	eachTier(t, func(t *testing.T, tier Tier) {
		for victim := range 2 { // the keeper, the spawner
			spec := newSpec(t, tier)
			spec.Limits = Limits{Pids: 500, PidsOptional: true}
			box := open(t, spec)
			pids := startDaemons(t, box)
			must(t, unix.Kill(pids[victim], unix.SIGKILL))
			testenv.Eventually(t, "everything to end", func() bool { return ended(pids) && !box.Running() })
			testenv.Eventually(t, "a sweep to clear it", func() bool {
				_, _ = Sweep(t.Context(), spec.StateDir, 0)
				return !paths.Exists(string(box.dir))
			})
			leftNothing(t, box)
		}
	})
}

func TestOnlyTheDefaultSandboxKeepsItsHome(t *testing.T) {
	t.Parallel()
	spec := newSpec(t, Auto)
	for name, kept := range map[string]bool{DefaultName(spec.Workspace): true, "named": false} {
		spec.Name = name
		box := open(t, spec)
		sh(t, box, "touch ~/mine")
		must(t, box.Stop(t.Context(), false))
		equal(t, name+" kept its home", paths.Exists(open(t, spec).dir.Home()+"/mine"), kept)
	}
}

func TestSweepNeverEndsWork(t *testing.T) {
	t.Parallel()
	eachTier(t, func(t *testing.T, tier Tier) {
		spec := newSpec(t, tier)
		box := open(t, spec)
		sweeps := func(idle time.Duration) bool {
			stopped, err := Sweep(t.Context(), spec.StateDir, idle)
			must(t, err)
			return len(stopped) > 0
		}
		runs := func(name string) bool {
			return slices.ContainsFunc(members(box), func(p procfs.Process) bool { return p.Name == name && p.State == 'S' })
		}
		testenv.Need(t, "bash")
		tmuxIn(t, box, "set", "-g", "default-shell", "/bin/sh", ";", "new", "-d", "sh", "-i", ";", "pipe-pane", "exec tee "+box.SharedDir()+"/spool")
		testenv.Eventually(t, "an idle shell", func() bool { return runs("sh") && runs("tee") })
		equal(t, "swept with a handle open", sweeps(time.Nanosecond), false)
		must(t, box.Close())
		equal(t, "swept when lately used", sweeps(time.Hour), false)

		// A script that waits with no process below it.
		const script = "bash -c 'read -t 100'"
		for work, name := range map[string]string{
			"sleep 100": "sleep", "sleep 100 &": "sleep", "(setsid sleep 100 &)": "sleep", "tmux run -b 'exec 2>&-; sleep 100; true'": "sleep",
			script: "bash", `tmux neww -d ` + script: "bash",
		} {
			tmuxIn(t, box, "send-keys", work, "Enter")
			testenv.Eventually(t, work, func() bool { return runs(name) })
			equal(t, "swept during "+work, sweeps(time.Nanosecond), false)
			for _, p := range members(box) {
				if p.Name == name {
					must(t, unix.Kill(p.PID, unix.SIGKILL))
				}
			}
			testenv.Eventually(t, "its end", func() bool { return !runs(name) })
		}
		testenv.Eventually(t, "the idle sandbox to be swept", func() bool { return sweeps(time.Nanosecond) })
		leftNothing(t, box)
	})
}

func TestNumberOfSandboxesIsCapped(t *testing.T) {
	t.Parallel()
	spec := newSpec(t, Landlock)
	spec.MaxSandboxes = 1
	first := open(t, spec)
	open(t, spec)
	spec.Name = "second"
	_, err := Open(t.Context(), spec)
	failsWith(t, err, "which is the limit")
	must(t, first.Stop(t.Context(), false))
	open(t, spec)
}

func TestUnreadableRecords(t *testing.T) {
	t.Parallel()
	spec := newSpec(t, Auto)
	record := state.DirOf(spec.StateDir, spec.Name).RecordFile()
	writeFile(t, record, fmt.Sprintf(`{"version":%d,"spec":[]}`, state.RecordVersion+1))
	_, err := Open(t.Context(), spec)
	failsWith(t, err, "newer tmux-mcp")
	_, err = List(spec.StateDir)
	failsWith(t, err, "newer tmux-mcp")

	writeFile(t, record, "{")
	failsWith(t, Stop(t.Context(), spec.StateDir, spec.Name, false), "damaged", "stop --force box")
	must(t, Stop(t.Context(), spec.StateDir, spec.Name, true))
	equal(t, "the record is left", paths.Exists(record), false)
}
