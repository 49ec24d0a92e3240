//go:build linux

package soak_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/procfs"
)

var errNotHere = errors.New("the action is not for this client")

var actions = []struct {
	name   string
	weight int
	do     func(*client) error
}{
	{"run", 480, (*client).run},
	{"list", 150, (*client).list},
	{"read", 150, (*client).read},
	{"buffer", 80, (*client).buffer},
	{"search", 60, (*client).search},
	{"prompt", 15, (*client).prompt},
	{"cancel", 15, (*client).cancel},
	{"kill the pane", 15, (*client).killPane},
	{"kill the program", 10, (*client).killProgram},
	{"kill it in mid-call", 10, (*client).killProgramInMidCall},
	{"drop ssh", 10, (*client).dropSSH},
	{"change the shell", 15, (*client).changeShell},
	{"suspend the program", 3, (*client).suspendProgram},
	{"kill tmux", 5, (*client).killTmux},
	{"undo", 40, (*client).undo},
	{"request", 5, (*client).request},
	{"kill the broker", 1, func(c *client) error { return c.killSandbox(func(broker procfs.Process) int { return broker.PID }) }},
	{"kill the keeper", 1, func(c *client) error { return c.killSandbox(func(broker procfs.Process) int { return broker.Parent }) }},
}

// invent returns a command that no other is like, and its result.
func (c *client) invent(pause string) (text string, code int, output string) {
	token, code := fmt.Sprintf("%s-%x", c.name, c.random.Uint64()), c.random.IntN(100)
	return fmt.Sprintf("echo %s; %s printf '%%s\\n' 'é!'; (exit %d)", token, pause, code), code, token + "\né!\n"
}

func (c *client) run() error {
	text, code, output := c.invent("")
	r, err := c.finish(c.runShared(args{"command": text}))
	return expect(r, err, "completed", code, output)
}

func (c *client) read() error {
	_, err := c.call("read", args{"lines": 1 + c.random.IntN(60)})
	if c.site.sshd != nil && err != nil && (strings.Contains(err.Error(), "no tmux server") || strings.Contains(err.Error(), "not found")) {
		return c.run() // outside a sandbox, only a call that changes things creates the default session
	}
	return err
}

func (c *client) list() error {
	if err := c.read(); err != nil {
		return err
	}
	r, err := c.call("list", args{})
	isDefault := func(p struct{ Session string }) bool { return strings.HasPrefix(p.Session, sharedSession) } // a second client's is workspace-2
	if err == nil && !slices.ContainsFunc(r.Panes, isDefault) {
		return fmt.Errorf("%w: the default session is not among %v", errDisturbed, r.Panes)
	}
	return err
}

func (c *client) buffer() error {
	text, _, _ := c.invent("")
	if _, err := c.call("buffer", args{"action": "set", "name": c.name, "text": text}); err != nil {
		return err
	}
	r, err := c.call("read", args{"buffer": c.name})
	if err == nil && r.Text != text {
		return fmt.Errorf("the buffer holds %q, not %q", r.Text, text)
	}
	return err
}

func (c *client) search() error {
	last := 1000 + c.random.IntN(2000)
	var want strings.Builder
	for n := range last {
		fmt.Fprintln(&want, n+1)
	}
	r, err := c.finish(c.call("run", args{"command": fmt.Sprint("seq ", last)}))
	if err = expect(r, err, "completed", 0, want.String()); err != nil {
		return err
	}
	found, err := c.call("search", args{"command_id": r.ID, "pattern": fmt.Sprint(last - 1)})
	if err == nil && (len(found.Matches) != 1 || found.Matches[0].Text != fmt.Sprint(last-1)) {
		return fmt.Errorf("searching for %d found %v", last-1, found.Matches)
	}
	return err
}

// alone starts a command in the client's own session, and calls then once it has printed "ready".
func (c *client) alone(text string, then func(reply) error) error {
	_, _ = c.call("kill", args{"kind": "session", "target": c.name}) // a fault may have left one behind
	if _, err := c.call("create", args{"kind": "session", "name": c.name}); err != nil {
		return err
	}
	r, err := c.call("run", args{"target": c.name, "command": text, "timeout": 0})
	if err != nil {
		return err
	}
	seen, err := c.call("wait", args{"target": c.name, "pattern": `^ready[?\n]`})
	if err != nil || !seen.Matched {
		return errors.Join(err, fmt.Errorf("%w: %s never became ready: %q", errDisturbed, r.ID, seen.Text))
	}
	return then(r)
}

