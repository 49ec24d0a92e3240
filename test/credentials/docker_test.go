//go:build linux

package credentials

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"runtime"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/internal/appliance"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/dockertest"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
)

// forward makes one of the test's loopback servers answer at the same address in its container.
func forward(t *testing.T, box *dockertest.Container, address string) {
	t.Helper()
	network, err := os.Open("/proc/" + dockertest.Docker(t, "inspect", "-f", "{{.State.Pid}}", box.Name) + "/ns/net")
	if err != nil {
		t.Fatal(err)
	}
	defer network.Close()
	var listener net.Listener
	listening := make(chan error)
	go func() {
		runtime.LockOSThread() // the thread ends with this goroutine
		err := unix.Setns(int(network.Fd()), unix.CLONE_NEWNET)
		if err == nil {
			listener, err = net.Listen("tcp4", address)
		}
		listening <- err
	}()
	if err := <-listening; err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go relay(client, address)
		}
	}()
}

func relay(client net.Conn, address string) {
	defer client.Close()
	server, err := net.Dial("tcp4", address)
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(server, client)
		_ = server.Close()
	}()
	_, _ = io.Copy(client, server)
}

// dockerArgs returns what follows "docker run -i --rm" in the entry that config prints.
func (w *world) dockerArgs(image string) []string {
	var entry struct {
		MCPServers map[string]struct{ Args []string }
	}
	printed := w.Run("config", "cursor", "--docker="+image)
	if err := json.Unmarshal([]byte(printed.Stdout), &entry); err != nil || len(entry.MCPServers) != 1 {
		w.t.Fatalf("%v: %+v", err, printed)
	}
	var args []string
	for _, server := range entry.MCPServers {
		args = server.Args[slices.Index(server.Args, "--rm")+1:]
	}
	return args
}

func TestInDocker(t *testing.T) {
	t.Parallel()
	image := dockertest.Image(t)
	w := newWorld(t, setup{tier: "auto", transport: "ssh", ordinary: true},
		sshSigning+"git config --global user.signingKey ~/.ssh/key; git remote add web $HTTPS_URL/public.git; git remote add private $HTTPS_URL/app.git")
	args := w.dockerArgs(image)
	// The manual's recipe for HTTPS, and the forge's certificate.
	args = slices.Insert(args, len(args)-1, "-e", "URL="+w.url,
		"-v", w.Write(w.Dir+"/netrc", "machine 127.0.0.1 login developer password "+password)+":"+appliance.Home+"/.netrc:ro",
		"-v", w.forge.certificate+":/run/ca.pem:ro", "-e", "GIT_SSL_CAINFO=/run/ca.pem")
	w.Unprivileged()
	box := dockertest.Start(t, args...)
	w.server = box.Server
	forward(t, box, fmt.Sprint("127.0.0.1:", w.sshd.Port))
	forward(t, box, w.forge.Listener.Addr().String())

	w.works("git fetch -q --all; git clone -q ${URL}app.git ~/copy")
	w.isOutOfReach("${URL}secret.git")
	for _, remote := range []string{"origin", "private"} {
		box.Exec("tmux-mcp", "allow", w.isStopped("push", commit+"signed; git push "+remote))
		head := w.works("git push -q " + remote + "; git rev-parse HEAD")
		e2e.Equal(t, "main", w.mainOnForge(), head)
	}
	w.outside("git verify-commit HEAD")
	e2e.Equal(t, "files with a credential", w.works(searchScript(appliance.Home, appliance.Home+"/.netrc", "/run", "/var/lib", "/etc")), "")
	w.fails("cat " + appliance.SSHDir + "/known_hosts")
	w.isStopped("network", "git config user.signingKey | sed s/key::// >~/key.pub; SSH_AUTH_SOCK="+appliance.SSHAgent+" ssh-keygen -Y sign -n file -f ~/key.pub file")

	args = slices.Insert(args, len(args)-1, "-e", "TMUX_MCP_SANDBOX=container", "-e", "TMUX_MCP_STATE_DIR=/tmp/state")
	unconfined, _ := dockertest.RunCommand(t, append(args, "exec", "--", "true")...)
	e2e.Contains(t, dockertest.Finish(t, unconfined).Stderr, "could not keep your ssh agent")
}
