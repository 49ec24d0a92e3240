package installer

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/accept"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/confine"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/packages"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spawner"
)

// This program's first argument as each of the installer's processes.
const (
	DaemonRole = "__installer"
	WorkerRole = "__installer-worker"
)

const (
	runDir = "/run/tmux-mcp-installer"
	socket = runDir + "/socket"
	// keyFile proves that a job comes from a keeper. A sandbox with no broker can
	// connect to any socket, but cannot read this.
	keyFile = runDir + "/key"

	// socketFD is the daemon's listener, and a worker's connection.
	socketFD = 3
)

// aptUserDirs belong to the user _apt, so root could not write them once it has no capabilities.
var aptUserDirs = []string{"/var/lib/apt/lists/partial", "/var/lib/apt/lists/auxfiles", "/var/cache/apt/archives/partial"}

// Start starts the daemon, which serves the user with this uid. The caller must be
// root. Where nothing could be installed, it does nothing.
func Start(uid int) error {
	if packages.Detect("/") == "" || !hasWritableRoot() {
		return nil
	}
	if err := errors.Join(os.RemoveAll(runDir), os.MkdirAll(runDir, 0o755)); err != nil {
		return err
	}
	for _, dir := range aptUserDirs {
		_ = os.Lchown(dir, 0, 0) // it may not exist
	}
	listener, err := spawner.Listen(socket)
	if err != nil {
		return err
	}
	defer listener.Close()
	file, err := listener.File()
	if err != nil {
		return err
	}
	defer file.Close()
	key := rand.Text()
	err = errors.Join(os.WriteFile(keyFile, []byte(key), 0o400), os.Chmod(socket, 0o600), os.Chown(keyFile, uid, -1), os.Chown(socket, uid, -1))
	if err == nil {
		err = confine.Unprivileged(newProcess(DaemonRole, key, file).Start)
	}
	if err != nil {
		return errors.Join(err, os.RemoveAll(runDir))
	}
	return nil
}

// keyVariable gives the key to the daemon and its workers, which cannot read the user's file.
const keyVariable = "_INSTALLER_KEY"

// newProcess inherits none of our variables, streams or working directory.
func newProcess(role, key string, socket *os.File) *exec.Cmd {
	return &exec.Cmd{
		Path: "/proc/self/exe", Args: []string{"tmux-mcp", role}, Env: []string{keyVariable + "=" + key}, Dir: "/",
		ExtraFiles: []*os.File{socket}, SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
}

func hasWritableRoot() bool {
	var stat unix.Statfs_t
	return unix.Statfs("/usr", &stat) == nil && stat.Flags&unix.ST_RDONLY == 0
}

// RunDaemon gives each connection to a worker, one at a time. A process can be confined only once.
func RunDaemon() error {
	confine.HideMemory()
	_ = os.WriteFile("/proc/self/comm", []byte("installer"), 0) // for ps
	listener, err := net.FileListener(spawner.Inherited(socketFD, "listener"))
	if err != nil {
		return fmt.Errorf("take the listener: %w", err)
	}
	spawner.ShrinkSoon()
	for conn := range accept.All(context.Background(), listener.Accept) {
		// After a failure here, the keeper sees the connection close.
		if file, err := conn.(*net.UnixConn).File(); err == nil {
			_ = newProcess(WorkerRole, os.Getenv(keyVariable), file).Run()
			_ = file.Close()
		}
		_ = conn.Close()
	}
	return nil
}
