// Package sandbox starts processes in confinement that outlives its caller.
//
//	func main() {
//		sandbox.Main()
//		box, err := sandbox.Open(ctx, sandbox.Spec{Name: name, StateDir: state, Workspace: dir})
//		...
//		defer box.Close()
//		err = spawn.Run(ctx, box, []string{"make", "test"}, nil, os.Stdout)
//	}
//
// A sandbox is two processes, both this program again, which is why [Main] must
// run first. The keeper stays outside: it makes a plan of what is visible, has a
// tier enforce it, and ends whatever is left. The spawner lives inside and starts
// processes on request. Each has a package under internal.
//
// Whatever a sandbox can write is untrusted: the workspace, its home and
// [Sandbox.SharedDir] may hold links, FIFOs and false data. No tier protects against
// a kernel bug, and the weaker ones stop much less than [Namespaces]: see [Info.Gaps].
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/broker/recorder"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/keeper"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spawner"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/state"
	"github.com/tmux-mcp/tmux-mcp/spawn"
)

var (
	// ErrNotFound means that no sandbox has the name.
	ErrNotFound = errors.New("no such sandbox")
	// ErrNoTier means that this machine supports none of the acceptable tiers.
	ErrNoTier = keeper.ErrNoTier
	// ErrStopped means that the sandbox has ended. [Open] starts it afresh.
	ErrStopped = errors.New("the sandbox has stopped")
	// ErrUnapplied means that going on would drop an overlay's changes.
	ErrUnapplied = errors.New("unapplied changes")
	// ErrUncommitted means that going on would delete a git worktree with work in it.
	ErrUncommitted = errors.New("uncommitted work")
)

// Sandbox is a handle on a sandbox, safe for concurrent use.
type Sandbox struct {
	dir    state.Dir
	record state.Record
	// use is a shared lock that keeps [Sweep] away.
	use *flock.Flock
	// settingsHeld is the [settingsLock]. It is nil for a handle from [Find], and for one that is outdated.
	settingsHeld *flock.Flock
	// outdated are the settings that [Open] was asked for and that take a restart.
	outdated []Difference
	recorder recorder.Client
}

// Info describes a sandbox.
type Info struct {
	Name string
	// Running is false for a sandbox that only holds unapplied changes or a git worktree.
	Running bool
	Tier    Tier
	// Brokered says that a broker checks its files, sockets and signals.
	Brokered bool
	// Gaps says, a sentence each, what this sandbox does not stop.
	Gaps []string
	// Skipped lists the stronger tiers that were skipped as unavailable.
	Skipped   []Availability
	Workspace string
	Mode      Mode
	Mounts    []Mount
	Network   Network
	// Image and ImageDigest are empty when the root is this machine's.
	Image, ImageDigest string
	// Limits holds only the limits that are in force.
	Limits Limits
	// LimitsBy is what enforces them: "cgroup v1", "cgroup v2", "systemd",
	// "rlimit", "the container", one of the others "and the container", or ""
	// where there are none.
	LimitsBy string
	Started  time.Time
}

func infoOf(r state.Record, running bool) Info {
	limits, by := r.LimitsInForce()
	return Info{
		Name: r.Spec.Name, Running: running, Started: r.Started,
		Tier: r.Tier, Brokered: r.Brokered, Gaps: slices.Clone(r.Gaps), Skipped: slices.Clone(r.Skipped),
		Workspace: r.Spec.Workspace, Mode: r.Spec.Mode, Mounts: slices.Clone(r.Spec.AllMounts()),
		Network: r.NetworkInForce(), Image: r.Spec.Image.Reference, ImageDigest: r.Spec.Image.Digest,
		Limits: limits, LimitsBy: by,
	}
}

// Info describes the sandbox.
func (s *Sandbox) Info() Info { return infoOf(s.current(), s.Running()) }

// Spec returns the settings that the sandbox was started with.
func (s *Sandbox) Spec() Spec { return s.record.Spec }

// Name returns the sandbox's name.
func (s *Sandbox) Name() string { return s.record.Spec.Name }

// Running reports whether the sandbox that this handle was opened on still runs.
func (s *Sandbox) Running() bool { return s.dir.Alive() && paths.Exists(s.dir.Instance(s.record.ID)) }

// Failure says why the sandbox ended without being asked to, and completes "because ...".
// It is empty if it runs, or has been stopped or started anew.
func (s *Sandbox) Failure() string {
	// The processes end a moment before the keeper has recorded why.
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	if _, running, _ := awaitRunning(ctx, s.dir); running {
		return ""
	}
	r, err := s.dir.Read()
	if err != nil || r.ID != s.record.ID {
		return ""
	}
	return r.Failure
}

