package sandbox

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sys/unix"
)

// The first argument of this program when it is part of a sandbox.
const (
	keeperRole  = "__sandbox-keeper"
	spawnerRole = "__sandbox-spawner"
)

// patience bounds the wait for a keeper that neither comes up nor goes away.
const patience = time.Minute

// Open starts the sandbox, or adopts it when it already runs with the same
// confinement. Any number of processes may call it at once.
func Open(ctx context.Context, spec Spec) (*Sandbox, error) {
	if err := supported(); err != nil {
		return nil, err
	}
	spec, err := spec.normalized()
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(sandboxesDir(spec.StateDir), 0o700); err != nil {
		return nil, err
	}
	p := placeOf(spec.StateDir, spec.Name)
	held, err := lock(ctx, p.lockFile())
	if err != nil {
		return nil, err
	}
	defer held.Close()

	r, running, err := p.settle(ctx)
	if err != nil {
		return nil, err
	}
	if !running {
		if r, err = p.start(ctx, spec); err != nil {
			return nil, err
		}
	} else if differences := r.differences(spec); len(differences) > 0 {
		return nil, fmt.Errorf("sandbox %s is already running with other settings (%s): use the same, or end it and everything in it with `tmux-mcp stop %[1]s`",
			spec.Name, strings.Join(differences, "; "))
	}
	return p.handle(r)
}

// Find returns a sandbox as it was recorded: one that runs, or one that has
// stopped and still holds unapplied changes.
func Find(stateDir, name string) (*Sandbox, error) {
	if err := CheckName(name); err != nil {
		return nil, err
	}
	p := placeOf(realPath(stateDir), name)
	r, running, err := p.settle(context.Background())
	if err == nil && !running {
		r, err = p.read()
	}
	if errors.Is(err, fs.ErrNotExist) || err == nil && !running && !p.unapplied(r) {
		return nil, fmt.Errorf("%w: %s; `tmux-mcp ls` lists them", ErrNotFound, name)
	}
	if err != nil {
		return nil, err
	}
	return p.handle(r)
}

// List describes, by name, every sandbox that [Find] would return. An error
// comes with the sandboxes that could be read.
func List(stateDir string) ([]Info, error) {
	all, err := places(realPath(stateDir))
	var infos []Info
	for _, p := range all {
		r, readErr := p.read()
		if readErr != nil {
			if !errors.Is(readErr, fs.ErrNotExist) {
				err = errors.Join(err, readErr)
			}
			continue
		}
		if running := r.Tier != "" && p.alive(); running || p.unapplied(r) {
			infos = append(infos, r.info(running))
		}
	}
	return infos, err
}

func (p place) handle(r record) (*Sandbox, error) {
	use := flock.New(p.useFile())
	if err := use.RLock(); err != nil {
		return nil, err
	}
	p.touch()
	if r.Tier != Namespaces {
		// We share a uid and a /proc with the sandbox.
		hideMemory()
	}
	r.outlastProcessLimit(12)
	return &Sandbox{place: p, record: r, use: use}, nil
}

// settle waits out a keeper that is still starting or already ending, and
// returns the record of one that runs.
func (p place) settle(ctx context.Context) (r record, running bool, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, patience,
		fmt.Errorf("sandbox %s does not answer: see %s", p.name(), p.log()))
	defer cancel()
	for p.alive() {
		if r, err = p.read(); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return r, false, err
		}
		if r.Tier != "" {
			if conn, err := p.dial(ctx); err == nil {
				return r, true, conn.Close()
			}
		}
		if err := pause(ctx); err != nil {
			return r, false, err
		}
	}
	return record{}, false, nil
}

// startReport is the keeper's one message to whoever started it.
type startReport struct {
	Error  string         `json:"error,omitempty"`
	Passed []Availability `json:"passed,omitempty"`
}

// startError is a start that failed, with the tiers that it tried.
type startError struct{ startReport }

func (e *startError) Error() string { return e.startReport.Error }

