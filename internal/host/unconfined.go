package host

import (
	"context"
	"errors"
	"fmt"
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

// unconfined is the [backend] with sandboxing off. A sandbox is then only a tmux
// server of its own, and its socket is all the record that it has.
type unconfined struct{ opts *Options }

// unconfinedPrefix starts the name of such a socket.
const unconfinedPrefix = "tmux-mcp-"

func (u unconfined) start(_ context.Context, a Address, asked Confinement) (Host, error) {
	if asked != (Confinement{}) {
		return nil, errors.New("sandboxing is off, so a sandbox cannot have an image or limits; the operator sets TMUX_MCP_SANDBOX")
	}
	settings := u.opts.Settings
	configFile, err := writeTmuxConfig(settings.StateDir, tmuxsvc.Defaults(settings.HistoryLimit)+tmuxsvc.DefaultShell(settings.Shell))
	if err != nil {
		return nil, err
	}
	cfg := Config{Address: a, Dedicated: true}
	cfg.Tmux = tmuxsvc.Config{Socket: unconfinedPrefix + a.sandbox, ConfigFile: configFile}
	return newLocal(u.opts, cfg), nil
}

func (u unconfined) join(ctx context.Context, a Address) (Host, error) {
	if !u.exists(ctx, a) {
		return nil, notFoundError(a)
	}
	return u.start(ctx, a, Confinement{})
}

func (u unconfined) exists(ctx context.Context, a Address) bool {
	return isListening(ctx, u.opts.Settings.SocketPath(unconfinedPrefix+a.sandbox))
}

func (u unconfined) stop(ctx context.Context, a Address) error {
	return stopUnconfined(ctx, u.opts.Settings, a.sandbox)
}

func (u unconfined) list(ctx context.Context) (entries []Entry) {
	for _, socket := range listeningSockets(ctx, u.opts.Settings.SocketDir) {
		a := Address{socket: socket}
		if name, ours := strings.CutPrefix(filepath.Base(socket), unconfinedPrefix); ours {
			a = Address{sandbox: name}
		}
		entries = append(entries, Entry{Address: a, Tier: config.Off})
	}
	return entries
}

func unconfinedNames(ctx context.Context, settings *config.Settings) (names []string) {
	for _, entry := range (unconfined{&Options{Settings: settings}}).list(ctx) {
		if entry.Address.sandbox != "" {
			names = append(names, entry.Address.sandbox)
		}
	}
	return names
}

// stopUnconfined returns once the server and our clients of it have exited.
func stopUnconfined(ctx context.Context, settings *config.Settings, name string) error {
	if err := sandbox.CheckName(name); err != nil {
		return err
	}
	socket := settings.SocketPath(unconfinedPrefix + name)
	if !isListening(ctx, socket) {
		return fmt.Errorf("%w: %s", sandbox.ErrNotFound, name)
	}
	tmux := tmuxsvc.New(tmuxsvc.Config{Starter: spawn.Local{}, Program: appliance.RealTmux(settings.Tmux), Socket: socket})
	defer tmux.Close()
	ours := tmuxProcesses(socket, filepath.Join(settings.StateDir, tmuxConfigName))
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
