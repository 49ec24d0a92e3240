// Package appliance is what the binary does inside the project's own image: it
// is the container's init, it runs as the workspace's owner, and it gives that
// user a name, a home and a state directory.
//
// The constants here are the image's layout. The Dockerfile and package docker
// both build it, and test/docker checks that they agree.
package appliance

import (
	"os"
	"regexp"
	"sync"
)

// The image's layout.
const (
	// Binary is this program. Each of [Links] is beside it.
	Binary = "/usr/local/bin/tmux-mcp"
	// PrivateDir holds what must stay off PATH.
	PrivateDir = "/usr/libexec/tmux-mcp"
	// Marker exists in the image and nowhere else.
	Marker = PrivateDir + "/image"
	// TmuxPath is the real tmux, alone in its directory so that a sandbox can
	// put that directory first on its PATH.
	TmuxPath = PrivateDir + "/bin/tmux"
	// DocDir holds the licences, in an image that was given them.
	DocDir = "/usr/share/doc/tmux-mcp"
	// Workspace is the working directory and the default workspace.
	Workspace = "/workspace"
	// StateRoot is a volume in which each uid makes a state directory of its
	// own. Being a volume, it is writable under a read-only root and can hold
	// the upper layer of an overlay.
	StateRoot = "/var/lib/tmux-mcp"
	// SocketDir is a place for a volume that shares the socket of "serve".
	SocketDir = "/run/tmux-mcp"
	// SSHDir is a place for the user's ssh files, which a sandbox does not see.
	SSHDir = "/run/tmux-mcp-ssh"
	// SSHAgent is a place for the socket of their agent.
	SSHAgent = SSHDir + "/agent"
	// LogDir is a place for a volume with the command log and recordings.
	LogDir = "/var/log/tmux-mcp"
	// Home is the home of any user that the base image does not know.
	Home = "/home/agent"
)

// Links returns the other names of [Binary].
func Links() []string {
	return []string{"tmux", "tmux-mcp-rs", "tmux-mcp-server", "libtmux-mcp"}
}

var inImage = sync.OnceValue(func() bool {
	_, err := os.Lstat(Marker)
	return err == nil
})

// InImage reports whether this process runs in the project's image, or in one
// built from it.
func InImage() bool { return inImage() }

// RealTmux returns the program to run as tmux. Unless one was chosen, that is [TmuxPath]
// in the image, where the tmux on PATH is this binary, and plain "tmux" anywhere else.
func RealTmux(chosen string) string {
	if chosen != "" {
		return chosen
	}
	if InImage() {
		return TmuxPath
	}
	return "tmux"
}

// ContainerID returns the short id that "docker exec" takes for the container
// of this process, or "" outside the image and where the runtime hides it.
func ContainerID() string {
	if !InImage() {
		return ""
	}
	mounts, _ := os.ReadFile("/proc/self/mountinfo")
	return containerID(mounts)
}

// Docker and Podman mount /etc/hostname from a directory named after the
// container. Unlike the host name itself, that survives --hostname.
var hostnameMount = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`containers/([0-9a-f]{12})[0-9a-f]{52}/(?:userdata/)?hostname /etc/hostname `)
})

func containerID(mountinfo []byte) string {
	if match := hostnameMount().FindSubmatch(mountinfo); match != nil {
		return string(match[1])
	}
	return ""
}
