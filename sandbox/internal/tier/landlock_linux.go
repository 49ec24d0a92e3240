package tier

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/confine"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/plan"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
)

// landlock confines with Landlock and seccomp, on the machine's own mounts.
type landlock struct{}

func (landlock) Check(s spec.Spec) error {
	if confine.LandlockABI(s.Overrides) == 0 {
		return &Unavailable{
			"this kernel does not offer Landlock",
			"use Linux 5.19 or later, with landlock among the modules of the lsm= boot parameter",
		}
	}
	// Landlock grants whole trees, and cannot take back a part of one.
	for _, root := range s.Roots() {
		for _, path := range s.Hidden {
			if paths.Within(path, root.Path) {
				return &Unavailable{
					fmt.Sprintf("it cannot hide %s inside %s", path, root.Path),
					"keep the state directory, the command log, the token and the service socket outside the workspace and the mounts",
				}
			}
		}
		for _, inner := range s.Roots() {
			if inner.ReadOnly && !root.ReadOnly && paths.Within(inner.Path, root.Path) {
				return needsNamespaces(fmt.Sprintf("that %s is read-only inside the writable %s", inner.Path, root.Path), "move it out")
			}
		}
	}
	return checkWithoutNamespaces(s)
}

func (landlock) Abilities(s spec.Spec) plan.Abilities {
	return withBroker(plan.Abilities{Hide: true}, s)
}

func (landlock) Start(ctx context.Context, l Launch) (int, error) {
	files, err := LandlockFiles(l.Plan)
	if err != nil {
		return 0, err
	}
	worksOutside := func() bool { return confine.Unprivileged(func() error { return tryWorkspace(l.Plan.Spec) }) == nil }
	return startInPlace(ctx, l, func() error {
		if err := errors.Join(confine.RestrictFiles(files, confine.LandlockABI(l.Plan.Spec.Overrides)), confine.FilterSyscalls()); err != nil {
			return err
		}
		// Tried again, so that a sandbox cannot get a weaker tier by spoiling one attempt.
		failure := tryWorkspace(l.Plan.Spec)
		for range 3 {
			if failure == nil || !worksOutside() {
				return nil
			}
			failure = tryWorkspace(l.Plan.Spec)
		}
		if failure == nil {
			return nil
		}
		return &Unavailable{
			fmt.Sprintf("under Landlock the workspace does not work (%v)", failure),
			"use Linux 5.19 or later, and keep the workspace on a local file system or a volume, not on Docker Desktop's file sharing",
		}
	})
}

// LandlockFiles turns a plan into Landlock's rules.
func LandlockFiles(p *plan.Plan) (files confine.Files, err error) {
	for path, entry := range p.View.Entries {
		switch {
		case entry.Access == plan.Hidden:
			files.Hidden = append(files.Hidden, path)
		case entry.Access == plan.Write:
			files.Write = append(files.Write, path)
		case p.Tree == nil || path != p.Tree.Root():
			files.Read = append(files.Read, path)
		}
	}
	if p.Can.Guard {
		// The broker writes to /proc/TID/mem. Its callers' own Landlock rules deny that again.
		files.Write = append(files.Write, "/proc")
	}
	if p.Tree == nil {
		return files, nil
	}
	// A rule for each file, since one for a directory would cover what is put there later.
	scan, err := p.Tree.Scan(nil, p.Tree.Root())
	files.List, files.Read = []string{p.Tree.Root()}, append(files.Read, scan.Shown...)
	return files, err
}

// tryWorkspace reads, writes and renames in the workspace. Landlock's first
// version refuses every rename between directories, and on some file systems it
// refuses what its rules allow.
func tryWorkspace(s spec.Spec) error {
	dir, err := os.Open(s.Workspace)
	if err != nil {
		return err
	}
	defer dir.Close()
	if s.Mode == spec.ReadOnly {
		return nil
	}
	trial, err := os.MkdirTemp(s.Workspace, ".tmux-mcp-trial-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(trial)
	if err := errors.Join(os.Mkdir(trial+"/dir", 0o700), os.WriteFile(trial+"/file", nil, 0o600)); err != nil {
		return err
	}
	if _, err := os.ReadFile(trial + "/file"); err != nil {
		return err
	}
	return os.Rename(trial+"/file", trial+"/dir/file")
}

func (landlock) Gaps(p *plan.Plan) []string {
	abi := confine.LandlockABI(p.Spec.Overrides)
	return open(
		gap{!p.Can.Intercept && abi < confine.ABIUnixSockets, GapSockets},
		gap{!p.Can.Guard && abi < confine.ABIScopes, GapSignals},
		gap{!p.Can.Guard && abi < confine.ABITruncate, GapTruncate},
		gap{true, GapProcesses},
		gap{true, GapNames},
		gap{!p.Can.Guard, GapMetadata},
		gap{!p.Can.Guard, GapTerminals},
		gap{!p.Can.Guard, GapLimits},
		gap{true, GapSharedMemory},
		gap{p.SharesTmp, GapSharedTmp},
		gap{p.Spec.Mode == spec.ReadWrite && !isGuarded(p), GapHooks},
		gap{!p.Can.Intercept && abi < confine.ABIScopes, GapAbstract},
	)
}
