package host

import (
	"context"
	"net"
	"os"
	"path/filepath"

	"github.com/tmux-mcp/tmux-mcp/buffers"
	"github.com/tmux-mcp/tmux-mcp/internal/appliance"
	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/internal/sys/shellquote"
	"github.com/tmux-mcp/tmux-mcp/spawn"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

// Local is a tmux server on this machine, with no sandbox around it: somebody's
// own, or one that stands for a sandbox while sandboxing is off.
type Local struct{ bare }

func newLocal(opts *Options, cfg Config) *Local {
	cfg.Tmux.Program, cfg.Tmux.Dir = appliance.RealTmux(opts.Settings.Tmux), opts.Settings.Workspace
	cfg.Starter, cfg.ProcDir, cfg.Shell = spawn.Local{}, "/proc", opts.Settings.Shell
	return &Local{bare{opts, cfg}}
}

func openSocket(opts *Options, a Address) *Local {
	cfg := Config{Address: a, StartHint: "to start a server, the directory of " + a.socket + " must exist and be writable"}
	cfg.Tmux.Socket = a.socket
	// tmux creates and checks its directory only when it is given a name.
	if !paths.Exists(a.socket) && filepath.Dir(a.socket) == opts.Settings.SocketDir {
		cfg.Tmux.Socket = filepath.Base(a.socket)
	}
	return newLocal(opts, cfg)
}

// Info implements [Host].
func (h *Local) Info() Info {
	info := h.info(shellquote.Line(h.config.Tmux.AttachArgv()...))
	if h.config.Dedicated {
		info.Attach = info.Relay
	}
	return info
}

// Files implements [Host].
func (h *Local) Files() buffers.Files {
	return buffers.Local(h.fileRules(os.TempDir(), h.opts.Settings.Workspace))
}

// OwnPane implements [Host]. In doubt it is the same server: TMUX may be unset,
// or name a path from another mount namespace.
func (h *Local) OwnPane() (tmuxsvc.PaneID, bool) {
	socket, pane := tmuxsvc.Surrounding()
	if socket == "" {
		return pane, !pane.IsZero()
	}
	ours := tmuxsvc.SocketPath(h.config.Tmux.Socket)
	sameName := filepath.Dir(ours) == tmuxsvc.SocketDir() && filepath.Base(socket) == filepath.Base(ours)
	return pane, sameName || sameFile(socket, ours)
}

// Close implements [Host].
func (*Local) Close() {}

// OwnPane returns the pane that this program runs in, if that is certainly at a resolved address.
func OwnPane(a Address) tmuxsvc.PaneID {
	socket, pane := tmuxsvc.Surrounding()
	if a.host == "" && sameFile(socket, a.socket) {
		return pane
	}
	return tmuxsvc.PaneID{}
}

func sameFile(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}

func isListening(ctx context.Context, socket string) bool {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
	if err == nil {
		_ = conn.Close()
	}
	return err == nil
}

func listeningSockets(ctx context.Context, dir string) (sockets []string) {
	entries, _ := os.ReadDir(dir) // tmux creates it on first use
	for _, entry := range entries {
		socket := filepath.Join(dir, entry.Name())
		if entry.Type() == os.ModeSocket && isListening(ctx, socket) {
			sockets = append(sockets, socket)
		}
	}
	return sockets
}