// SharedDir returns a private directory that is writable inside, at the same
// path as outside. It lasts until the sandbox stops.
func (s *Sandbox) SharedDir() string { return s.dir.Shared() }

// SocketDir returns a private directory, as it is named inside, whose path is
// short enough for unix sockets. Only processes inside may connect to them.
func (s *Sandbox) SocketDir() string { return s.record.SocketDir }

// ProcDir returns a procfs in which pids are those that the sandbox sees.
func (s *Sandbox) ProcDir() string { return filepath.Join(s.rootDir(), "proc") }

// rootDir returns the sandbox's "/" as we can reach it.
func (s *Sandbox) rootDir() string {
	if !s.record.Tier.HasNamespaces() {
		return "/"
	}
	return fmt.Sprintf("/proc/%d/root", s.record.SpawnerPID)
}

// Program returns the path inside of one of [Spec.Programs], given its path or
// its base name. For any other it returns the base name, for PATH to resolve.
func (s *Sandbox) Program(program string) string {
	name := filepath.Base(program)
	if path, ok := s.record.Programs[name]; ok {
		return path
	}
	return name
}

// Start implements [spawn.Starter]. The process starts in the workspace, in a
// session of its own, with the sandbox's environment. Whatever it leaves
// running lives until the sandbox stops.
func (s *Sandbox) Start(ctx context.Context, cmd spawn.Command) (spawn.Process, error) {
	conn, err := spawner.Dial(ctx, s.dir.SpawnSocket())
	switch {
	case err != nil && ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case errors.Is(err, unix.ENOENT), errors.Is(err, unix.ECONNREFUSED):
		return nil, s.stopped()
	case err != nil:
		return nil, fmt.Errorf("reach sandbox %s: %w", s.Name(), err)
	case !paths.Exists(s.dir.Instance(s.record.ID)): // a later sandbox of this name may be confined differently
		return nil, errors.Join(s.stopped(), conn.Close())
	}
	cmd.Env = append(s.Variables(), cmd.Env...)
	process, err := spawner.Start(ctx, conn, cmd)
	switch {
	case errors.Is(err, spawner.ErrGone):
		return nil, fmt.Errorf("%w (%w)", s.stopped(), err)
	case err != nil:
		return nil, fmt.Errorf("in sandbox %s: %w", s.Name(), err)
	}
	return process, nil
}

// Root is the workspace or a mounted directory, under one of its paths.
type Root struct {
	Path     string
	ReadOnly bool

	realPath string
	sandbox  *Sandbox
}

// Roots returns the workspace, then the mounted directories, then their aliases.
func (s *Sandbox) Roots() (roots []Root) {
	for _, m := range s.current().Spec.Roots() {
		if m.Path == s.record.Spec.Workspace || paths.IsDir(m.Path) {
			roots = append(roots, Root{m.Path, m.ReadOnly, m.Path, s})
		}
	}
	for _, alias := range s.record.Spec.Aliases {
		target := paths.Real(alias)
		if i := slices.IndexFunc(roots, func(r Root) bool { return r.Path == target }); i >= 0 {
			roots = append(roots, Root{alias, roots[i].ReadOnly, target, s})
		}
	}
	return roots
}

// Open opens the directory through the sandbox's own mounts, so that an overlay,
// a hidden path and a read-only part look as they do inside. Without mounts, in
// the weaker tiers, the caller must honour ReadOnly.
func (r Root) Open() (*os.Root, error) {
	if !r.sandbox.Running() {
		return nil, r.sandbox.stopped()
	}
	if err := r.sandbox.replaced(); err != nil {
		return nil, err
	}
	if !r.sandbox.record.Tier.HasNamespaces() {
		return os.OpenRoot(r.realPath)
	}
	// In two steps, or a link made inside would be followed from our own root.
	top, err := os.OpenRoot(r.sandbox.rootDir())
	if err != nil {
		return nil, err
	}
	defer top.Close()
	return top.OpenRoot(strings.TrimPrefix(r.realPath, "/"))
}

// Close drops the handle. The sandbox runs on.
func (s *Sandbox) Close() error {
	s.dir.Touch()
	s.ReleaseSettings()
	s.recorder.Close()
	return s.use.Close()
}

func (s *Sandbox) stopped() error { return fmt.Errorf("%s: %w", s.Name(), ErrStopped) }
