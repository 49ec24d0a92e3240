package packages

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

// StateDir holds our files in the system that packages are installed into.
const StateDir = "/var/lib/tmux-mcp-packages"

const (
	lockFile = StateDir + "/lock"
	// journalFile exists while a change is unfinished. For apk it has the world file from before.
	journalFile = StateDir + "/journal"
	apkWorld    = "/etc/apk/world"

	// stopGrace is how long an interrupted manager has to finish its step.
	stopGrace = 2 * time.Second
	// repairLimit bounds a repair, which runs packages' scripts and has nobody to interrupt it.
	repairLimit = 2 * time.Minute
)

// aptOptions keep apt from changing user, which emulated root cannot, and dpkg in apt's process group.
// Without unsafe-io dpkg reopens each file to sync it, which for a read-only one takes a capability.
var aptOptions = []string{
	"-o", "APT::Sandbox::User=root", "-o", "Dpkg::Use-Pty=0", "-o", "DPkg::Lock::Timeout=60", "-o", "Dpkg::Options::=--force-unsafe-io",
}

// System runs a manager. Its methods must be called on a thread that is root or emulates it.
type System struct {
	Manager        Manager
	Env            []string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// KillLeftovers, unless nil, ends what an interrupted manager has left running.
	KillLeftovers func()
}

// Apply carries out a request that has been checked.
func (s System) Apply(ctx context.Context, r Request) error {
	return s.transact(ctx, func() error {
		needsLists := r.Action == Install && !s.hasLists()
		if r.Refresh || needsLists {
			if err := s.update(ctx, r.Quiet); err != nil {
				return err
			}
		}
		return s.manage(ctx, string(s.Manager), s.Manager.arguments(r)...)
	})
}

// RunAsTyped runs one of the manager's programs with any arguments.
func (s System) RunAsTyped(ctx context.Context, program string, args []string) error {
	return s.transact(ctx, func() error {
		if verbOf(args) == string(Install) && !s.hasLists() {
			_ = s.update(ctx, 1) // the package may be a file
		}
		return s.manage(ctx, program, args...)
	})
}

// hasLists is false for apt in a fresh image. apk fetches its own when it needs them.
func (s System) hasLists() bool {
	lists, _ := filepath.Glob("/var/lib/apt/lists/*_Packages*")
	return s.Manager != Apt || len(lists) > 0
}

func (s System) update(ctx context.Context, quiet int) error {
	return s.manage(ctx, string(s.Manager), s.Manager.arguments(Request{Action: Update, Quiet: quiet})...)
}

// transact makes one change at a time. After one that fails or was killed, it takes
// back the half-installed packages, on which each later change would fail too.
func (s System) transact(ctx context.Context, change func() error) error {
	if err := os.MkdirAll(StateDir, 0o755); err != nil {
		return err
	}
	lock := flock.New(lockFile)
	if free, _ := lock.TryLock(); !free {
		fmt.Fprintln(s.Stderr, "tmux-mcp: waiting for another install to end")
	}
	if _, err := lock.TryLockContext(ctx, 100*time.Millisecond); err != nil {
		return fmt.Errorf("wait for another install: %w", err)
	}
	defer lock.Close()
	if world, err := os.ReadFile(journalFile); err == nil {
		s.repair(ctx, world)
	}
	world, _ := os.ReadFile(apkWorld) // apt has none
	if err := os.WriteFile(journalFile, world, 0o644); err != nil {
		return err
	}
	err := change()
	if err == nil || s.repair(context.WithoutCancel(ctx), world) {
		_ = os.Remove(journalFile) // at worst the next change finds nothing to repair
	}
	return err
}

func (s System) repair(ctx context.Context, oldWorld []byte) (repaired bool) {
	ctx, cancel := context.WithTimeout(ctx, repairLimit)
	defer cancel()
	s.Stdin, s.Stdout = nil, s.Stderr
	if s.Manager == Apk {
		world, _ := os.ReadFile(apkWorld)
		added := without(worldNames(world), worldNames(oldWorld))
		return len(added) == 0 || s.takeBack(ctx, added, "apk", "del", "--no-progress") == nil
	}
	var listing bytes.Buffer
	query := s
	query.Stdout = &listing
	if query.run(ctx, "dpkg-query", "--show", "--showformat=${binary:Package} ${db:Status-Status} ${Config-Version}\n") != nil {
		return false
	}
	added, upgraded := unfinished(listing.String())
	if len(added) > 0 {
		remove := []string{"dpkg", "--purge", "--force-remove-reinstreq", "--force-depends"}
		if s.takeBack(ctx, added, remove...) != nil {
			return false
		}
	}
	// This also replays dpkg's own journal, without which apt refuses to run.
	err := s.run(ctx, "dpkg", "--configure", "--pending", "--force-confold")
	if upgraded {
		err = s.manage(ctx, string(Apt), "install", "--fix-broken", "--no-remove", "-y", "-q")
	}
	return err == nil
}

func (s System) takeBack(ctx context.Context, names []string, command ...string) error {
	fmt.Fprintf(s.Stderr, "tmux-mcp: removing what the unfinished install left: %s\n", strings.Join(names, " "))
	return s.run(ctx, command[0], slices.Concat(command[1:], []string{"--"}, names)...)
}

// worldNames drops the versions and tags from the entries of apk's world file.
func worldNames(world []byte) (names []string) {
	for entry := range strings.FieldsSeq(string(world)) {
		names = append(names, entry[:strings.IndexAny(entry+"=", "=<>~@")])
	}
	return names
}

// unfinished reads lines of a package, its state and the version last configured. It returns the
// new packages that dpkg has not finished, and whether an upgrade is unfinished too.
func unfinished(listing string) (added []string, upgraded bool) {
	for line := range strings.Lines(listing) {
		fields := strings.Fields(line)
		switch {
		case len(fields) < 2 || !slices.Contains([]string{"half-installed", "unpacked", "half-configured"}, fields[1]):
		case len(fields) == 2:
			added = append(added, fields[0])
		default:
			upgraded = true
		}
	}
	return added, upgraded
}

func (s System) manage(ctx context.Context, program string, args ...string) error {
	if s.Manager == Apt {
		args = slices.Concat(aptOptions, args)
	}
	return s.run(ctx, program, args...)
}

func (s System) run(ctx context.Context, program string, args ...string) error {
	path := findProgram("/", program)
	if path == "" {
		return fmt.Errorf("%s is not installed", program)
	}
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = s.Env, s.Stdin, s.Stdout, s.Stderr
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(os.Interrupt) }, stopGrace
	err := cmd.Run()
	if ctx.Err() != nil && s.KillLeftovers != nil {
		s.KillLeftovers()
	}
	if errors.Is(err, exec.ErrWaitDelay) { // a daemon that a package started has kept the output open
		return nil
	}
	return err
}
