//go:build cgo

package tier

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/sys/mountinfo"
	"github.com/opencontainers/runc/libcontainer/configs"
	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/confine"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/plan"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
)

// inert keeps setuid bits and devices from having an effect.
const inert = unix.MS_NOSUID | unix.MS_NODEV

// mounts turns the view into mounts on the skeleton, parents first.
func (s Skeleton) mounts() ([]*configs.Mount, error) {
	mounts, err := s.imageLayers()
	if err != nil {
		return nil, err
	}
	mounts = append(mounts, kernelMounts(s.plan.Spec.Limits)...)
	existing, err := mountinfo.GetMounts(nil)
	if err != nil {
		return nil, err
	}
	view, workspace := s.plan.View, s.plan.Spec.Workspace
	for _, path := range view.Paths() {
		switch access := view.Entries[path].Access; {
		case access == plan.Hidden:
			mounts = append(mounts, bind(s.cover(path), path, inert|unix.MS_RDONLY))
		case path == workspace && s.plan.Spec.Mode == spec.Overlay:
			mount, err := overlay(workspace, s.dir.Overlay(workspace).Upper, filepath.Join(s.dir.Changes(), "work"), workspace)
			if err != nil {
				return nil, err
			}
			mounts = append(mounts, mount)
		case access == plan.Write:
			mounts = append(mounts, bind(view.SourceOf(path), path, 0))
		default:
			mounts = append(mounts, bindReadOnly(view, path, existing)...)
		}
	}
	slices.SortStableFunc(mounts, func(a, b *configs.Mount) int {
		return cmp.Compare(strings.Count(a.Destination, "/"), strings.Count(b.Destination, "/"))
	})
	return mounts, nil
}

func bind(source, destination string, flags int) *configs.Mount {
	return &configs.Mount{Device: "bind", Source: source, Destination: destination, Flags: unix.MS_BIND | unix.MS_REC | flags}
}

// bindReadOnly covers the mounts below the source one by one. Read-only is not
// recursive, and the call that makes it so is one that Docker forbids.
func bindReadOnly(view plan.View, path string, existing []*mountinfo.Info) []*configs.Mount {
	source := view.SourceOf(path)
	mounts := []*configs.Mount{bind(source, path, inert|unix.MS_RDONLY)}
	for _, m := range existing {
		below, ok := paths.Below(m.Mountpoint, source)
		if top, _ := view.At(filepath.Join(path, below)); ok && top == path && paths.Exists(m.Mountpoint) {
			mounts = append(mounts, bind(m.Mountpoint, filepath.Join(path, below), inert|unix.MS_RDONLY))
		}
	}
	return mounts
}

func kernelMounts(limits spec.Limits) []*configs.Mount {
	// Shared memory cannot be reclaimed, so alone it must not fill the limit.
	shm := "mode=1777"
	if limits.Memory > 0 {
		shm += fmt.Sprintf(",size=%d", limits.Memory/2)
	}
	mounts := []*configs.Mount{
		{Device: "proc", Source: "proc", Destination: "/proc", Flags: inert | unix.MS_NOEXEC},
		{Device: "tmpfs", Source: "tmpfs", Destination: "/dev", Flags: unix.MS_NOSUID | unix.MS_RDONLY, Data: "mode=755,size=64k"},
		{Device: "devpts", Source: "devpts", Destination: "/dev/pts", Flags: unix.MS_NOSUID | unix.MS_NOEXEC, Data: "newinstance,ptmxmode=0666,mode=0600"},
		{Device: "tmpfs", Source: "shm", Destination: "/dev/shm", Flags: inert, Data: shm},
	}
	// Read-only leaves a device usable, and keeps root from changing its mode.
	for _, device := range confine.PlainDevices {
		if paths.Exists(device) {
			mounts = append(mounts, bind(device, device, unix.MS_RDONLY))
		}
	}
	return mounts
}

// imageLayers gives each top-level directory of the image a private writable
// layer. libcontainer cannot mount on the root itself.
func (s Skeleton) imageLayers() ([]*configs.Mount, error) {
	image := s.plan.Spec.Image.Root
	if image == "" {
		return nil, nil
	}
	entries, err := os.ReadDir(image)
	if err != nil {
		return nil, fmt.Errorf("read the unpacked image: %w", err)
	}
	var mounts []*configs.Mount
	for _, entry := range entries {
		path, source := "/"+entry.Name(), filepath.Join(image, entry.Name())
		_, inView := s.plan.View.Entries[path]
		switch {
		case inView || slices.Contains([]string{"/proc", "/sys", "/dev", plan.SupportInside}, path):
		case entry.IsDir():
			mount, err := overlay(source, s.layer().Upper(path), s.layer().Work(path), path)
			if err != nil {
				return nil, err
			}
			mounts = append(mounts, mount)
		case entry.Type().IsRegular():
			mounts = append(mounts, bind(source, path, inert|unix.MS_RDONLY))
		case entry.Type() == os.ModeSymlink:
			target, err := os.Readlink(source)
			if err == nil {
				err = os.Symlink(target, filepath.Join(s.root(), path))
			}
			if err != nil {
				return nil, err
			}
		}
	}
	return mounts, nil
}

func overlay(lower, upper, work, destination string) (*configs.Mount, error) {
	info, err := os.Stat(lower)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(work, 0o700); err != nil {
		return nil, err
	}
	// The top of an overlay takes its mode from the upper directory.
	if err := os.MkdirAll(upper, info.Mode().Perm()|0o700); err != nil {
		return nil, err
	}
	escape := strings.NewReplacer(`\`, `\\`, `,`, `\,`, `:`, `\:`).Replace
	return &configs.Mount{
		Device: "overlay", Source: "overlay", Destination: destination, Flags: inert,
		Data: fmt.Sprintf("userxattr,lowerdir=%s,upperdir=%s,workdir=%s", escape(lower), escape(upper), escape(work)),
	}, nil
}
