package core

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/internal/sys/shellquote"
	"github.com/tmux-mcp/tmux-mcp/spawn"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
	"github.com/tmux-mcp/tmux-mcp/tracking"
)

// Execution is one command, to run in a pane of its own.
type Execution struct {
	Argv []string
	// Output gets what the pane's terminal does, escape sequences and all.
	Output io.Writer
	// Input is the command's standard input or, with Keyboard, what is typed at its terminal.
	Input    io.Reader
	Keyboard bool
	// Width and Height are the terminal's, or zero.
	Width, Height int
	// Resized, unless nil, gives the terminal's later sizes.
	Resized <-chan tmuxsvc.Resize
}

// Exec runs a command on the default server to its end. If ctx ends first, so does the command.
func (svc Commands) Exec(ctx context.Context, e Execution) (Command, error) {
	text := shellquote.Line(e.Argv...)
	svc.hosts.PreferRecorded(ctx, svc.hosts.Resolve(ctx, Address{}))
	if err := svc.gate.checkCommand(ctx, Address{}, text); err != nil {
		return Command{}, err
	}
	s, err := svc.gate.openForWork(ctx, policy.Execute, Address{})
	if err != nil {
		return Command{}, err
	}
	spec := tmuxsvc.SessionSpec{Name: randomName("exec"), Width: e.Width, Height: e.Height}
	pane, err := s.newSession(ctx, svc.conventions, spec, Start{shell: "/bin/sh"})
	if err != nil {
		return Command{}, err
	}
	t, detached := s.at(pane), context.WithoutCancel(ctx)
	if _, err := t.tmux.Resolve(detached, pane.ID.Target()); err != nil { // pins it, for as long as the command may take
		return Command{}, err
	}
	defer func() { _ = t.tmux.KillSession(detached, pane.Session) }() // the command may have ended it

	disarm, err := s.track.KillOnExit(detached, pane)
	if err != nil {
		return Command{}, err
	}
	defer disarm()

	req := tracking.Request{Text: text, SuppressHistory: true}
	if !e.Keyboard {
		fifo, closeFIFO, err := feedFIFO(ctx, s.config.Starter, e.Input)
		if err != nil {
			return Command{}, fmt.Errorf("pass on the standard input: %w", err)
		}
		defer closeFIFO()
		req.Suffix = " <" + shellquote.Word(fifo)
	}
	cmd, err := svc.submit(ctx, t, req)
	if err != nil {
		return cmd, err
	}
	if e.Keyboard {
		go t.typeFrom(ctx, cmd, e.Input)
	}
	if e.Resized != nil {
		running, stop := context.WithCancel(ctx)
		defer stop()
		go t.followSize(running, e.Resized)
	}
	ended, err := s.track.Stream(ctx, cmd.ID, e.Output)
	if err != nil {
		stopping, cancel := context.WithTimeout(detached, 10*time.Second)
		defer cancel()
		_, _ = s.track.Cancel(stopping, cmd.ID, true) // only for the record: the session is killed anyway
	}
	return commandOf(ended), err
}

// followSize gives the pane's window each size, until ctx ends.
func (t resolvedTarget) followSize(ctx context.Context, sizes <-chan tmuxsvc.Resize) {
	for {
		select {
		case size := <-sizes:
			_ = t.tmux.ResizeWindow(ctx, t.pane.Window, size) // the command goes on at its old size
		case <-ctx.Done():
			return
		}
	}
}

// feedFIFO makes a FIFO where starter's processes run, and copies input into it.
// Unlike a terminal, it passes any bytes and echoes none.
func feedFIFO(ctx context.Context, starter spawn.Starter, input io.Reader) (path string, stop func(), err error) {
	const script = `dir=$(mktemp -d) && mkfifo "$dir/stdin" && echo "$dir/stdin" && exec >"$dir/stdin" && rm -r "$dir" && exec cat`
	feeder, err := spawn.Open(ctx, starter, spawn.Command{Argv: []string{"/bin/sh", "-c", script}})
	if err != nil {
		return "", nil, err
	}
	line, err := bufio.NewReader(feeder).ReadString('\n')
	if err != nil {
		feeder.Kill()
		return "", nil, cmp.Or(feeder.Wait(), err)
	}
	go func() {
		_, _ = io.Copy(feeder.Stdin, input) // the command need not read it all
		_ = feeder.Stdin.Close()
	}()
	return strings.TrimSuffix(line, "\n"), func() {
		feeder.Kill()
		_ = feeder.Wait()
	}, nil
}

// typeFrom types what a person does into a command's pane, once the command is there to take it.
func (t resolvedTarget) typeFrom(ctx context.Context, cmd Command, keyboard io.Reader) {
	_, err := t.track.Wait(ctx, cmd.ID, tracking.WaitOptions{Timeout: forever, UntilStart: true})
	typed := make([]byte, 1024)
	for err == nil {
		n, readErr := keyboard.Read(typed)
		err = errors.Join(readErr, t.tmux.Deliver(ctx, cmd.Pane, string(typed[:n])))
	}
}
