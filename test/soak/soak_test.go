//go:build linux

// Package soak_test makes a long, seeded run of mixed calls from several clients,
// while it kills the program, tmux, panes, the broker, the keeper and the ssh connection,
// suspends the program, changes the shell's state and replaces the workspace.
//
//	go test ./test/soak -timeout 1h -v -calls 100000 -seed 7
package soak_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/host/ssh/sshtest"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

var (
	calls       = flag.Int("calls", 1200, "how many calls to make")
	seed        = flag.Uint64("seed", 1, "the seed of each client's choices")
	detectRaces = flag.Bool("detect-races", false, "build the program with the race detector")
)

const keptRecords = 1000

// A site is a tmux server that some clients share.
type site struct {
	options []e2e.Option
	sshd    *sshtest.Server
	// A fault that any client there may feel is counted as it begins and as it ends.
	begun, ended atomic.Int64
}

// replaceWorkspace puts a new directory at the workspace's path, and has all clients use it at once.
func replaceWorkspace(t *testing.T, env *e2e.Env, clients []*client) {
	for _, c := range clients {
		_, _ = c.call("kill", args{"kind": "session", "target": c.name}) // a fault may have left a command running
	}
	env.Write("which", "old\n")
	if err := os.Rename(env.Workspace, env.Workspace+".bak"); err != nil {
		t.Fatal(err)
	}
	env.Write("which", "new\n")
	var working sync.WaitGroup
	for _, c := range clients {
		working.Go(func() {
			r, err := c.call("run", args{"command": "cat which"})
			// The sleep that follows a kill of tmux may still run, and the restart rightly waits for it.
			isRefused := func() bool { return strings.Contains(fmt.Sprint(err), "takes no new commands") }
			for deadline := time.Now().Add(testenv.Patience); isRefused() && time.Now().Before(deadline); {
				r, err = c.call("run", args{"command": "cat which"})
			}
			r, err = c.finish(r, err)
			if err := expect(r, err, "completed", 0, "new\n"); err != nil {
				t.Errorf("%s, in a replaced workspace: %v", c.name, err)
			}
		})
	}
	if working.Wait(); t.Failed() {
		t.Fatalf("the sandbox runs:\n%s", clients[0].processes())
	}
}

func TestSoak(t *testing.T) {
	env := e2e.NewEnv(t, "TMUX_MCP_COMMAND_LOG=off", fmt.Sprint("TMUX_MCP_MAX_RECORDS=", keptRecords), "GORACE=halt_on_error=1 atexit_sleep_ms=0")
	program := e2e.Program(e2e.Binary(t))
	if *detectRaces {
		program = e2e.Program(e2e.Build(t, "./cmd/tmux-mcp", "-race"))
	}
	sshd := sshtest.Start(t, sshtest.Config{})
	socket := filepath.Join(sshd.Home, "soak")
	t.Cleanup(func() { _ = exec.Command("tmux", "-S", socket, "kill-server").Run() }) //nolint:noctx // the test's context has ended

	box := &site{options: []e2e.Option{program, e2e.Vars("TMUX_MCP_SANDBOX=namespaces")}}
	host := &site{sshd: sshd, options: []e2e.Option{
		program, e2e.Vars("TMUX_MCP_SSH="+sshd.Connection(), "TMUX_MCP_SOCKET="+socket, "TMUX_MCP_REMOTE_TMP_DIR="+testenv.ShortDir(t)),
	}}
	var clients []*client
	for i, at := range []*site{box, box, box, host} {
		c := &client{t: t, env: env, site: at, name: fmt.Sprint("own", i), random: rand.New(rand.NewPCG(*seed, uint64(i))), done: map[string]int{}}
		// The first is never killed, so that whatever it leaks adds up.
		c.lasting = i == 0
		c.start()
		clients = append(clients, c)
	}
	phase := func(calls int) {
		var working sync.WaitGroup
		for _, c := range clients {
			working.Go(func() { c.work(calls / len(clients)) })
		}
		if working.Wait(); t.Failed() {
			t.FailNow()
		}
	}

	phase(*calls / 10)
	replaceWorkspace(t, env, clients[:3])
	phase(*calls / 10)
	early := clients[0].settle(func(usage) bool { return true })
	phase(*calls - *calls/5)
	late := clients[0].settle(func(now usage) bool { return now.within(early) })
	t.Logf("after a fifth: %+v; at the end: %+v", early, late)
	if !late.within(early) {
		t.Fatalf("something grew; the sandbox runs:\n%s", clients[0].processes())
	}

	fresh := &client{t: t, env: env, site: box}
	fresh.start()
	fresh.settle(func(usage) bool { return true })
	used, unused := clients[0].goroutines(), fresh.goroutines()
	t.Logf("goroutines: %d, against %d in a new process", used, unused)
	if used > unused+4 {
		t.Error("goroutines grew")
	}
	for _, c := range clients {
		t.Logf("%s: %d calls, %v", c.name, c.calls, c.done)
	}
}
