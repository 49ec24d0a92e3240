package gitauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/internal/sys/shellquote"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/gitwire"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/service"
)

// sshOptions keep ssh from prompting, from forwarding anything, and from staying on as a master.
var sshOptions = []string{
	"-T", "-a", "-x", "-oBatchMode=yes", "-oClearAllForwardings=yes", "-oControlMaster=no", "-oConnectTimeout=15", "-oServerAliveInterval=15",
}

// sshFailed is ssh's exit code when the remote command did not run.
const sshFailed = 255

// sshCommand is the user's ssh, set up for one remote.
type sshCommand struct {
	remote remote
	// line is for a shell. variant is "ssh", or "simple" for a program that takes no options.
	line, variant string
}

// sshTo returns the command for a remote, if the network allows that.
func (s *session) sshTo(ctx context.Context, r remote) (sshCommand, error) {
	u := r.user
	c := sshCommand{r, cmp.Or(u.env["GIT_SSH_COMMAND"], u.get("core.sshcommand"), shellquote.Word(cmp.Or(u.env["GIT_SSH"], "ssh"))), "ssh"}
	if cmp.Or(u.env["GIT_SSH_VARIANT"], u.get("ssh.variant")) == "simple" {
		c.variant = "simple"
	}
	if err := u.checkCommand(c.line); err != nil {
		return c, err
	}
	if config := u.expand("~/.ssh/config"); paths.Exists(config) && u.isWritable(config) {
		return c, errWritable(config)
	}
	names, port := []string{r.Host}, r.PortOrDefault()
	if s.service.Network.Network.FiltersNames() {
		var host string
		host, port = c.server(ctx)
		names = append(names, host)
	}
	return c, s.service.Network.CheckRemote(ctx, names, port, s.call.Pane)
}

// server returns where the user's ssh configuration leads the remote's host, which may be an alias.
func (c sshCommand) server(ctx context.Context) (host string, port uint16) {
	host, port = c.remote.Host, c.remote.PortOrDefault()
	if c.variant != "ssh" {
		return host, port
	}
	settings, _ := c.remote.user.output(ctx, nil, "/bin/sh", c.args("-G")...) // if it fails, so will the connection
	for line := range strings.Lines(settings) {
		switch key, value, _ := strings.Cut(strings.TrimSpace(line), " "); key {
		case "hostname":
			host = value
		case "port":
			number, _ := strconv.ParseUint(value, 10, 16)
			port = cmp.Or(uint16(number), port)
		}
	}
	return host, port
}

func (c sshCommand) shellLine() string {
	if c.variant != "ssh" {
		return c.line
	}
	return c.line + " " + shellquote.Line(sshOptions...)
}

// args returns the arguments of a shell that runs ssh with options, up to the destination.
func (c sshCommand) args(options ...string) []string {
	if c.remote.Port != 0 {
		options = append(options, "-p", strconv.Itoa(int(c.remote.Port)))
	}
	if c.variant != "ssh" {
		options = nil
	}
	return slices.Concat([]string{"-c", c.shellLine() + ` "$@"`, "ssh"}, options, []string{c.remote.Destination()})
}

func (s *Service) serveSSH(ctx context.Context, call *service.Call) error {
	if len(call.Args) != 3 {
		return errors.New("git over ssh needs a token, a program and a protocol")
	}
	r, ok := s.routeOf(call.Args[0])
	program := call.Args[1]
	if !ok || r.remote.Scheme != gitwire.SSH || !slices.Contains([]string{gitwire.UploadPack, gitwire.ReceivePack}, program) {
		return errors.New("the user's ssh only fetches from and pushes to the user's remotes")
	}
	u := r.remote.user
	if program == gitwire.ReceivePack {
		if err := r.checkPushable(); err != nil {
			return err
		}
	} else if call.Args[2] == protocolV2 {
		u = u.with("GIT_PROTOCOL=" + protocolV2)
	}
	ssh, err := r.sshTo(ctx, r.remote)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	cmd, err := u.command(ctx, "/bin/sh", append(ssh.args("-oSendEnv=GIT_PROTOCOL"), program+" "+gitwire.Quote(r.remote.Path))...)
	if err != nil {
		return err
	}
	return r.relaySSH(ctx, stop, cmd, call, program == gitwire.ReceivePack)
}

const protocolV2 = "version=2"

func (r *route) relaySSH(ctx context.Context, stop context.CancelCauseFunc, cmd *exec.Cmd, call *service.Call, isPush bool) error {
	toServer, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	fromServer, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	cmd.Stderr, cmd.WaitDelay = call.Stderr, time.Second
	if err := cmd.Start(); err != nil {
		return err
	}
	silence := time.AfterFunc(connectTimeout, func() {
		stop(fmt.Errorf("ssh to %s gave no answer in %v: the server may be down, or a key may be waiting for a prompt or a touch", r.remote.Host, connectTimeout))
	})
	defer silence.Stop()
	refusals := make(chan refusedPush, 1)
	go func() {
		defer toServer.Close()
		if isPush {
			r.relayPush(toServer, call.Stdin, refusals)
		} else {
			_, _ = io.Copy(toServer, call.Stdin) // ssh's exit code tells of a failure
		}
	}()
	if _, err := io.CopyN(call.Stdout, fromServer, 1); err == nil && silence.Stop() {
		if _, err := io.Copy(call.Stdout, fromServer); err != nil {
			stop(err)
		}
	}
	err = cmd.Wait()
	select {
	case refused := <-refusals:
		return refused.report(call)
	default:
		return r.sshError(ctx, cmd, call.Stderr, err)
	}
}

// refusedPush is a push that the server never saw. push is zero if it could not be read.
type refusedPush struct {
	push gitwire.Push
	why  error
}

// relayPush passes a push on if it is allowed. Otherwise it tells the server that there is nothing to push.
func (r *route) relayPush(server io.Writer, client io.Reader, refusals chan<- refusedPush) {
	push, err := gitwire.ReadPush(client)
	if errors.Is(err, io.EOF) {
		return
	}
	if err == nil {
		err = r.checkPush(push)
	}
	if err != nil {
		refusals <- refusedPush{push, err}
		_, _ = io.WriteString(server, "0000")
		return
	}
	if _, err := server.Write(push.Raw); err == nil && len(push.Updates) > 0 {
		_, _ = io.Copy(server, client) // ssh's exit code tells of a failure
	}
}

// report answers as a server would, so that git prints its usual lines.
func (p refusedPush) report(call *service.Call) error {
	if p.push.Raw == nil {
		return p.why
	}
	fmt.Fprintln(call.Stderr, "tmux-mcp:", p.why)
	written := make(chan error, 1)
	go func() {
		_, err := call.Stdout.Write(p.push.Refusal(refusedByUs))
		written <- err
	}()
	// git may not read the report until it has written its pack.
	_, err := io.Copy(io.Discard, call.Stdin)
	return errors.Join(err, <-written)
}

func (r *route) sshError(ctx context.Context, cmd *exec.Cmd, stderr io.Writer, err error) error {
	switch code := cmd.ProcessState.ExitCode(); {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case code == sshFailed:
		fmt.Fprintf(stderr, "tmux-mcp: ssh ran outside the sandbox with the user's keys, and may not prompt. "+
			"If a key is locked or %s is not a known host, the user can run `ssh-add` or `git fetch` outside.\n", r.remote.Host)
		return service.ExitError(code)
	case code > 0:
		return service.ExitError(code)
	case code == 0:
		return nil
	}
	return err
}
