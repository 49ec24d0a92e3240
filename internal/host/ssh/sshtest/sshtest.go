// Package sshtest runs a real sshd on loopback for a test, with keys, a home
// directory and a client configuration of its own. It never touches ~/.ssh.
//
// Connections pass through a relay, which can drop, refuse and delay them.
package sshtest

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

// Config adjusts a [Server].
type Config struct {
	// Shell stands in for the login shell, as in "fish" or "busybox ash". The
	// default is sh.
	Shell string
	// Lines are added to sshd's configuration, as in "MaxSessions 2".
	Lines []string
}

// Server is a running sshd. It stops when the test ends.
type Server struct {
	// Destination is an alias for the server, and Options the arguments with
	// which ssh knows it and logs in. They serve for "127.0.0.1" as well.
	Destination string
	Options     []string
	// Port is the loopback port.
	Port int
	// Home is where remote commands start. It is also their HOME and their
	// TMUX_TMPDIR, so a tmux that they start is the test's own, and its to stop.
	Home string

	*relay
}

// Start starts a server.
func Start(t testing.TB, config Config) *Server {
	t.Helper()
	testenv.Need(t, "ssh")
	sshd, err := exec.LookPath("sshd")
	if err != nil {
		sshd = testenv.Need(t, "/usr/sbin/sshd")
	}
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	me, err := user.Current()
	check(err)
	if os.Geteuid() == 0 {
		// Run by root, sshd insists on the directory that its service would make.
		check(os.MkdirAll("/run/sshd", 0o755))
	}

	dir := testenv.ShortDir(t)
	in := func(name string) string { return filepath.Join(dir, name) }
	write := func(name string, lines ...string) {
		check(os.WriteFile(in(name), []byte(strings.Join(lines, "\n")+"\n"), 0o600))
	}
	check(os.Mkdir(in("home"), 0o700))
	for _, key := range []string{"host", "user"} {
		check(exec.Command(testenv.Need(t, "ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", in(key)).Run())
	}
	hostKey, err := os.ReadFile(in("host.pub"))
	check(err)
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	check(err)
	port := int(listener.Addr().(*net.TCPAddr).AddrPort().Port())

	write("known_hosts", "sshtest "+string(hostKey))
	write("ssh_config",
		"HostName 127.0.0.1", fmt.Sprint("Port ", port), "User "+me.Username, "HostKeyAlias sshtest",
		"IdentityFile "+in("user"), "IdentitiesOnly yes", "IdentityAgent none",
		"UserKnownHostsFile "+in("known_hosts"), "GlobalKnownHostsFile /dev/null",
		"StrictHostKeyChecking yes", "UpdateHostKeys no",
		"KexAlgorithms curve25519-sha256", // the default takes ten times the CPU
	)
	write("sshd_config", strings.Join(config.Lines, "\n"),
		"HostKey "+in("host"), "AuthorizedKeysFile "+in("user.pub"), "StrictModes no",
		"PasswordAuthentication no", "KbdInteractiveAuthentication no", "PermitUserRC no",
		fmt.Sprintf(`SetEnv HOME=%s TMUX_TMPDIR=%[1]s "PATH=%s"`, in("home"), os.Getenv("PATH")),
		`ForceCommand cd && exec `+cmp.Or(config.Shell, "sh")+` -c "$SSH_ORIGINAL_COMMAND"`,
	)

	r := newRelay(listener, []string{sshd, "-i", "-f", in("sshd_config"), "-E", in("log")})
	t.Cleanup(func() {
		r.close()
		if log, _ := os.ReadFile(in("log")); t.Failed() {
			t.Logf("sshd's log:\n%s", log)
		}
	})
	return &Server{Destination: "sshtest", Options: []string{"-F", in("ssh_config")}, Port: port, Home: in("home"), relay: r}
}

// Connection returns the options and the destination as one connection string.
func (s *Server) Connection() string { return strings.Join(s.Options, " ") + " " + s.Destination }
