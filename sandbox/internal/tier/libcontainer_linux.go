//go:build cgo

package tier

import (
	"context"
	"errors"
	"io"
	"os"

	"github.com/opencontainers/runc/libcontainer"
	"github.com/opencontainers/runc/libcontainer/configs"
	_ "github.com/opencontainers/runc/libcontainer/nsenter" // enters the namespaces before the Go runtime starts
	"github.com/sirupsen/logrus"
	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/cgroup"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/plan"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spawner"
)

const haveLibcontainer = true

// ContainerInit never returns in the process that libcontainer starts.
func ContainerInit() {
	if len(os.Args) == 2 && os.Args[1] == "init" && os.Getenv("_LIBCONTAINER_INITPIPE") != "" {
		libcontainer.Init()
	}
}

// startContainer starts the spawner as process 1 of new namespaces.
func startContainer(ctx context.Context, l Launch, skeleton Skeleton) (int, error) {
	logrus.SetOutput(io.Discard) // errors are also returned
	argv, err := addSpawner(ctx, l.Plan)
	if err != nil {
		return 0, err
	}
	config, err := containerConfig(l.Plan, l.Group, skeleton)
	if err != nil {
		return 0, err
	}
	container, err := libcontainer.Create(l.Dir.Run(), "container", config)
	if err != nil {
		return 0, err
	}
	process := &libcontainer.Process{
		Init: true, Args: append(argv, spawner.Role), Cwd: "/", Stderr: os.Stderr, ExtraFiles: l.Lifeline.Files,
		Env: append(append(spawner.Env(), identityEnv()...), "HOME=/"),
	}
	if err := container.Run(process); err != nil {
		return 0, errors.Join(err, container.Destroy())
	}
	started, err := container.State()
	if err != nil {
		return 0, err
	}
	l.Group.Paths = started.CgroupPaths
	return process.Pid()
}

// addSpawner makes this executable visible in the sandbox, and returns the command line that runs it.
func addSpawner(ctx context.Context, p *plan.Plan) ([]string, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	if p.Spec.Image.Root != "" {
		return p.AddPortable(ctx, "sandbox-init", self)
	}
	p.View.Add(p.Support("init"), plan.Entry{Access: plan.Read, Source: self})
	return []string{p.Support("init")}, nil
}

func containerConfig(p *plan.Plan, group *cgroup.Group, skeleton Skeleton) (*configs.Config, error) {
	// Mapping uid 0 into the spawner's inner user namespace requires CAP_SETFCAP.
	capabilities := []string{"CAP_SETFCAP"}
	config := &configs.Config{
		Rootfs: skeleton.root(),
		// An image's root is a private layer, and ours has nothing to write to.
		Readonlyfs:      p.Spec.Image.Root == "",
		RootPropagation: unix.MS_PRIVATE | unix.MS_REC,
		Namespaces: configs.Namespaces{
			{Type: configs.NEWUSER}, {Type: configs.NEWNS}, {Type: configs.NEWPID}, {Type: configs.NEWIPC}, {Type: configs.NEWUTS},
		},
		// Map a single id, even for root, who then has no rights over other users' files.
		UIDMappings:     []configs.IDMap{{HostID: int64(os.Geteuid()), Size: 1}},
		GIDMappings:     []configs.IDMap{{HostID: int64(os.Getegid()), Size: 1}},
		RootlessEUID:    true,
		RootlessCgroups: true,
		Cgroups:         group.Config,
		Capabilities:    &configs.Capabilities{Bounding: capabilities, Permitted: capabilities, Effective: capabilities},
		NoNewPrivileges: true,
		NoNewKeyring:    true,
		Umask:           new(umask()),
		// Root may write these without any capability.
		ReadonlyPaths: []string{"/proc/sys", "/proc/sysrq-trigger", "/proc/irq", "/proc/bus", "/proc/fs", "/proc/asound", "/proc/acpi", "/proc/scsi", "/proc/driver", "/proc/dynamic_debug"},
		MaskPaths:     []string{"/proc/kcore", "/proc/keys", "/proc/timer_list", "/proc/sched_debug", "/proc/latency_stats"},
	}
	if p.Spec.IsOffline() {
		config.Namespaces.Add(configs.NEWNET, "")
		config.Networks = []*configs.Network{{Type: "loopback"}}
	}
	if group.By == cgroup.ByRlimit {
		var limit unix.Rlimit
		if err := unix.Getrlimit(unix.RLIMIT_NPROC, &limit); err != nil {
			return nil, err
		}
		pids := min(uint64(group.Limits.Pids), limit.Max)
		config.Rlimits = []configs.Rlimit{{Type: unix.RLIMIT_NPROC, Soft: pids, Hard: pids}}
	}
	var err error
	config.Mounts, err = skeleton.mounts()
	return config, err
}

func umask() uint32 {
	mask := unix.Umask(0o022)
	unix.Umask(mask)
	return uint32(mask)
}
