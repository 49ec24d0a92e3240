// Package tasks does a fixed set of an agent's tasks with the native tools, and keeps the replies,
// so that tests and the benchmark count the same bytes.
package tasks

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

// Cost is what a task printed, and what the client got.
type Cost struct {
	// Plain is the size of the output itself.
	Plain   int
	Replies []e2e.Result
}

// Text is the size of the replies' text content.
func (c Cost) Text() (size int) {
	for _, reply := range c.Replies {
		size += len(reply.Text)
	}
	return size
}

// Structured is the size of their structured content.
func (c Cost) Structured() (size int) {
	for _, reply := range c.Replies {
		size += len(strings.TrimSpace(reply.JSON()))
	}
	return size
}

// A Task makes its calls in a new environment.
type Task func(testing.TB, *e2e.Env, *e2e.Client) Cost

type command struct {
	ID          string `json:"command_id"`
	Status      string
	OutputBytes int `json:"output_bytes"`
}

// add keeps a reply about a command, which must have that status.
func (c *Cost) add(t testing.TB, reply e2e.Result, status string) (cmd command) {
	t.Helper()
	if err := reply.Decode(&cmd); err != nil || cmd.Status != status {
		t.Fatalf("got %s (%v), want it %s", reply.Text, err, status)
	}
	c.Plain, c.Replies = cmd.OutputBytes, append(c.Replies, reply)
	return cmd
}

func once(t testing.TB, client *e2e.Client, text string) (cost Cost) {
	t.Helper()
	cost.add(t, client.OK("run", e2e.Args{"command": text, "timeout": 120}), "completed")
	return cost
}

// Echo prints one word.
func Echo(t testing.TB, _ *e2e.Env, client *e2e.Client) Cost { return once(t, client, "echo hello") }

// Failure prints 1.3 KB of a test's failure, with the quotes, tabs and line breaks that JSON escapes.
func Failure(t testing.TB, env *e2e.Env, client *e2e.Client) Cost {
	var report strings.Builder
	for n := range 12 {
		fmt.Fprintf(&report, "--- FAIL: TestQuote/case_%02d (0.00s)\n    quote_test.go:41: Quote(\"a\\tb\"):\n\t got: \"a\\\\tb\"\n\twant: \"\\\"a\\\\tb\\\"\"\n", n)
	}
	env.Write("report", report.String())
	return once(t, client, "cat report; false")
}

// BuildError is in the middle of [Build]'s output.
const BuildError = "src/parser/unit_0800.c:41:7: error: 'count' undeclared (first use in this function)"

// Build prints 80 KB and fails. It is followed by one run and four waits, each after a fifth of it.
func Build(t testing.TB, env *e2e.Env, client *e2e.Client) (cost Cost) {
	const parts, linesEach = 5, 320
	for part := range parts {
		var log strings.Builder
		for n := part * linesEach; n < (part+1)*linesEach; n++ {
			fmt.Fprintf(&log, "[%4d/1600] Building C object parser/unit_%04[1]d.c.o\n", n)
			if n == parts*linesEach/2 {
				log.WriteString(BuildError + "\n")
			}
		}
		env.Write(fmt.Sprint("part", part), log.String())
	}
	env.Write("build", "for n in 0 1 2 3; do cat part$n; until [ -e go$n ]; do sleep 0.02; done; done; cat part4; exit 2")
	once(t, client, "true") // so that the build starts at once
	cmd := cost.add(t, client.OK("run", e2e.Args{"command": "sh build", "timeout": 0.3}), "running")
	for part := 1; part < parts; part++ {
		env.Write(fmt.Sprint("go", part-1), "")
		status, timeout := "completed", 120
		if part < parts-1 {
			status, timeout = "running", 0
			last := e2e.Args{"command_id": cmd.ID, "pattern": fmt.Sprintf("unit_%04d.c.o", (part+1)*linesEach-1)}
			testenv.Eventually(t, "a part of the build", func() bool { return len(e2e.Call[struct{ Matches []any }](client, "search", last).Matches) > 0 })
		}
		cost.add(t, client.OK("wait", e2e.Args{"command_id": cmd.ID, "timeout": timeout}), status)
	}
	return cost
}

// Python gives five one-line inputs to Python, on a screen that earlier work has filled.
func Python(t testing.TB, _ *e2e.Env, client *e2e.Client) (cost Cost) {
	testenv.Need(t, "python3")
	once(t, client, "seq -f '%060g' 60")
	client.OK("run", e2e.Args{"command": "python3 -q", "timeout": 120})
	for _, step := range [][2]string{{"6*7", "42"}, {"2**32", "4294967296"}, {"'ab'*3", "'ababab'"}, {"sum(range(101))", "5050"}, {"[1, 2][::-1]", "[2, 1]"}} {
		reply := client.OK("send", e2e.Args{"text": step[0], "enter": true})
		e2e.Contains(t, reply.Text, "\n"+step[1]+"\n")
		cost.Plain, cost.Replies = cost.Plain+len(step[1]+"\n"), append(cost.Replies, reply)
	}
	return cost
}
