package sandbox

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/broker/recorder"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/confine"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/keeper"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/request"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spawner"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/state"
)

// timeout bounds the wait for a keeper that neither comes up nor goes away, and for a lock.
const timeout = time.Minute

// Open starts the sandbox, or adopts it when it already runs. Either way it brings the user's
// present settings into it. Any number of processes may call it at once.
//
// If it runs with another confinement, that is an error while another handle from Open exists.
// Otherwise it gets the wanted one at once, or the handle is [Sandbox.Outdated].
func Open(ctx context.Context, want Spec) (*Sandbox, error) {
	want, dir, err := prepare(want)
	if err != nil {
		return nil, err
	}
	// With no lock, so that a suspended process cannot keep others from a running sandbox.
	r, running, err := awaitRunning(ctx, dir)
	if err == nil && !running {
		r, err = startOnce(ctx, dir, want)
	}
	if err != nil {
		return nil, err
	}
	return adopt(ctx, dir, r, want)
}

func prepare(want Spec) (_ Spec, _ state.Dir, err error) {
	if err := supported(); err != nil {
		return want, "", err
	}
	if want, err = want.Normalize(); err != nil {
		return want, "", err
	}
	return want, state.DirOf(want.StateDir, want.Name), os.MkdirAll(spec.SandboxesDir(want.StateDir), 0o700)
}

func adopt(ctx context.Context, dir state.Dir, r state.Record, want Spec) (box *Sandbox, err error) {
	r, held, outdated, err := ensureSettings(ctx, dir, r, want)
	switch {
	case err != nil:
		return nil, err
	case held == nil:
		if box, err = newHandle(dir, r); err == nil {
			box.outdated = outdated
		}
		return box, err
	}
	if box, err = refresh(ctx, dir, r, want); err != nil {
		return nil, errors.Join(err, held.Close())
	}
	box.settingsHeld = held
	return box, nil
}

// refresh gives a running sandbox the caller's aliases and the user's present settings.
func refresh(ctx context.Context, dir state.Dir, r state.Record, want Spec) (_ *Sandbox, err error) {
	if r.Protocol != keeper.Protocol {
		return newHandle(dir, r) // only to read results, and to restart it
	}
	if agent := want.UserEnv()["SSH_AUTH_SOCK"]; r.Spec.Git.IsOn() && paths.Exists(agent) {
		if _, err = keeper.Ask(ctx, dir, r, keeper.Request{Kind: keeper.SetSSHAgent, SSHAgent: agent}); err != nil {
			return nil, err
		}
	}
	isNew := func(alias string) bool {
		return !r.View.Reaches(paths.Resolve(alias)) || !slices.Contains(r.Spec.Aliases, alias)
	}
	if slices.ContainsFunc(want.Aliases, isNew) {
		if _, err = keeper.Ask(ctx, dir, r, keeper.Request{Kind: keeper.AddAliases, Aliases: want.Aliases}); err != nil {
			return nil, err
		}
		if r, err = dir.Read(); err != nil {
			return nil, err
		}
	}
	r.Spec.Environ = want.Environ
	if err := syncHome(ctx, dir, r); err != nil {
		return nil, err
	}
	return newHandle(dir, r)
}

// Find returns a sandbox as it was recorded: one that runs, or one that has
// stopped and still holds unapplied changes or a git worktree.
func Find(stateDir, name string) (*Sandbox, error) {
	if err := CheckName(name); err != nil {
		return nil, err
	}
	dir := state.DirOf(paths.Real(stateDir), name)
	r, running, err := awaitRunning(context.Background(), dir)
	if err == nil && !running && paths.Exists(string(dir)) {
		awaitRestart(dir)
		r, running, err = awaitRunning(context.Background(), dir)
	}
	if err == nil && !running {
		r, err = dir.Read()
	}
	nothingLeft := err == nil && !running && !holdsWork(dir, r)
	if nothingLeft || errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w: %s; `tmux-mcp ls` lists them", ErrNotFound, name)
	}
	if err != nil {
		return nil, err
	}
	return newHandle(dir, r)
}

func holdsWork(dir state.Dir, r state.Record) bool {
	return hasUnapplied(dir, r) || keepsWorktrees(dir, r)
}

// List describes, by name, every sandbox that [Find] would return. An error
// comes with the sandboxes that could be read.
func List(stateDir string) ([]Info, error) {
	all, err := state.Dirs(paths.Real(stateDir))
	var infos []Info
	for _, dir := range all {
		r, readErr := dir.Read()
		if readErr != nil {
			if !errors.Is(readErr, fs.ErrNotExist) {
				err = errors.Join(err, readErr)
			}
			continue
		}
		running := r.Tier != "" && dir.Alive()
		if running || holdsWork(dir, r) {
			infos = append(infos, infoOf(r, running))
		}
	}
	return infos, err
}

