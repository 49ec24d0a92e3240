package docker

import (
	"encoding/json"
	"testing"

	"github.com/moby/profiles/seccomp"
	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
)

// TestSeccompProfile generates seccomp.json. UPDATE_SNAPSHOTS=1 rewrites it.
func TestSeccompProfile(t *testing.T) {
	profile := seccomp.DefaultProfile()
	profile.Syscalls = append(profile.Syscalls, &seccomp.Syscall{
		Comment: "Added for tmux-mcp's namespaces tier. The rest is Docker's default, from github.com/moby/profiles (Apache-2.0).",
		LinuxSyscall: specs.LinuxSyscall{
			// runc needs chroot only when a rename races a mount. The broker takes sockets with pidfd_getfd.
			Names:  []string{"chroot", "clone", "mount", "pidfd_getfd", "pivot_root", "sethostname", "setns", "umount2", "unshare"},
			Action: specs.ActAllow,
		},
	})
	e2e.Snapshot(t, "seccomp.json", string(must(json.MarshalIndent(profile, "", "\t")))+"\n")
}
