package appliance

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/moby/sys/mountinfo"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
)

// MountPoints returns the paths at which the runtime has mounted something over the image.
func MountPoints() (points []string, _ error) {
	mounts, err := mountinfo.GetMounts(nil)
	for _, m := range mounts {
		if m.Mountpoint != "/" {
			points = append(points, m.Mountpoint)
		}
	}
	return points, err
}

// WorkspaceWarning says how a forgotten or mistyped -v would cost the user their
// work. It is empty if nothing is amiss, and outside the image.
func WorkspaceWarning(workspace string) string {
	if !InImage() {
		return ""
	}
	mounts, err := mountinfo.GetMounts(nil)
	if err != nil {
		return ""
	}
	return workspaceWarning(workspace, mounts, isHostRoot() && isEmpty(workspace))
}

func workspaceWarning(workspace string, mounts []*mountinfo.Info, emptyAndRoots bool) string {
	holder := &mountinfo.Info{Mountpoint: "/"}
	for _, m := range mounts {
		if _, below := paths.Below(m.Mountpoint, workspace); below && m.FSType != "tmpfs" {
			return "" // the projects are mounted inside it
		}
		if paths.Within(workspace, m.Mountpoint) && len(m.Mountpoint) >= len(holder.Mountpoint) {
			holder = m
		}
	}
	isOwnTmpfs := holder.FSType == "tmpfs" && holder.Root == "/"
	// Docker Desktop's file sharing shows root as the owner of the user's files.
	isShared := holder.FSType == "fakeowner" || holder.FSType == "virtiofs" || holder.FSType == "9p" || strings.HasPrefix(holder.FSType, "fuse")
	isVolume := filepath.Base(holder.Root) == "_data" || strings.Contains(holder.Root, "/volumes/kubernetes.io~")
	switch {
	case holder.Mountpoint == "/" || isOwnTmpfs || IsAnonymousVolume(holder.Root):
		return fmt.Sprintf("No volume is mounted at %[1]s, so nothing will be kept when the container is removed. "+
			"Tell the user, who can add -v \"$PWD:%[1]s\".", workspace)
	case emptyAndRoots && !isShared && !isVolume:
		return fmt.Sprintf("%s is empty and belongs to root, as when Docker has created a -v source that did not exist. "+
			"Only root can remove files made in it. Tell the user, who can check the path, or create the directory first.", workspace)
	}
	return ""
}

// IsAnonymousVolume recognises the directory of a volume that Docker or Podman named at random.
func IsAnonymousVolume(dir string) bool {
	const randomName = 64
	name := filepath.Base(filepath.Dir(dir))
	return filepath.Base(dir) == "_data" && len(name) == randomName && strings.Trim(name, "0123456789abcdef") == ""
}

// isHostRoot is false under a rootless engine, whose root is the user.
func isHostRoot() bool {
	uids, _ := os.ReadFile("/proc/self/uid_map")
	return os.Geteuid() == 0 && strings.HasPrefix(strings.Join(strings.Fields(string(uids)), " "), "0 0 ")
}

func isEmpty(dir string) bool {
	f, err := os.Open(dir)
	if err != nil {
		return false
	}
	defer f.Close()
	names, _ := f.Readdirnames(1)
	return len(names) == 0
}
