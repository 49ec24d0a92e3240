package sandbox

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/packages"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/state"
	"github.com/tmux-mcp/tmux-mcp/spawn"
)

// SelfImage is the [Image.Reference] of a copy of the container that we run in.
const SelfImage = spec.SelfImage

// CheckPackageName reports whether name can be one of [Spec.Packages].
func CheckPackageName(name string) error { return packages.CheckName(name) }

// Packages installs the system packages that a sandbox should start with.
type Packages struct{ box *Sandbox }

// Packages returns the sandbox's packages.
func (s *Sandbox) Packages() Packages { return Packages{s} }

// readyFile exists once a start of the sandbox has all its packages.
func (p Packages) readyFile() string { return p.box.dir.Instance(p.box.record.ID) + "/packages-ready" }

// Pending reports, cheaply, whether [Packages.Install] may have work to do.
func (p Packages) Pending() bool {
	c := p.box.record.Packages
	hasList := c.CanInstall() && paths.Exists(c.Manager.ListFile(p.box.dir.Home()))
	return (len(c.Wanted) > 0 || hasList) && !paths.Exists(p.readyFile())
}

// Install installs those of [Spec.Packages] that are missing, and those that the agent
// installed on an earlier root. progress gets each line of output, which is untrusted.
func (p Packages) Install(ctx context.Context, progress func(line string)) error {
	c := p.box.record.Packages
	why := c.Unavailable()
	if why == nil {
		before := p.box.Events()
		if err := p.runPrepare(ctx, progress); err != nil {
			if blocked := p.box.Blocked(before); len(blocked) > 0 {
				err = fmt.Errorf("%w\n%s", err, blocked[0].Why)
			}
			return fmt.Errorf("not all packages were installed: %w", err)
		}
		return os.WriteFile(p.readyFile(), nil, 0o600)
	}
	missing := c.Wanted
	if c.Method != packages.Layer {
		missing = packages.Detect("/").Missing(missing)
	}
	if len(missing) > 0 {
		return fmt.Errorf("TMUX_MCP_PACKAGES names %s. %w", strings.Join(missing, ", "), why)
	}
	return nil
}

// runPrepare returns an error with the end of the output.
func (p Packages) runPrepare(ctx context.Context, progress func(line string)) error {
	const keptLines = 12
	output, theirs, err := os.Pipe()
	if err != nil {
		return err
	}
	defer output.Close()
	process, err := p.box.Start(ctx, spawn.Command{Argv: []string{packages.PrepareProgram}, Stdout: theirs, Stderr: theirs})
	if err := errors.Join(err, theirs.Close()); err != nil {
		return err
	}
	ended := make(chan error, 1)
	go func() {
		err := process.Wait()
		_ = output.SetReadDeadline(time.Now().Add(time.Second)) // a daemon that a package started may keep the pipe open
		ended <- err
	}()
	var last []string
	for lines := bufio.NewReader(output); ; {
		line, _, err := lines.ReadLine()
		if err != nil {
			break
		}
		progress(string(line))
		last = append(last[max(len(last)-keptLines+1, 0):], string(line))
	}
	if err := <-ended; err != nil {
		return fmt.Errorf("%w:\n%s", err, strings.Join(last, "\n"))
	}
	return nil
}

// RemovePackages removes the layer and the list of packages of a sandbox that is not running.
func RemovePackages(ctx context.Context, stateDir, name string) error {
	if err := CheckName(name); err != nil {
		return err
	}
	dir := state.DirOf(paths.Real(stateDir), name)
	home, err := os.OpenRoot(dir.Home())
	if os.IsNotExist(err) {
		return nil
	} else if err != nil {
		return err
	}
	defer home.Close()
	held, err := state.Lock(ctx, dir.LockFile(), timeout)
	if err != nil {
		return err
	}
	defer held.Close()
	if dir.Alive() {
		return fmt.Errorf("sandbox %s has been started again, so its packages stay", name)
	}
	return errors.Join(dir.RemoveLayers(func(state.Layer) bool { return true }),
		home.RemoveAll(packages.Apt.ListFile(".")), home.RemoveAll(packages.Apk.ListFile(".")))
}
