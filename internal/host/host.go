// Package host knows where a tmux server runs.
//
// A [Host] owns one server's processes, files and lifetime, and is a [Sandboxed],
// a [Local] or an [SSH]. An [Address] names it, a [Resolver] says what an address
// means to a caller, and a [Registry] opens each one once. No other package asks
// which kind of host it has.
//
// A new kind needs a type that implements Host, a form of address in
// [ParseAddress], and a case in [Resolver.Allow] and in opener.open.
package host

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/tmux-mcp/tmux-mcp/buffers"
	"github.com/tmux-mcp/tmux-mcp/internal/config"
	"github.com/tmux-mcp/tmux-mcp/internal/policy"
	"github.com/tmux-mcp/tmux-mcp/sandbox"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
	"github.com/tmux-mcp/tmux-mcp/tracking"
)

// Host is the place where one tmux server runs. It is safe for concurrent use.
type Host interface {
	// Config says how to reach the server and start panes in it.
	Config() Config
	// Info describes the host to an agent or a person.
	Info() Info
	// Files returns the files that tools may read and write there.
	Files() buffers.Files
	// Diff writes what the host's commands have changed in the workspace.
	Diff(w io.Writer, opts DiffOptions) (DiffResult, error)
	// Undo takes back changes that its commands made to the workspace.
	Undo(ctx context.Context, opts UndoOptions) (UndoResult, error)
	// Ports returns the TCP ports on which the host's processes listen.
	Ports() ([]Port, error)
	// OwnPane reports whether this program may be running in the server, and in which pane, if that is known.
	OwnPane() (pane tmuxsvc.PaneID, possible bool)

	// Connected is called once, before the host is used, with the connection to its server.
	Connected(ctx context.Context, tmux *tmuxsvc.Server)
	// PaneStarted is called for each pane that we start, before its program runs.
	PaneStarted(ctx context.Context, pane tmuxsvc.Pane)
	// TakeNotes returns, once, what the next command in a pane should tell the agent.
	TakeNotes(ctx context.Context, pane tmuxsvc.Pane) []string

	// Admit is called before new work. A host that must be restarted first does
	// so if it is idle, and then returns [ErrEnded]. Otherwise it refuses.
	Admit(ctx context.Context, work Work) error
	// Ended reports whether the host must be opened again, with a note for the agent.
	Ended() (note string, ended bool)
	// Close releases the host. Its server runs on.
	Close()
}

// Port is a TCP port that listens in a sandbox.
type Port = sandbox.Port

type (
	// DiffOptions choose what a diff has.
	DiffOptions = sandbox.DiffOptions
	// DiffResult describes a diff that has been written.
	DiffResult = sandbox.DiffResult
)

// ErrNoChanges is [sandbox.ErrNoChanges].
var ErrNoChanges = sandbox.ErrNoChanges

// ErrEnded means that a [Host] has ended, and its address must be opened again.
var ErrEnded = errors.New("the sandbox is being restarted; try again")

// Config is the part of a host that never changes.
type Config struct {
	tracking.ServerConfig
	Address Address
	// Shell is that of new panes. Empty leaves the choice to the server's machine.
	Shell string
	// Dedicated says that the server exists only for us, and is not somebody's own tmux.
	Dedicated bool
	// Started is the start time, which distinguishes this host from earlier ones at its address.
	// It may be zero.
	Started time.Time
	// StartHint, if set, names a likely reason why the server cannot be started.
	StartHint string
}

// Work describes what [Host.Admit] is asked to admit.
type Work struct {
	// InputOnly says that it only types into a pane, which a running command may need in order to end.
	InputOnly bool
	// Optional says that it goes ahead with no restart if the host is busy.
	Optional bool
	// Busy reports whether a restart would end a command or interrupt a person.
	Busy func() bool
	// Progress, unless nil, is told what the work is waiting for.
	Progress func(message string)
}

// Info describes a host.
type Info struct {
	Address Address
	// Running is false for a sandbox that only holds unapplied changes or a git worktree.
	Running bool
	Started time.Time
	// Tier is [config.Off] where nothing confines commands.
	Tier sandbox.Tier
	// Gaps says, a sentence each, what is not confined.
	Gaps []string
	// Unavailable lists the stronger tiers that this machine does not support.
	Unavailable []sandbox.Availability
	Workspace   string
	Mode        sandbox.Mode
	Mounts      []sandbox.Mount
	Network     sandbox.Network
	Image       string
	// Limits holds those in force, and LimitsBy names what enforces them.
	Limits   sandbox.Limits
	LimitsBy string
	// Attach is the simplest shell command that attaches a person. Relay is the one that goes
	// through `tmux-mcp attach`, the only way to hand a pane back.
	Attach, Relay string
}

// Options configures a [Resolver] and a [Registry].
type Options struct {
	Settings *config.Settings
	Policy   *policy.Policy
	// Progress is told of slow work, such as pulling an image.
	Progress io.Writer
	// BySocket says that calls name servers by socket, as tmux's -L and -S do. With
	// sandboxing off, the default server is then the user's own tmux; with it on, a
	// socket that is not listed names a sandbox, which starts on first use.
	BySocket bool
	// UnconfinedFiles, if set, replaces the rules for files while sandboxing is off.
	UnconfinedFiles FileRules
}

// FileRules adjusts the usual rules for a host with these temporary and working directories.
type FileRules func(usual buffers.Rules, tempDir, workDir string) buffers.Rules
