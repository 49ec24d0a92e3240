package tier

import (
	"fmt"
	"io/fs"
	"os"
	"slices"
	"syscall"

	"github.com/moby/sys/mountinfo"

	"github.com/tmux-mcp/tmux-mcp/internal/appliance"
	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
)

// checkOverlay refuses an overlay that could not be mounted, or whose changes would be lost.
func checkOverlay(s spec.Spec) error {
	mounts, err := mountinfo.GetMounts(nil)
	if err != nil {
		return err
	}
	holdsState := &mountinfo.Info{}
	for _, m := range mounts {
		if _, below := paths.Below(m.Mountpoint, s.Workspace); below {
			return fmt.Errorf("%s is a mount point inside the workspace, and an overlay cannot cover one without privilege: "+
				"unmount it, or use TMUX_MCP_WORKSPACE_MODE=rw on a copy of the project", m.Mountpoint)
		}
		if paths.Within(s.StateDir, m.Mountpoint) && len(m.Mountpoint) >= len(holdsState.Mountpoint) {
			holdsState = m
		}
	}
	if s.InImage && appliance.IsAnonymousVolume(holdsState.Root) {
		return fmt.Errorf("an overlay keeps its changes in %s, and `docker run --rm` would delete that volume with them: "+
			"give it a name, with `-v tmux-mcp-state:%[1]s`", holdsState.Mountpoint)
	}
	return nil
}

// beginOverlay records the workspace's state, and refuses one with files that
// could be written outside and not inside. overlayfs copies a file with its owner
// and group, and only the user's own are mapped into the sandbox.
func beginOverlay(l Launch) error {
	uid, gid := uint32(os.Geteuid()), uint32(os.Getegid())
	groups, _ := os.Getgroups()
	var foreign []string
	overlay := l.Dir.Overlay(l.Plan.Spec.Workspace)
	err := overlay.Begin(func(path string, info fs.FileInfo) {
		stat, mode := info.Sys().(*syscall.Stat_t), info.Mode()
		asOwner := stat.Uid == uid && mode&0o200 != 0
		inGroup := stat.Gid == gid || slices.Contains(groups, int(stat.Gid))
		asMember := inGroup && mode&0o020 != 0
		mapped := stat.Uid == uid && stat.Gid == gid
		writable := asOwner || asMember
		if writable && !mapped && mode.Type() != fs.ModeSymlink && path != overlay.Workspace && l.Plan.View.Shows(path) {
			foreign = append(foreign, path)
		}
	})
	if err != nil || len(foreign) == 0 {
		return err
	}
	return fmt.Errorf("an overlay can change only files whose owner and group are %d:%d, and %d in the workspace are not, such as %s: "+
		"run `chown -R %[1]d:%[2]d` on the workspace, or use TMUX_MCP_WORKSPACE_MODE=rw", uid, gid, len(foreign), foreign[0])
}
