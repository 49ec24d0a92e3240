package core

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/appliance"
	"github.com/tmux-mcp/tmux-mcp/internal/config"
	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/internal/sys/procfs"
	"github.com/tmux-mcp/tmux-mcp/sandbox"
	"github.com/tmux-mcp/tmux-mcp/spawn"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

// With sandboxing off, a sandbox is only a tmux server of its own, on a socket
// whose name has this prefix. That socket is all the record that it has.
const unconfinedPrefix = "tmux-mcp-"

func unconfinedSocket(settings *config.Settings, name string) string {
	return settings.SocketPath(unconfinedPrefix + name)
}

func answers(ctx context.Context, socket string) bool {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
	if err == nil {
		_ = conn.Close()
	}
	return err == nil
}

func (c *Core) openUnconfined(ctx context.Context, a Address, create bool) (*server, error) {
	socket := unconfinedSocket(c.settings, a.sandbox)
	if !create && !answers(ctx, socket) {
		return nil, noSuchSandbox(a)
	}
	configFile, err := c.writeTmuxConfig(c.settings.StateDir, "")
	if err != nil {
		return nil, err
	}
	// By name, so that tmux makes and checks the directory.
	return c.localServer(a, tmuxsvc.Config{Socket: filepath.Base(socket), ConfigFile: configFile}), nil
}

// Unconfined returns the names of the sandboxes that run in the tier off.
func Unconfined(ctx context.Context, settings *config.Settings) []string {
	var names []string
	for _, socket := range liveSockets(ctx, settings.SocketDir) {
		if name, ok := strings.CutPrefix(filepath.Base(socket), unconfinedPrefix); ok {
			names = append(names, name)
		}
	}
	return names
}

func liveSockets(ctx context.Context, dir string) []string {
	entries, _ := os.ReadDir(dir) // tmux makes it on first use
	var live []string
	for _, entry := range entries {
		if socket := filepath.Join(dir, entry.Name()); entry.Type() == os.ModeSocket && answers(ctx, socket) {
			live = append(live, socket)
		}
	}
	return live
}

// StopUnconfined ends a sandbox that runs in the tier off.
func StopUnconfined(ctx context.Context, settings *config.Settings, name string) error {
	if err := sandbox.CheckName(name); err != nil {
		return err
	}
	socket := unconfinedSocket(settings, name)
	if !answers(ctx, socket) {
		return fmt.Errorf("%w: %s", sandbox.ErrNotFound, name)
	}
	tmux := tmuxsvc.New(tmuxsvc.Config{Starter: spawn.Local{}, Program: appliance.RealTmux(settings.Tmux), Socket: socket})
	defer tmux.Close()
	ours := tmuxProcesses(socket, filepath.Join(settings.StateDir, "tmux.conf"))
	asking, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	err := tmux.KillServer(asking)
	if len(ours) == 0 && err != nil && !errors.Is(err, tmuxsvc.ErrNoServer) {
		return err
	}
	// tmux exits only after its last client, so one that is stuck keeps both alive.
	if err := awaitExit(ctx, ours); err != nil {
		return err
	}
	return os.RemoveAll(socket)
}

// tmuxProcesses finds the server on a socket and our clients of it. They have the
// same arguments, since the server is a fork of its first client.
func tmuxProcesses(socket, configFile string) procfs.Table {
	ourFlags := []string{"-u", "-L", filepath.Base(socket), "-f", configFile}
	return slices.DeleteFunc(procfs.All(), func(p procfs.Process) bool {
		args := p.Args()[1:]
		matches := len(args) > len(ourFlags) && slices.Equal(args[:len(ourFlags)], ourFlags)
		// In a container the same paths are other files.
		return !matches || !sameFile(socket, fmt.Sprintf("/proc/%d/root%s", p.PID, paths.Real(socket)))
	})
}

// awaitExit gives processes a second to exit, and then kills them.
func awaitExit(ctx context.Context, processes procfs.Table) error {
	start := time.Now()
	for {
		processes = slices.DeleteFunc(processes, func(p procfs.Process) bool {
			now, found := procfs.Find(p.PID)
			return !found || now.State == 'Z' || now.Session != p.Session
		})
		switch waited := time.Since(start); {
		case len(processes) == 0:
			return nil
		case waited > 10*time.Second || ctx.Err() != nil:
			return fmt.Errorf("tmux (pid %d) has not exited", processes[0].PID)
		case waited > time.Second:
			for _, p := range processes {
				_ = syscall.Kill(p.PID, syscall.SIGKILL) // it may have just exited
			}
		}
		time.Sleep(2 * time.Millisecond)
	}
}
