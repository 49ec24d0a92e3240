//go:build linux

package soak_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/procfs"
)

// undo overwrites a file of the person's, and takes that back.
func (c *client) undo() error {
	if c.site.sshd != nil {
		return errNotHere
	}
	before, _, _ := c.invent("")
	name := fmt.Sprintf("%s-%x", c.name, c.random.Uint64())
	path := c.env.Write(name, before)
	defer os.Remove(path)
	r, err := c.finish(c.runShared(args{"command": "echo changed >" + path}))
	if err := expect(r, err, "completed", 0, ""); err != nil {
		return err
	}
	if !slices.Equal(r.Changes.Files, []string{"M " + name}) {
		return fmt.Errorf("changing %s gave the changes %q", name, r.Changes.Files)
	}
	if _, err := c.call("undo", args{"command_id": r.ID}); err != nil {
		return err
	}
	if after, err := os.ReadFile(path); string(after) != before {
		return fmt.Errorf("after an undo, %s holds %q, not %q (%w)", name, after, before, err)
	}
	return nil
}

// request reaches a port of this machine, which the person first has to allow.
func (c *client) request() error {
	if c.site.sshd != nil {
		return errNotHere
	}
	listener, err := new(net.ListenConfig).Listen(c.t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	c.t.Cleanup(func() { _ = listener.Close() }) // not sooner, or a later listener could get a port that is allowed
	_, port, _ := strings.Cut(listener.Addr().String(), ":")
	connect := func() (reply, error) {
		return c.finish(c.runShared(args{"command": "(: <>/dev/tcp/127.0.0.1/" + port + ") 2>/dev/null"}))
	}
	r, err := connect()
	if err := expect(r, err, "completed", 1, ""); err != nil {
		return err
	}
	if len(r.Blocked) != 1 || !strings.HasSuffix(r.Blocked[0].What, port) {
		return fmt.Errorf("%w: port %s was refused, with %+v blocked", errDisturbed, port, r.Blocked)
	}
	question := args{"request_id": r.Blocked[0].Request, "reason": "a test"}
	if err := c.expectAnswer(question, "waiting"); err != nil {
		return err
	}
	if out := c.env.Run("allow", r.Blocked[0].Request); out.Code != 0 {
		return fmt.Errorf("%w: allow: %s", errDisturbed, out.Stderr)
	}
	if err := c.expectAnswer(question, "allowed"); err != nil {
		return err
	}
	r, err = connect()
	if len(r.Blocked) > 0 { // an answer may end with its sandbox
		return fmt.Errorf("%w: port %s is still blocked", errDisturbed, port)
	}
	return expect(r, err, "completed", 0, "")
}

func (c *client) expectAnswer(question args, status string) error {
	r, err := c.call("ask", question)
	if err == nil && r.Status != status {
		return fmt.Errorf("ask %v gave %q, want %q", question, r.Status, status)
	}
	return err
}

// killSandbox kills one of the sandbox's own processes under a running command.
func (c *client) killSandbox(choose func(broker procfs.Process) int) error {
	if c.site.sshd != nil {
		return errNotHere
	}
	c.site.begun.Add(1)
	defer c.site.ended.Add(1)
	return c.alone(sleeper, func(r reply) error {
		broker, err := c.findBroker()
		if err == nil {
			err = syscall.Kill(choose(broker), syscall.SIGKILL)
		}
		if err != nil {
			return fmt.Errorf("%w: %w", errDisturbed, err) // another client was quicker
		}
		return expectLoss(c.finish(r, nil))
	})
}

// findBroker returns the first process of the test's sandbox, whose parent is the keeper.
func (c *client) findBroker() (broker procfs.Process, err error) {
	var record struct {
		PID int `json:"spawner_pid"`
	}
	records, _ := filepath.Glob(filepath.Join(c.env.State, "sandboxes", "*", "sandbox.json"))
	for _, path := range records {
		text, _ := os.ReadFile(path)
		_ = json.Unmarshal(text, &record) // without a pid, nothing is found below
	}
	broker, _ = procfs.Find(record.PID)
	keeper, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", broker.Parent))
	if !strings.Contains(string(keeper), c.env.State+"/") {
		return broker, errors.New("the sandbox does not run")
	}
	return broker, nil
}

// processes lists what runs in the sandbox, to explain a failure.
func (c *client) processes() string {
	broker, err := c.findBroker()
	if err != nil {
		return err.Error()
	}
	var list strings.Builder
	for _, p := range procfs.All().Descendants(broker.PID) {
		fmt.Fprintf(&list, "%d, child of %d, state %c, terminal %t: %.150s\n", p.PID, p.Parent, p.State, p.HasTerminal(), strings.Join(p.Args(), " "))
	}
	return list.String()
}
