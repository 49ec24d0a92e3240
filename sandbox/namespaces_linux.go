//go:build cgo

package sandbox

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/opencontainers/cgroups"
	"github.com/opencontainers/runc/libcontainer"
	"github.com/opencontainers/runc/libcontainer/configs"
	_ "github.com/opencontainers/runc/libcontainer/nsenter" // enters the namespaces before the Go runtime starts
	"github.com/sirupsen/logrus"
	"golang.org/x/sys/unix"
)

const haveLibcontainer = true

// containerInit never returns in the process that libcontainer starts.
func containerInit() {
	if len(os.Args) == 2 && os.Args[1] == "init" && os.Getenv("_LIBCONTAINER_INITPIPE") != "" {
		libcontainer.Init()
	}
}

// startInNamespaces starts the spawner as process 1 of new namespaces.
func startInNamespaces(p *plan, group *cgroup, files []*os.File) (int, error) {
	logrus.SetOutput(io.Discard) // errors are also returned
	argv, err := p.addSpawner()
	if err != nil {
		return 0, err
	}
	if err := p.addAccount(); err != nil {
		return 0, err
	}
	config, err := containerConfig(p, group)
	if err != nil {
		return 0, err
	}
	container, err := libcontainer.Create(p.place.run(), "container", config)
	if err != nil {
		return 0, err
	}
	process := &libcontainer.Process{
		Init: true, Args: append(argv, spawnerRole), Cwd: "/", Stderr: os.Stderr, ExtraFiles: files,
		Env: append(append(spawnerEnv(), identityEnv()...), "HOME=/"),
	}
	if err := container.Run(process); err != nil {
		return 0, errors.Join(err, container.Destroy())
	}
	state, err := container.State()
	if err != nil {
		return 0, err
	}
	group.paths = state.CgroupPaths
	return process.Pid()
}

// addSpawner exposes this program, and returns the command line that runs it.
func (p *plan) addSpawner() ([]string, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	if p.Image.Root != "" {
		return p.transplant(context.Background(), "sandbox-init", self)
	}
	p.view.add(p.support("init"), self, readable)
	return []string{p.support("init")}, nil
}

func containerConfig(p *plan, group *cgroup) (*configs.Config, error) {
	// Mapping root into the spawner's inner namespace takes this one.
	capabilities := []string{"CAP_SETFCAP"}
	config := &configs.Config{
		Rootfs: filepath.Join(p.place.run(), "root"),
		// An image's root is a private layer, and ours has nothing to write to.
		Readonlyfs:      p.Image.Root == "",
		RootPropagation: unix.MS_PRIVATE | unix.MS_REC,
		Namespaces: configs.Namespaces{
			{Type: configs.NEWUSER}, {Type: configs.NEWNS}, {Type: configs.NEWPID}, {Type: configs.NEWIPC}, {Type: configs.NEWUTS},
		},
		// One id, also for root, who then has no say over anybody else's files.
		UIDMappings:     []configs.IDMap{{HostID: int64(os.Geteuid()), Size: 1}},
		GIDMappings:     []configs.IDMap{{HostID: int64(os.Getegid()), Size: 1}},
		RootlessEUID:    true,
		RootlessCgroups: true,
		Cgroups:         group.config,
		Capabilities:    &configs.Capabilities{Bounding: capabilities, Permitted: capabilities, Effective: capabilities},
		NoNewPrivileges: true,
		NoNewKeyring:    true,
		Umask:           new(umask()),
		// Root may write these without any capability.
		ReadonlyPaths: []string{"/proc/sys", "/proc/sysrq-trigger", "/proc/irq", "/proc/bus", "/proc/fs", "/proc/asound", "/proc/acpi", "/proc/scsi", "/proc/driver", "/proc/dynamic_debug"},
		MaskPaths:     []string{"/proc/kcore", "/proc/keys", "/proc/timer_list", "/proc/sched_debug", "/proc/latency_stats"},
	}
	if p.Network.Isolated {
		config.Namespaces.Add(configs.NEWNET, "")
		config.Networks = []*configs.Network{{Type: "loopback"}}
	}
	if group.by == byRlimit {
		var limit unix.Rlimit
		if err := unix.Getrlimit(unix.RLIMIT_NPROC, &limit); err != nil {
			return nil, err
		}
		pids := min(uint64(group.limits.Pids), limit.Max)
		config.Rlimits = []configs.Rlimit{{Type: unix.RLIMIT_NPROC, Soft: pids, Hard: pids}}
	}
	if err := os.Mkdir(config.Rootfs, 0o755); err != nil {
		return nil, err
	}
	var err error
	config.Mounts, err = p.mounts(config.Rootfs)
	return config, err
}

func umask() uint32 {
	mask := unix.Umask(0o022)
	unix.Umask(mask)
	return uint32(mask)
}

// startBare reports whether the machine gives namespaces to a sandbox that has
// none of a user's settings or files.
func startBare(failed *plan) error {
	bare := &keeper{place: place(filepath.Join(failed.place.run(), "bare"))}
	defer bare.end()
	if err := bare.makeDirs(Namespaces); err != nil {
		return err
	}
	p := &plan{place: bare.place, tier: Namespaces, env: environment{"USER": "agent"}}
	for _, dir := range systemDirs {
		p.view.addIfPresent(dir, dir, readable)
	}
	files, err := bare.connect()
	if err != nil {
		return err
	}
	group := &cgroup{config: &cgroups.Cgroup{Name: cgroupPrefix + rand.Text(), Rootless: true, Resources: &cgroups.Resources{}}}
	_, err = startInNamespaces(p, group, files)
	closeFiles(files)
	bare.record.Cgroups = group.paths
	if err != nil {
		return err
	}
	// Pinning shows that the spawner may mount, too.
	return bare.greet(context.Background(), spawnerConfig{Inside: &insideConfig{Pinned: []string{"/etc"}}})
}
