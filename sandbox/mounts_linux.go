//go:build cgo

package sandbox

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
)

const inert = unix.MS_NOSUID | unix.MS_NODEV

// mounts turns the view into mounts on rootfs, parents first.
func (p *plan) mounts(rootfs string) ([]*configs.Mount, error) {
	mounts, err := p.imageLayers(rootfs)
	if err != nil {
		return nil, err
	}
	mounts = append(mounts, p.kernelMounts()...)
	existing, err := mountinfo.GetMounts(nil)
	if err != nil {
		return nil, err
	}
	for _, e := range p.view {
		switch {
		case p.view.at(e.path) != e && e.access != hidden:
			// Another exposure decides this path.
		case e.access == hidden && isDir(e.path):
			mounts = append(mounts, &configs.Mount{Device: "tmpfs", Source: "tmpfs", Destination: e.path, Flags: inert | unix.MS_RDONLY, Data: "size=1m"})
		case e.access == hidden:
			mounts = append(mounts, bind(os.DevNull, e.path, unix.MS_RDONLY))
		case e.path == p.Workspace && p.Mode == Overlay:
			overlay, err := p.workspaceOverlay()
			if err != nil {
				return nil, err
			}
			mounts = append(mounts, overlay)
		case e.access == writable:
			mounts = append(mounts, bind(e.source, e.path, 0))
		default:
			if target, ok := p.systemLink(e.path); ok {
				if err := os.Symlink(target, filepath.Join(rootfs, e.path)); err != nil {
					return nil, err
				}
				continue
			}
			mounts = append(mounts, bindReadOnly(e, existing)...)
		}
	}
	slices.SortStableFunc(mounts, func(a, b *configs.Mount) int {
		return cmp.Compare(strings.Count(a.Destination, "/"), strings.Count(b.Destination, "/"))
	})
	return mounts, nil
}

// systemLink recognizes the likes of /bin -> usr/bin, which stay links.
func (p *plan) systemLink(path string) (target string, ok bool) {
	if filepath.Dir(path) != "/" || !slices.Contains(systemDirs, path) {
		return "", false
	}
	target = realPath(path)
	return target, target != path && p.view.shows(target)
}

func bind(source, destination string, flags int) *configs.Mount {
	return &configs.Mount{Device: "bind", Source: source, Destination: destination, Flags: unix.MS_BIND | unix.MS_REC | flags}
}

// bindReadOnly covers the mounts below the source one by one. Read-only is not
// recursive, and the call that makes it so is one that Docker forbids.
func bindReadOnly(e exposure, existing []*mountinfo.Info) []*configs.Mount {
	mounts := []*configs.Mount{bind(e.source, e.path, inert|unix.MS_RDONLY)}
	source := realPath(e.source)
	for _, m := range existing {
		if below, ok := strings.CutPrefix(m.Mountpoint, source+"/"); ok && exists(m.Mountpoint) {
			mounts = append(mounts, bind(m.Mountpoint, filepath.Join(e.path, below), inert|unix.MS_RDONLY))
		}
	}
	return mounts
}

func (p *plan) kernelMounts() []*configs.Mount {
	// Shared memory cannot be reclaimed, so alone it must not fill the limit.
	shm := "mode=1777"
	if p.Limits.Memory > 0 {
		shm += fmt.Sprintf(",size=%d", p.Limits.Memory/2)
	}
	mounts := []*configs.Mount{
		{Device: "proc", Source: "proc", Destination: "/proc", Flags: inert | unix.MS_NOEXEC},
		{Device: "tmpfs", Source: "tmpfs", Destination: "/dev", Flags: unix.MS_NOSUID | unix.MS_RDONLY, Data: "mode=755,size=64k"},
		{Device: "devpts", Source: "devpts", Destination: "/dev/pts", Flags: unix.MS_NOSUID | unix.MS_NOEXEC, Data: "newinstance,ptmxmode=0666,mode=0600"},
		{Device: "tmpfs", Source: "shm", Destination: "/dev/shm", Flags: inert, Data: shm},
	}
	// Read-only leaves a device usable, and keeps root from changing its mode.
	for _, device := range plainDevices {
		if exists(device) {
			mounts = append(mounts, bind(device, device, unix.MS_RDONLY))
		}
	}
	return mounts
}

func (p *plan) workspaceOverlay() (*configs.Mount, error) {
	changes := p.place.overlay(p.Workspace)
	mount, err := overlay(p.Workspace, changes.Upper, filepath.Join(p.place.changes(), "work"), p.Workspace)
	if err != nil {
		return nil, err
	}
	return mount, changes.Begin()
}

// imageLayers gives each top-level directory of the image a private writable
// layer. libcontainer cannot mount on the root itself.
func (p *plan) imageLayers(rootfs string) ([]*configs.Mount, error) {
	if p.Image.Root == "" {
		return nil, nil
	}
	entries, err := os.ReadDir(p.Image.Root)
	if err != nil {
		return nil, fmt.Errorf("read the unpacked image: %w", err)
	}
	var mounts []*configs.Mount
	for _, entry := range entries {
		path, source := "/"+entry.Name(), filepath.Join(p.Image.Root, entry.Name())
		switch {
		case slices.Contains([]string{"/proc", "/sys", "/dev", insideSupport}, path) || p.view.at(path).path == path:
		case entry.IsDir():
			layer := filepath.Join(p.place.run(), "layer", entry.Name())
			mount, err := overlay(source, filepath.Join(layer, "upper"), filepath.Join(layer, "work"), path)
			if err != nil {
				return nil, err
			}
			mounts = append(mounts, mount)
		case entry.Type().IsRegular():
			mounts = append(mounts, bind(source, path, inert|unix.MS_RDONLY))
		case entry.Type() == os.ModeSymlink:
			target, err := os.Readlink(source)
			if err == nil {
				err = os.Symlink(target, filepath.Join(rootfs, path))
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