func newHandle(dir state.Dir, r state.Record) (*Sandbox, error) {
	use := flock.New(dir.UseFile())
	if err := use.RLock(); err != nil {
		return nil, err
	}
	dir.Touch()
	if !r.Tier.HasNamespaces() {
		confine.HideMemory() // we share a uid and a /proc with the sandbox
	}
	if r.ContainerLimits.Pids > 0 {
		confine.ReserveThreads(12) // we share that limit with it too
	}
	if r.Spec.Environ == nil {
		r.Spec.Environ = os.Environ()
	}
	return &Sandbox{dir: dir, record: r, use: use, recorder: recorder.Client{Commands: dir.Commands()}}, nil
}

// awaitRunning waits out a keeper that is still starting or already ending, and
// returns the record of one that runs.
func awaitRunning(ctx context.Context, dir state.Dir) (r state.Record, running bool, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("sandbox %s does not answer: see %s", dir.Name(), dir.Log()))
	defer cancel()
	for dir.Alive() {
		r, err = dir.Read()
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return r, false, err
		}
		if r.Tier != "" {
			conn, err := spawner.Dial(ctx, dir.SpawnSocket())
			if err == nil {
				return r, true, conn.Close()
			}
		}
		if err := state.Pause(ctx); err != nil {
			return r, false, err
		}
	}
	return state.Record{}, false, nil
}

// startOnce starts the sandbox, unless another process does so first.
func startOnce(ctx context.Context, dir state.Dir, want Spec) (state.Record, error) {
	held, err := state.Lock(ctx, dir.LockFile(), timeout)
	if err != nil {
		return state.Record{}, err
	}
	defer held.Close()
	r, running, err := awaitRunning(ctx, dir)
	if err != nil || running {
		return r, err
	}
	return start(ctx, dir, want, false)
}

// start needs the directory's lock. For a restart, a named sandbox gets the home that it had,
// and the caller has set want.Granted.
func start(ctx context.Context, dir state.Dir, want Spec, isRestart bool) (state.Record, error) {
	old, err := dir.Read()
	damaged := err != nil && !errors.Is(err, fs.ErrNotExist)
	mayHoldChanges := damaged && paths.Exists(dir.Changes())
	if mayHoldChanges || errors.Is(err, state.ErrNewerRecord) {
		return old, err
	}
	if err := checkUnapplied(dir, old, want); err != nil {
		return old, err
	}
	how := removalAfterCrash(dir, old)
	if how.keepRecord && want.Workspace != old.Spec.Workspace {
		return old, keptWorktreesError(old)
	}
	how.keepHome = how.keepHome || isRestart
	if err := remove(dir, old, how); err != nil {
		return old, err
	}
	if !isRestart {
		want.Granted = request.StoreOf(want).Mounts(want)
	}
	r := newRecord(want)
	r.FirstStarted = cmp.Or(old.FirstStarted, r.Started)
	control, err := claim(ctx, dir, r)
	if err == nil {
		starting, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		err = keeper.Launch(starting, dir, want, control)
	}
	last, readErr := dir.Read()
	if err == nil {
		return last, readErr
	}
	if readErr == nil {
		r = last
	}
	_ = remove(dir, r, how)
	return r, err
}

// checkUnapplied refuses a start that would drop the changes of the sandbox's earlier overlay.
func checkUnapplied(dir state.Dir, old state.Record, want Spec) error {
	continuesOverlay := want.Mode == Overlay && want.Workspace == old.Spec.Workspace
	if !continuesOverlay && hasUnapplied(dir, old) {
		return unappliedError(old)
	}
	return nil
}

func newRecord(want Spec) state.Record {
	r := state.Record{
		Version: state.RecordVersion, Spec: want, ID: strings.ToLower(rand.Text()[:12]), Started: time.Now(),
		Protocol: keeper.Protocol, KeeperKey: rand.Text(), Identities: map[string]paths.Identity{},
	}
	for _, root := range want.Roots() {
		r.Identities[root.Path] = paths.Identify(root.Path)
	}
	return r
}

// claim writes the record, unless too many sandboxes run. The sandbox counts as
// alive for as long as the returned file is open in some process.
func claim(ctx context.Context, dir state.Dir, r state.Record) (*os.File, error) {
	if limit := r.Spec.MaxSandboxes; limit > 0 {
		held, err := state.Lock(ctx, filepath.Join(spec.SandboxesDir(r.Spec.StateDir), ".lock-count"), timeout)
		if err != nil {
			return nil, err
		}
		defer held.Close()
		all, err := state.Dirs(r.Spec.StateDir)
		if err != nil {
			return nil, err
		}
		if running := len(slices.DeleteFunc(all, func(other state.Dir) bool { return !other.Alive() })); running >= limit {
			return nil, fmt.Errorf("%d sandboxes are running, which is the limit: stop one first (`tmux-mcp ls`, `tmux-mcp stop NAME`)", running)
		}
	}
	if err := os.MkdirAll(string(dir), 0o700); err != nil {
		return nil, err
	}
	if err := dir.Write(r); err != nil {
		return nil, err
	}
	if err := unix.Mkfifo(dir.Control(), 0o600); err != nil {
		return nil, fmt.Errorf("the state directory must be able to hold FIFOs and sockets; set TMUX_MCP_STATE_DIR to a local one: %w", err)
	}
	return os.OpenFile(dir.Control(), os.O_RDWR, 0)
}