func (c *client) prompt() error {
	return c.alone(`read -r -p 'ready? ' answer; echo "<$answer>"`, func(r reply) error {
		if _, err := c.call("send", args{"target": c.name, "text": "yes;", "enter": true}); err != nil {
			return err
		}
		r, err := c.finish(r, nil)
		return expect(r, err, "completed", 0, "ready? yes;\n<yes;>\n")
	})
}

// changeShell runs a command in a shell whose state could upset the hooks.
func (c *client) changeShell() error {
	changes := []string{"export PATH=/opt/x", "set -u", "set -v", "set -r", "set -Cf", "unset -f $(compgen -A function)", "IFS=e"}
	return c.alone("echo ready; "+changes[c.random.IntN(len(changes))], func(r reply) error {
		r, err := c.finish(r, nil)
		if err := expect(r, err, "completed", 0, "ready\n"); err != nil {
			return err
		}
		text, code, output := c.invent("")
		r, err = c.finish(c.call("run", args{"target": c.name, "command": text}))
		return expect(r, err, "completed", code, output)
	})
}

const sleeper = "sh -c 'echo ready; exec sleep 1000'"

func (c *client) cancel() error {
	return c.alone(sleeper, func(r reply) error {
		r, err := c.finish(c.call("cancel", args{"command_id": r.ID}))
		return expect(r, err, "cancelled", 130, "ready\n")
	})
}

func (c *client) killPane() error {
	return c.alone(sleeper, func(r reply) error {
		if _, err := c.call("kill", args{"kind": "pane", "target": c.name}); err != nil {
			return err
		}
		return expectLoss(c.finish(r, nil))
	})
}

func expectLoss(r reply, err error) error {
	if err == nil && (r.Status != "lost" || r.Reason == "" || r.ExitCode != nil) {
		return fmt.Errorf("got %+v, want it lost", r)
	}
	return err
}

func (c *client) killTmux() error {
	c.site.begun.Add(1)
	defer c.site.ended.Add(1)
	// The pid is read first, or a shell that another fault has orphaned could kill the next server.
	// The sleep is short because it may start just too late to be hung up on.
	return c.alone(`server=$(tmux display -p '#{pid}'); echo ready; read -r && kill -KILL "$server"; sleep 3`, func(r reply) error {
		if _, err := c.call("send", args{"target": c.name, "enter": true}); err != nil {
			return err
		}
		return expectLoss(c.finish(r, nil))
	})
}

// across expects a command's whole result although upset is called while it runs.
func (c *client) across(upset func()) error {
	text, code, output := c.invent("sleep 0.05;")
	r, err := c.runShared(args{"command": text, "timeout": 0})
	if err != nil {
		return err
	}
	upset()
	r, err = c.finish(r, nil)
	return expect(r, err, "completed", code, output)
}

func (c *client) killProgram() error {
	if c.lasting {
		return errNotHere
	}
	return c.across(c.restart)
}

// suspendProgram has another process use the shared pane while this one, which has a command there, is stopped.
func (c *client) suspendProgram() (err error) {
	other := &client{t: c.t, env: c.env, site: c.site, name: c.name, random: c.random}
	other.start()
	defer other.stop()
	first := c.across(func() {
		c.server.Signal(syscall.SIGSTOP)
		defer c.server.Signal(syscall.SIGCONT)
		err = other.run()
	})
	return errors.Join(first, err)
}

// Whether that call's command ran is open, but the pane must go on giving right results.
func (c *client) killProgramInMidCall() error {
	if c.lasting {
		return errNotHere
	}
	text, _, _ := c.invent("")
	over := make(chan struct{})
	server := c.server
	go func() {
		defer close(over)
		_, _ = ask(c.t.Context(), server, "run", args{"command": text, "target": sharedSession})
	}()
	time.Sleep(time.Duration(c.random.IntN(3000)) * time.Microsecond) // a random moment, not a wait
	c.restart()
	<-over
	return c.run()
}

func (c *client) dropSSH() error {
	if c.site.sshd == nil {
		return errNotHere
	}
	return c.across(c.site.sshd.Drop)
}
