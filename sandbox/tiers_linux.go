package sandbox

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// checkTier refuses, cheaply, a tier that the machine plainly lacks or that
// could not enforce the settings. The real proof is the start.
func checkTier(spec Spec, tier Tier) error {
	switch tier {
	case Namespaces:
		return checkNamespaces(spec)
	case Landlock:
		if landlockABI(spec.pretend) == 0 {
			return &unavailable{
				"this kernel does not offer Landlock",
				"use Linux 5.13 or later, with landlock among the modules of the lsm= boot parameter",
			}
		}
		if err := checkCarving(spec); err != nil {
			return err
		}
	default:
		if !spec.InImage {
			return &unavailable{
				"it confines nothing outside the tmux-mcp image",
				"run the image, or set TMUX_MCP_SANDBOX=off to run commands unconfined",
			}
		}
		if slices.ContainsFunc(spec.roots(), func(m Mount) bool { return m.ReadOnly }) {
			return needsNamespaces("a read-only workspace or mount", "mount the volume with :ro instead")
		}
	}
	switch {
	case spec.Mode == Overlay:
		return needsNamespaces("TMUX_MCP_WORKSPACE_MODE=overlay", "give the agent a copy of the workspace")
	case spec.Image.Root != "":
		return needsNamespaces("TMUX_MCP_IMAGE", "build on that image with `tmux-mcp image --base`")
	case spec.Network.Isolated:
		return needsNamespaces("TMUX_MCP_NETWORK", "restrict a surrounding container, as with `docker run --network none`")
	}
	return nil
}

func needsNamespaces(setting, otherwise string) error {
	return &unavailable{
		"it cannot enforce " + setting,
		"make the namespaces tier available (`tmux-mcp doctor` says how), or " + otherwise,
	}
}

// checkCarving refuses what Landlock cannot express: it grants whole trees, and
// cannot take back a part of one.
func checkCarving(spec Spec) error {
	for _, root := range spec.roots() {
		for _, path := range spec.Hidden {
			if within(path, root.Path) {
				return &unavailable{
					fmt.Sprintf("it cannot hide %s inside %s", path, root.Path),
					"keep the state directory, the command log, the token and the service socket outside the workspace and the mounts",
				}
			}
		}
		for _, inner := range spec.roots() {
			if inner.ReadOnly && !root.ReadOnly && within(inner.Path, root.Path) {
				return needsNamespaces(fmt.Sprintf("that %s is read-only inside the writable %s", inner.Path, root.Path), "move it out")
			}
		}
	}
	return nil
}

func checkNamespaces(spec Spec) error {
	if !haveLibcontainer {
		return &unavailable{"this binary was built without cgo", "build it with CGO_ENABLED=1"}
	}
	err := error(unix.EPERM)
	if !spec.pretend.NoNamespaces {
		// Getting as far as the missing program shows that the clone was allowed.
		_, err = syscall.ForkExec("/proc/self/none", nil, &syscall.ProcAttr{Sys: &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWUSER}})
	}
	if errors.Is(err, unix.ENOENT) {
		return nil
	}
	if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.ENOMEM) {
		return fmt.Errorf("the machine is out of processes or memory: %w", err)
	}
	return &unavailable{fmt.Sprintf("a user namespace cannot be created (%v)", err), namespacesFix(spec)}
}

// blameNamespaces decides whether a start failed because of the machine or
// because of this sandbox, by starting one that has nothing in it.
func blameNamespaces(p *plan, failure error) error {
	endDescendants()
	if err := startBare(p); err != nil {
		return &unavailable{fmt.Sprintf("namespaces can be created but not set up (%v)", err), namespacesFix(p.Spec)}
	}
	if p.Mode == Overlay || p.Image.Root != "" {
		return fmt.Errorf("%w (an overlay or an image needs Linux 5.11 or later, and TMUX_MCP_STATE_DIR on a local file system or a volume, outside the workspace)", failure)
	}
	return failure
}

func inContainer() bool { return exists("/.dockerenv") || exists("/run/.containerenv") }

func namespacesFix(spec Spec) string {
	sysctl := func(name string) string {
		value, _ := os.ReadFile("/proc/sys/" + name)
		return strings.TrimSpace(string(value))
	}
	switch {
	case spec.InImage || inContainer():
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
