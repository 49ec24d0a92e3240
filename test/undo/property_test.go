package undo_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

var (
	seed   = flag.Uint64("seed", 1, "chooses the random operations")
	rounds = flag.Int("rounds", testenv.QuickOrFull(40, 400), "how many commands to run")
)

// generator makes shell commands. They cannot leave the working directory: each path and each
// link's target is made of the names a to d, and a link's target has no other part.
type generator struct{ *rand.Rand }

func (g generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g generator) name() string { return g.pick("a", "b", "c", "d") }

func (g generator) path() string {
	return filepath.Join(g.name(), g.pick("", g.name()), g.pick("", "", g.name()))
}

func (g generator) operation() string {
	return strings.NewReplacer("P", g.path(), "Q", g.path(), "N", g.name(), "X", fmt.Sprint(g.Uint32()), "S", g.pick("9", "70000", "200000")).Replace(g.pick(
		"echo X >P", "echo X >P", "echo X >>P", "yes X | head -c S >P", "truncate -s 3 P", "sed -i s/1/X/ P", "cp -T --preserve=mode P Q",
		"{ echo X; mv -T P Q; echo X; } >>P", "mkdir -p P", "mkdir -p P && echo X >P/N", "mkdir -p P && tee P/{1..40} <<<X",
		"rm P", "rm -rf P", "rmdir P", "mv -T P Q", "mv -T P Q", "mv -T P tmp && mv -T Q P; mv -T tmp Q; rm -rf tmp",
		"ln -T P Q", "ln -sfT N P", "chmod 755 P", "chmod 700 P", "chmod 555 P", "touch P",
	))
}

func (g generator) script(most int) string {
	operations := make([]string, 1+g.IntN(most))
	for i := range operations {
		operations[i] = g.operation()
	}
	return "{ " + strings.Join(operations, "; ") + "; } </dev/null &>/dev/null || true"
}

// entry is what a command or an undo did.
type entry struct {
	id            string
	before, after snapshot
}

// crash kills the test's sandbox, and waits until it is gone.
func (w *world) crash() {
	w.t.Helper()
	if err := syscall.Kill(w.spawnerPID(), syscall.SIGKILL); err != nil {
		w.t.Fatal(err)
	}
	testenv.Eventually(w.t, "the sandbox to end", func() bool {
		running, _ := filepath.Glob(filepath.Join(w.State, "sandboxes", "*", "run"))
		return len(running) == 0
	})
}

// TestRandomUndos applies random commands to a random tree, with the person's edits in between and
// kills at random moments. Each undo must restore exactly what its command changed, or change nothing.
func TestRandomUndos(t *testing.T) {
	eachSetup(t, func(t *testing.T, s setup) {
		g := generator{rand.New(rand.NewPCG(*seed, uint64(len(t.Name()))))}
		m := model{world: newWorld(t, s, g.script(60)), generator: g, outcomes: map[string]int{}}
		for range *rounds {
			isUntouched := m.command()
			for g.IntN(4) == 0 {
				script := g.script(2)
				t.Log("person:", script)
				m.person(script)
				isUntouched = false
			}
			if g.IntN(3) > 0 {
				m.undo(m.history[len(m.history)-1], isUntouched)
			}
			if g.IntN(3) == 0 {
				m.undo(m.history[max(0, len(m.history)-1-g.IntN(6))], false)
			}
		}
		t.Log(m.outcomes)
		if m.outcomes["restored"] < *rounds/8 || m.outcomes["refused"] < *rounds/100 {
			t.Errorf("the outcomes are too one-sided to show anything: %v", m.outcomes)
		}
	})
}

type model struct {
	*world
	generator
	history  []entry
	outcomes map[string]int
}

// command runs a random one, and reports whether it ran to its end.
func (m *model) command() (completed bool) {
	e, script := entry{before: m.snapshot()}, m.script(8)
	if m.IntN(12) > 0 {
		r := m.run(script)
		e.id, e.after = r.ID, m.snapshot()
		m.t.Log(e.id, script, r.files())
		e2e.Equal(m.t, "whether it has changes", r.Changes != nil, len(e.before.differences(e.after)) > 0)
		m.history = append(m.history, e)
		return true
	}
	script = m.script(40)
	m.run(`true`)
	e.id = e2e.Call[result](m.agent, "run", e2e.Args{"command": script, "timeout": 0}).ID
	time.Sleep(time.Duration(m.IntN(20_000)) * time.Microsecond)
	m.crash()
	m.agent.OK("wait", e2e.Args{"command_id": e.id})
	m.t.Log(e.id, "killed:", script)
	e.after = m.snapshot()
	m.history = append(m.history, e)
	m.outcomes["sandbox killed"]++
	return false
}

var undoID = regexp.MustCompile(`undo_[0-9a-f]+\n$`)

func (m *model) undo(e entry, mustWork bool) {
	now, changed := m.snapshot(), e.before.differences(e.after)
	want, losesWork := maps.Clone(now), false
	for _, path := range changed {
		losesWork = losesWork || now[path] != e.after[path] && now[path] != e.before[path] && now[path] != ""
		if want[path] = e.before[path]; want[path] == "" {
			delete(want, path)
		}
	}
	var out e2e.Outcome
	isKilled := m.IntN(4) == 0
	if isKilled {
		m.killUndo(e.id)
	} else {
		out = m.Run("undo", e.id)
	}
	got := m.snapshot()
	m.t.Logf("undo %s, killed: %t: %s%s", e.id, isKilled, out.Stdout, out.Stderr)
	switch isUnchanged := len(got.differences(now)) == 0; {
	case len(changed) == 0 && isUnchanged:
	case isKilled && isUnchanged:
		m.outcomes["killed, nothing done"]++
	case out.Code != 0 && isUnchanged && !mustWork:
		m.outcomes["refused"]++
	case out.Code != 0 || losesWork || len(got.differences(want)) > 0:
		m.t.Fatalf("exit %d, loses work: %t%s", out.Code, losesWork, got.describe(want))
	case isKilled:
		m.outcomes["killed, all done"]++
	default:
		m.outcomes["restored"]++
	}
	if id := strings.TrimSpace(undoID.FindString(out.Stdout)); id != "" {
		m.history = append(m.history, entry{id, now, got})
	}
}

// killUndo kills an undo soon after it has begun to write, and has the next one clear up.
func (m *model) killUndo(id string) {
	undo := m.Spawn(e2e.Flags("undo", id))
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		undo.Wait()
	}()
	for waiting := true; waiting; {
		_, err := os.Lstat(filepath.Join(m.Workspace, ".tmux-mcp-undo"))
		select {
		case <-ended:
			waiting = false
		case <-time.After(50 * time.Microsecond):
			waiting = err != nil
		}
	}
	time.Sleep(time.Duration(m.ExpFloat64() * float64(300*time.Microsecond)))
	undo.Signal(syscall.SIGKILL)
	<-ended
	m.Run("undo", "cmd_none") // no entry has this id, so it only finishes the killed one
}
