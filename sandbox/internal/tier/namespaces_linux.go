package tier

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/cgroup"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/confine"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/plan"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spawner"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/state"
)

// namespaces confines with user, mount and pid namespaces, through runc's libcontainer.
type namespaces struct{}

func (namespaces) Check(s spec.Spec) error {
	if !haveLibcontainer {
		return &Unavailable{"this binary was built without cgo", "build it with CGO_ENABLED=1"}
	}
	err := error(unix.EPERM)
	if !s.Overrides.NoNamespaces {
		// Getting as far as the missing program shows that the clone was allowed.
		_, err = syscall.ForkExec("/proc/self/none", nil, &syscall.ProcAttr{Sys: &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWUSER}})
	}
	switch {
	case errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.ENOMEM):
		return fmt.Errorf("the machine is out of processes or memory: %w", err)
	case !errors.Is(err, unix.ENOENT):
		return &Unavailable{fmt.Sprintf("a user namespace cannot be created (%v)", err), namespacesFix(s)}
	case s.Mode == spec.Overlay:
		return checkOverlay(s)
	}
	return nil
}

func (namespaces) Abilities(s spec.Spec) plan.Abilities {
	return withBroker(plan.Abilities{Mount: true, Hide: true}, s)
}

func (namespaces) Start(ctx context.Context, l Launch) (int, error) {
	s := l.Plan.Spec
	if s.Mode == spec.Overlay {
		if err := beginOverlay(l); err != nil {
			return 0, err
		}
	}
	mounts := &spawner.Mounts{LandlockABI: confine.LandlockABI(s.Overrides)}
	mounts.Guard(l.Plan.Guards())
	pid, err := startWithMounts(ctx, l, mounts)
	if err == nil {
		return pid, nil
	}
	spawner.EndDescendants()
	if bareErr := startBare(ctx, l.Dir); bareErr != nil {
		return 0, &Unavailable{fmt.Sprintf("namespaces can be created but not set up (%v)", bareErr), namespacesFix(s)}
	}
	if s.Mode == spec.Overlay || s.Image.Root != "" {
		err = fmt.Errorf("%w (an overlay or an image needs Linux 5.11 or later, and TMUX_MCP_STATE_DIR on a local file system or a volume, outside the workspace)", err)
	}
	return 0, err
}

func startWithMounts(ctx context.Context, l Launch, mounts *spawner.Mounts) (pid int, err error) {
	skeleton := NewSkeleton(l.Plan, l.Dir)
	if err := skeleton.build(); err != nil {
		return 0, err
	}
	mounts.ClosedFile, mounts.ClosedDir = l.Plan.Support(closedDirs, closedFile), l.Plan.Support(closedDirs, closedDir)
	if pid, err = startContainer(ctx, l, skeleton); err != nil {
		return 0, err
	}
	config := l.config()
	config.Mounts = mounts
	return pid, l.Lifeline.Configure(ctx, config)
}

// startBare starts and ends a sandbox that has none of a user's settings or files.
// If that fails too, the machine is at fault and not the sandbox.
func startBare(ctx context.Context, failed state.Dir) (err error) {
	l := Launch{Dir: state.Dir(failed.Run("bare")), Group: cgroup.Unlimited(rand.Text())}
	l.Plan = &plan.Plan{View: plan.NewView(), Input: plan.Input{Can: plan.Abilities{Mount: true}}}
	plan.ThisSystem.AddTo(l.Plan.View)
	if err := os.MkdirAll(l.Dir.Run(), 0o700); err != nil {
		return err
	}
	if l.Lifeline, err = spawner.NewLifeline(l.Dir.SpawnSocket()); err != nil {
		return err
	}
	defer func() {
		l.Lifeline.Close()
		spawner.EndDescendants()
		_ = l.Group.Paths.Remove()
	}()
	mounts := &spawner.Mounts{}
	mounts.Guard([]string{"/etc"}, nil) // shows that the spawner may mount, too
	_, err = startWithMounts(context.WithoutCancel(ctx), l, mounts)
	return err
}

func (namespaces) Gaps(p *plan.Plan) []string {
	s := p.Spec
	return open(
		gap{s.WritableHooks && s.Mode == spec.ReadWrite, GapHooks},
		gap{!p.Can.Intercept && !s.IsOffline() && confine.LandlockABI(s.Overrides) < confine.ABIScopes, GapAbstract},
		gap{p.Tree != nil, GapNewSiblings},
	)
}

func namespacesFix(s spec.Spec) string {
	sysctl := func(name string) string {
		value, _ := os.ReadFile("/proc/sys/" + name)
		return strings.TrimSpace(string(value))
	}
	switch {
	case s.InImage || cgroup.InContainer():
		return "start the container with `--security-opt seccomp=docker/seccomp.json --security-opt systempaths=unconfined`" +
			" (the profile is in tmux-mcp's source), and on a host with AppArmor also `--security-opt apparmor=unconfined`"
	case sysctl("kernel/apparmor_restrict_unprivileged_userns") == "1":
		self, _ := os.Executable()
		return fmt.Sprintf("let this program use them: write `abi <abi/4.0>, profile tmux-mcp %q flags=(unconfined) { userns, }`"+
			" to /etc/apparmor.d/tmux-mcp and run `sudo apparmor_parser -r /etc/apparmor.d/tmux-mcp`", self)
	case sysctl("kernel/unprivileged_userns_clone") == "0":
		return "run `sudo sysctl kernel.unprivileged_userns_clone=1`"
	case sysctl("user/max_user_namespaces") == "0":
		return "run `sudo sysctl user.max_user_namespaces=15000`"
	}
	return "allow unprivileged user namespaces: the kernel needs CONFIG_USER_NS, and no seccomp filter or security module may forbid them"
}
