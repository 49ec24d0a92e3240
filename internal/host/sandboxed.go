package host

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"

	"github.com/tmux-mcp/tmux-mcp/buffers"
	"github.com/tmux-mcp/tmux-mcp/internal/config"
	"github.com/tmux-mcp/tmux-mcp/sandbox"
	"github.com/tmux-mcp/tmux-mcp/spawn"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
	"github.com/tmux-mcp/tmux-mcp/tracking"
)

// Sandboxed is a tmux server inside a sandbox.
type Sandboxed struct {
	settings *config.Settings
	config   Config
	box      *sandbox.Sandbox
	// spec is what box is restarted with.
	spec sandbox.Spec
	// refreshed says that opening box updated its variables while it was running.
	refreshed    bool
	variables    variables
	installation *installation

	// restarting is held during a restart, and guards restartCause.
	restarting   sync.Mutex
	restartCause string
}

// newSandboxed takes ownership of box.
func newSandboxed(settings *config.Settings, a Address, box *sandbox.Sandbox, spec sandbox.Spec) (*Sandboxed, error) {
	configFile, err := writeTmuxConfig(box.SharedDir(), tmuxsvc.Defaults(settings.HistoryLimit)+initialVariables(box.Variables()))
	if err != nil {
		return nil, errors.Join(err, box.Close())
	}
	recorded, shell := box.Spec(), settings.Shell
	if len(spec.Programs) > 1 {
		shell = spec.Programs[1]
	}
	return &Sandboxed{settings: settings, box: box, spec: spec, config: Config{
		Address: a, Shell: box.Program(shell), Dedicated: true, Started: box.Info().Started,
		ServerConfig: tracking.ServerConfig{
			Starter: sandboxStarter{box},
			Tmux: tmuxsvc.Config{
				Program: box.Program(recorded.Programs[0]), Socket: path.Join(box.SocketDir(), "tmux"),
				ConfigFile: configFile, Dir: recorded.Workspace,
			},
			SharedDir: box.SharedDir(),
			ProcDir:   box.ProcDir(),
			Explain: func(cmd tracking.Command, out *tracking.Output) []string {
				ends, _ := out.Excerpt(32 << 10) // whoever reads the output reports a failure
				return box.Explain(sandbox.Outcome{Text: cmd.Text, Dirs: []string{cmd.StartCwd, cmd.Cwd}, ExitCode: *cmd.ExitCode, Output: ends.Text})
			},
			Journal: sandboxJournal{box.Journal()},
			Monitor: func(id tracking.ID, panePID int) func(tracking.Status) tracking.Observed {
				return monitor(box, id, panePID)
			},
		},
	}}, nil
}

func monitor(box *sandbox.Sandbox, id tracking.ID, panePID int) (finish func(tracking.Status) tracking.Observed) {
	before := box.Events()
	return func(status tracking.Status) tracking.Observed {
		const maxExplained = 2
		seen := tracking.Observed{Limit: box.Events().LimitSince(before)}
		if status == tracking.Lost {
			seen.Explanation = failureNote(box)
		}
		blocked := box.BlockedFor(before, panePID, string(id))
		for _, b := range blocked {
			seen.Blocked = append(seen.Blocked, tracking.Blocked{Kind: string(b.Kind), What: b.What, RequestID: string(b.RequestID)})
			if b.Why != "" && len(seen.Explanation) < maxExplained {
				seen.Explanation = append(seen.Explanation, b.Why)
			}
		}
		seen.Explanation = append(seen.Explanation, requestNote(blocked)...)
		return seen
	}
}

// Config implements [Host].
func (h *Sandboxed) Config() Config { return h.config }

// Info implements [Host].
func (h *Sandboxed) Info() Info {
	info := describeSandbox(h.box.Info())
	info.Relay = relayCommand(h.settings, h.config.Address)
	info.Attach = info.Relay
	return info
}

func describeSandbox(box sandbox.Info) Info {
	return Info{
		Address: Address{sandbox: box.Name}, Running: box.Running, Started: box.Started,
		Tier: box.Tier, Gaps: box.Gaps, Unavailable: box.Skipped,
		Workspace: box.Workspace, Mode: box.Mode, Mounts: box.Mounts, Network: box.Network, Image: box.Image,
		Limits: box.Limits, LimitsBy: box.LimitsBy,
	}
}