func (e *startError) Is(target error) bool { return target == ErrNoTier && len(e.Passed) > 0 }

func (p place) start(ctx context.Context, spec Spec) (record, error) {
	old, err := p.read()
	if errors.Is(err, errNewerRecord) || err != nil && !errors.Is(err, fs.ErrNotExist) && exists(p.changes()) {
		return old, err
	}
	if p.unapplied(old) && (spec.Mode != Overlay || spec.Workspace != old.Spec.Workspace) {
		return old, p.unappliedError(old)
	}
	if err := p.clear(old, false); err != nil {
		return old, err
	}
	r := record{Version: recordVersion, Spec: spec, ID: strings.ToLower(rand.Text()[:12]), Started: time.Now()}
	control, err := p.claim(ctx, r)
	if err == nil {
		err = p.launch(ctx, control)
	}
	if err != nil {
		if last, readErr := p.read(); readErr == nil {
			r = last
		}
		_ = p.clear(r, false)
		return r, err
	}
	return p.read()
}

// claim takes one of the allowed number of places. The sandbox counts as alive
// for as long as the returned file is open in some process.
func (p place) claim(ctx context.Context, r record) (*os.File, error) {
	if limit := r.Spec.MaxSandboxes; limit > 0 {
		held, err := lock(ctx, filepath.Join(sandboxesDir(r.Spec.StateDir), ".lock-count"))
		if err != nil {
			return nil, err
		}
		defer held.Close()
		all, err := places(r.Spec.StateDir)
		if err != nil {
			return nil, err
		}
		running := 0
		for _, other := range all {
			if other.alive() {
				running++
			}
		}
		if running >= limit {
			return nil, fmt.Errorf("%d sandboxes are running, which is the limit: stop one first (`tmux-mcp ls`, `tmux-mcp stop NAME`)", running)
		}
	}
	if err := os.MkdirAll(string(p), 0o700); err != nil {
		return nil, err
	}
	if err := p.write(r); err != nil {
		return nil, err
	}
	if err := unix.Mkfifo(p.control(), 0o600); err != nil {
		return nil, fmt.Errorf("the state directory must be able to hold FIFOs and sockets; set TMUX_MCP_STATE_DIR to a local one: %w", err)
	}
	return os.OpenFile(p.control(), os.O_RDWR, 0)
}

// launch starts the keeper, hands it the control FIFO and waits for its report.
// After an error the keeper is gone.
func (p place) launch(ctx context.Context, control *os.File) error {
	defer control.Close()
	log, err := os.OpenFile(p.log(), os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	reports, report, err := os.Pipe()
	if err != nil {
		return err
	}
	defer reports.Close()

	keeper := &exec.Cmd{
		Path: "/proc/self/exe", Args: []string{"tmux-mcp", keeperRole, string(p)}, Dir: "/",
		Stderr: log, ExtraFiles: []*os.File{control, report},
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	err = keeper.Start()
	_ = report.Close()
	if err != nil {
		return fmt.Errorf("start the sandbox's keeper: %w", err)
	}
	ended := make(chan struct{})
	go func() {
		_ = keeper.Wait()
		close(ended)
	}()

	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = reports.SetReadDeadline(time.Now()) })()
	var result startReport
	err = json.NewDecoder(reports).Decode(&result)
	if err == nil && result.Error == "" {
		return nil
	}
	_ = keeper.Process.Signal(syscall.SIGTERM)
	select {
	case <-ended:
	case <-time.After(5 * time.Second):
		_ = keeper.Process.Kill()
		<-ended
	}
	switch {
	case err == nil:
		return &startError{result}
	case ctx.Err() != nil:
		return fmt.Errorf("start sandbox %s: %w", p.name(), context.Cause(ctx))
	}
	said, _ := os.ReadFile(p.log())
	return fmt.Errorf("the sandbox's keeper ended (%v) before it was ready: %.500s", keeper.ProcessState, said)
}
