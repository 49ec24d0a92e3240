package testenv

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

const isolatedVariable = "TMUX_MCP_TEST_OWN_NETWORK"

// EnterOwnNetwork is for TestMain. It runs the test binary again, with no proxy
// variables, in new network and mount namespaces, and exits as that does. There it
// brings loopback up and returns nil. An error means that the tests are not isolated.
func EnterOwnNetwork() error {
	switch own, err := os.Readlink("/proc/self/ns/net"); {
	case err != nil:
		return err
	case os.Getenv(isolatedVariable) == own: // a fuzzing worker, whose parent has checked this namespace
		return nil
	case os.Getenv(isolatedVariable) != "":
		if err := bringUpLoopback(); err != nil {
			return err
		}
		return os.Setenv(isolatedVariable, own)
	}
	cmd := exec.Command("/proc/self/exe", os.Args[1:]...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	isProxy := func(pair string) bool { return strings.Contains(strings.ToUpper(pair), "_PROXY=") }
	cmd.Env = append(slices.DeleteFunc(os.Environ(), isProxy), isolatedVariable+"=1", "PATH="+os.Getenv("PATH")+":/usr/sbin:/sbin")
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWNS, Pdeathsig: syscall.SIGKILL}
	if os.Geteuid() != 0 {
		cmd.SysProcAttr.Cloneflags |= syscall.CLONE_NEWUSER
		cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	}
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("make a network namespace: %w", err)
	}
	if cmd.Wait() != nil {
		os.Exit(1)
	}
	os.Exit(0)
	return nil
}

func bringUpLoopback() error {
	// The variable alone proves nothing.
	links, err := net.Interfaces()
	if err != nil || slices.ContainsFunc(links, func(link net.Interface) bool { return link.Flags&net.FlagUp != 0 }) {
		return errors.New("the tests are not in a new network namespace")
	}
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, request)
}

// ReplaceInEtc mounts texts over files of /etc, by name, and hides the name service cache.
// It is for after [EnterOwnNetwork] has succeeded.
func ReplaceInEtc(texts map[string]string) error {
	if err := unix.Mount("", "/", "", unix.MS_PRIVATE|unix.MS_REC, ""); err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "etc")
	if err == nil {
		err = unix.Mount("etc", dir, "tmpfs", 0, "")
	}
	if err != nil {
		return err
	}
	for name, text := range texts {
		source := filepath.Join(dir, name)
		err = errors.Join(err, os.WriteFile(source, []byte(text), 0o644), unix.Mount(source, "/etc/"+name, "", unix.MS_BIND, ""))
	}
	_ = unix.Mount("nscd", "/var/run/nscd", "tmpfs", 0, "") // few machines have it
	return errors.Join(err, unix.Unmount(dir, unix.MNT_DETACH), os.Remove(dir))
}