// Files implements [Host].
func (h *Sandboxed) Files() buffers.Files {
	rules := buffers.Rules{Allowed: h.settings.AllowedBufferPaths, MaxBytes: h.settings.MaxBuffer, Writer: h.box}
	for _, root := range h.box.Roots() {
		rules.Roots = append(rules.Roots, buffers.Root{Path: root.Path, ReadOnly: root.ReadOnly, Open: root.Open})
	}
	return sandboxFiles{buffers.Local(rules), h.box}
}

// sandboxFiles adds the reason to the error of a write that the broker refused.
type sandboxFiles struct {
	buffers.Files
	box *sandbox.Sandbox
}

func (f sandboxFiles) Save(ctx context.Context, path string, r io.Reader) error {
	before := f.box.Events()
	return f.explain(f.Files.Save(ctx, path, r), before)
}

func (f sandboxFiles) Append(ctx context.Context, path string) (io.WriteCloser, error) {
	before := f.box.Events()
	w, err := f.Files.Append(ctx, path)
	return w, f.explain(err, before)
}

func (f sandboxFiles) explain(err error, before sandbox.Events) error {
	if blocked := f.box.Blocked(before); err != nil && len(blocked) > 0 && blocked[0].Why != "" {
		return fmt.Errorf("%w. %s", err, strings.Join(append([]string{blocked[0].Why}, requestNote(blocked)...), " "))
	}
	return err
}

// Diff implements [Host].
func (h *Sandboxed) Diff(w io.Writer, opts DiffOptions) (DiffResult, error) {
	return h.box.Review().Diff(w, opts)
}

// Ports implements [Host].
func (h *Sandboxed) Ports() ([]Port, error) { return h.box.Ports() }

// OwnPane implements [Host].
func (*Sandboxed) OwnPane() (tmuxsvc.PaneID, bool) { return tmuxsvc.PaneID{}, false }

// Connected implements [Host].
func (h *Sandboxed) Connected(ctx context.Context, tmux *tmuxsvc.Server) {
	h.variables.tmux = tmux
	if h.refreshed {
		h.variables.update(ctx, h.box.Variables())
	}
}

// PaneStarted implements [Host].
func (h *Sandboxed) PaneStarted(ctx context.Context, pane tmuxsvc.Pane) {
	_ = h.box.RegisterPane(ctx, pane.PID) // the limit holds either way
}

// TakeNotes implements [Host].
func (h *Sandboxed) TakeNotes(ctx context.Context, pane tmuxsvc.Pane) []string {
	return h.variables.takeNotes(ctx, pane)
}

// Close implements [Host].
func (h *Sandboxed) Close() { _ = h.box.Close() }

// sandboxStarter starts processes in a sandbox, and reports a stopped one as [tmuxsvc.ErrNoServer].
type sandboxStarter struct{ box *sandbox.Sandbox }

func (s sandboxStarter) Start(ctx context.Context, cmd spawn.Command) (spawn.Process, error) {
	process, err := s.box.Start(ctx, cmd)
	if errors.Is(err, sandbox.ErrStopped) {
		err = fmt.Errorf("%w: %w", tmuxsvc.ErrNoServer, err)
	}
	return process, err
}

// Gone returns the configuration of a host that no longer exists, for tracking to find its commands lost.
func Gone(a Address) tracking.ServerConfig {
	return tracking.ServerConfig{Name: a.String(), Starter: goneStarter{}}
}

type goneStarter struct{}

func (goneStarter) Start(context.Context, spawn.Command) (spawn.Process, error) {
	return nil, fmt.Errorf("%w: %w", tmuxsvc.ErrNoServer, sandbox.ErrStopped)
}

// IsGone reports whether an error says that a host, its server or a target there does not exist.
func IsGone(err error) bool { return tmuxsvc.IsMissing(err) || errors.Is(err, sandbox.ErrNotFound) }

const tmuxConfigName = "tmux.conf"

// writeTmuxConfig follows no link out of dir, which a sandbox may be able to write.
func writeTmuxConfig(dir, text string) (file string, _ error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return "", err
	}
	defer root.Close()
	draft := tmuxConfigName + "." + rand.Text()[:8]
	out, err := root.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return "", err
	}
	_, err = io.WriteString(out, text)
	if err := errors.Join(err, out.Close()); err != nil {
		return "", err
	}
	return filepath.Join(dir, tmuxConfigName), root.Rename(draft, tmuxConfigName)
}
