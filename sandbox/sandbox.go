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
// run first. The keeper stays outside: it builds the confinement, serves the
// network proxy and ends whatever is left. The spawner lives inside and starts
// processes on request, so that entering costs no more than a fork.
//
// Whatever a sandbox can write is untrusted: the workspace, its home and
// [Sandbox.SharedDir] may hold links, FIFOs and lies. No tier hides the kernel,
// and the weaker ones stop much less than [Namespaces]: see [Info.Gaps].
package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

var (
	// ErrNotFound means that no sandbox has the name.
	ErrNotFound = errors.New("no such sandbox")
	// ErrNoTier means that the machine gives none of the tiers that would do.
	ErrNoTier = errors.New("no tier is available")
	// ErrStopped means that the sandbox has ended. [Open] starts it afresh.
	ErrStopped = errors.New("the sandbox has stopped")
	// ErrUnapplied means that going on would drop an overlay's changes.
	ErrUnapplied = errors.New("unapplied changes")
)

// Sandbox is a handle on a sandbox, safe for concurrent use.
type Sandbox struct {
	place  place
	record record
	// use is a shared lock that keeps [Sweep] away.
	use *flock.Flock
}

// Info describes a sandbox.
type Info struct {
	Name string
	// Running is false for a sandbox that only holds unapplied changes.
	Running bool
	Tier    Tier
	// Gaps says, a sentence each, what this sandbox does not stop.
	Gaps []string
	// Passed lists the stronger tiers that the machine did not give.
	Passed    []Availability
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

// Info describes the sandbox as it was started.
func (s *Sandbox) Info() Info { return s.record.info(s.Running()) }

// Name returns the sandbox's name.
func (s *Sandbox) Name() string { return s.record.Spec.Name }

// Running reports whether the sandbox that this handle was opened on still runs.
func (s *Sandbox) Running() bool {
	return s.place.alive() && exists(s.place.instance(s.record.ID))
}

// SharedDir returns a private directory that is writable inside, at the same
// path as outside. It lasts until the sandbox stops.
func (s *Sandbox) SharedDir() string { return s.place.shared() }

// SocketDir returns a private directory, as it is named inside, whose path is
// short enough for unix sockets. Only processes inside may connect to them.
func (s *Sandbox) SocketDir() string { return s.record.SocketDir }

// ProcDir returns a procfs in which pids are those that the sandbox sees.
func (s *Sandbox) ProcDir() string { return filepath.Join(s.rootDir(), "proc") }

// rootDir returns the sandbox's "/" as we can reach it.
func (s *Sandbox) rootDir() string {
	if s.record.Tier != Namespaces {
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

// Root is the workspace or a mount.
type Root struct {
	Path     string
	ReadOnly bool

	sandbox *Sandbox
}

// Roots returns the workspace, then the mounts.
func (s *Sandbox) Roots() []Root {
	var roots []Root
	for _, m := range s.record.Spec.roots() {
		roots = append(roots, Root{Path: m.Path, ReadOnly: m.ReadOnly, sandbox: s})
	}
	return roots
}

// Open opens the directory through the sandbox's own mounts, so that an overlay,
// a hidden path and a read-only part look as they do inside. Without mounts, in
// the weaker tiers, it falls to the caller to honour ReadOnly.
func (r Root) Open() (*os.Root, error) {
	if !r.sandbox.Running() {
		return nil, r.sandbox.stopped()
	}
	if r.sandbox.record.Tier != Namespaces {
		return os.OpenRoot(r.Path)
	}
	// In two steps, or a link made inside would be followed from our own root.
	top, err := os.OpenRoot(r.sandbox.rootDir())
	if err != nil {
		return nil, err
	}
	defer top.Close()
	return top.OpenRoot(strings.TrimPrefix(r.Path, "/"))
}

// Close drops the handle. The sandbox runs on.
func (s *Sandbox) Close() error {
	s.place.touch()
	return s.use.Close()
}

func (s *Sandbox) stopped() error { return fmt.Errorf("%s: %w", s.Name(), ErrStopped) }

// Spec returns the settings that the sandbox was started with.
func (s *Sandbox) Spec() Spec { return s.record.Spec }
