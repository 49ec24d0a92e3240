// Package undo_test checks a command's changes and undo, through the built binary.
package undo_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

// setup is a tier and a user.
type setup struct {
	tier string
	// ordinary drops root's rights, if the tests have them.
	ordinary bool
}

var setups = []setup{{"namespaces", true}, {"landlock", true}, {"namespaces", false}, {"landlock", false}}

// eachSetup runs a test in each setup, or in a quick run in one with an ordinary user.
func eachSetup(t *testing.T, test func(*testing.T, setup)) {
	t.Helper()
	t.Parallel()
	for _, s := range testenv.QuickOrFull(testenv.Sample(t, 1, setups[:2]), setups) {
		t.Run(fmt.Sprintf("%s-ordinary=%t", s.tier, s.ordinary), func(t *testing.T) {
			t.Parallel()
			test(t, s)
		})
	}
}

// world is a workspace, with an agent in a sandbox and a person outside.
type world struct {
	*e2e.Env
	t     testing.TB
	agent *e2e.Server
}

// newWorld runs a script in the workspace before the sandbox starts.
func newWorld(t testing.TB, s setup, script string, vars ...string) *world {
	t.Helper()
	testenv.Need(t, "git")
	w := &world{Env: e2e.NewEnv(t, append(vars, "TMUX_MCP_SANDBOX="+s.tier)...), t: t}
	if s.ordinary {
		w.Unprivileged()
	}
	w.person(`git config --global user.name a; git config --global user.email a@example.com; git config --global init.defaultBranch main`)
	w.person(script)
	w.agent = w.Start()
	return w
}

// repository has a commit, and work of each kind that git has no copy of.
const repository = `git init -q; mkdir -p src/deep docs; echo one >src/a.txt; echo two >src/deep/b.txt; echo doc >docs/c.md
printf '.env\nnode_modules/\nout/\n' >.gitignore; git add -A; git commit -qm first
echo edited >>src/a.txt; echo staged >docs/d.md; git add docs/d.md; echo draft >notes.txt; echo KEY=1 >.env; chmod 600 .env
mkdir -p empty node_modules/p; echo p >node_modules/p/index.js; ln -s src/a.txt link; echo 'echo hi' >run.sh; chmod 755 run.sh
`

// person runs a script outside, which must succeed.
func (w *world) person(script string) string {
	w.t.Helper()
	out := w.RunCommand(w.Command(e2e.Program("/bin/bash"), e2e.Flags("-ec", script)))
	if out.Code != 0 {
		w.t.Fatalf("exit %d outside: %s\n%s", out.Code, script, out.Stdout+out.Stderr)
	}
	return strings.TrimSpace(out.Stdout)
}

type changes struct {
	Created, Modified, Deleted int
	Files                      []string
	Irreversible               bool
}

type result struct {
	ID       string `json:"command_id"`
	Status   string
	ExitCode int `json:"exit_code"`
	Output   string
	Pane     string
	Changes  *changes
	Notes    []string
}

// files returns the lines of a result's changes.
func (r result) files() string {
	if r.Changes == nil {
		return ""
	}
	return strings.Join(r.Changes.Files, ", ")
}

// run runs a command inside, which must succeed.
func (w *world) run(command string) result {
	w.t.Helper()
	r := e2e.Call[result](w.agent, "run", e2e.Args{"command": command})
	if r.Status != "completed" || r.ExitCode != 0 {
		w.t.Fatalf("%s: %+v", command, r)
	}
	return r
}

func (w *world) undo(args e2e.Args) result {
	w.t.Helper()
	return e2e.Call[result](w.agent, "undo", args)
}

// cli runs the program as the person, and returns its output. It must succeed.
func (w *world) cli(args ...string) string {
	w.t.Helper()
	out := w.Run(args...)
	if out.Code != 0 {
		w.t.Fatalf("%v: exit %d\n%s", args, out.Code, out.Stderr)
	}
	return out.Stdout
}

// refused checks that the agent's undo fails with some words, and changes nothing.
func (w *world) refused(args e2e.Args, parts ...string) {
	w.t.Helper()
	before := w.snapshot()
	w.agent.Fails("undo", args, parts...)
	w.is(before)
}

// await waits for a file in the workspace to have some text.
func (w *world) await(path, text string) {
	w.t.Helper()
	testenv.Eventually(w.t, path+" to have "+text, func() bool {
		data, err := os.ReadFile(filepath.Join(w.Workspace, path))
		return err == nil && strings.Contains(string(data), text)
	})
}

// spawnerPID returns the first process of the test's own sandbox.
func (w *world) spawnerPID() int {
	w.t.Helper()
	records, _ := filepath.Glob(filepath.Join(w.State, "sandboxes", "*", "sandbox.json"))
	var record struct {
		PID int `json:"spawner_pid"`
	}
	if len(records) != 1 || json.Unmarshal([]byte(w.Read(records[0])), &record) != nil || record.PID <= 1 {
		w.t.Fatalf("no single sandbox runs: %v", records)
	}
	return record.PID
}

// snapshot has each path's mode, and its content or target.
type snapshot map[string]string

func snapshotOf(t testing.TB, dir string) snapshot {
	t.Helper()
	s := snapshot{}
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		content, _ := os.Readlink(path)
		if info.Mode().IsRegular() {
			data, readErr := os.ReadFile(path)
			content, err = fmt.Sprintf("%.20q %d %x", data, len(data), crc32.ChecksumIEEE(data)), readErr
		}
		s[strings.TrimPrefix(path, dir+"/")] = info.Mode().String() + " " + content
		return err
	})
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		t.Fatal(err)
	}
	return s
}

// snapshot leaves out git's index, which a refresh changes, and its objects, of which undo leaves the new ones.
func (w *world) snapshot() snapshot {
	w.t.Helper()
	s := snapshotOf(w.t, w.Workspace)
	maps.DeleteFunc(s, func(path, _ string) bool { return path == ".git/index" || strings.HasPrefix(path, ".git/objects/") })
	return s
}

// differences returns the paths at which two snapshots differ.
func (s snapshot) differences(other snapshot) (paths []string) {
	for _, one := range []snapshot{s, other} {
		for path := range one {
			if s[path] != other[path] {
				paths = append(paths, path)
			}
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

func (s snapshot) describe(want snapshot) (text string) {
	for _, path := range s.differences(want) {
		text += fmt.Sprintf("\n%s is %q, want %q", path, s[path], want[path])
	}
	return text
}

// is checks the workspace's state.
func (w *world) is(want snapshot) {
	w.t.Helper()
	if text := w.snapshot().describe(want); text != "" {
		w.t.Fatalf("the workspace differs:%.3000s", text)
	}
}
