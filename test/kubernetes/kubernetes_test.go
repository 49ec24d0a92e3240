//go:build full && linux

// Package kubernetes applies the manifests to a real control plane, and runs the
// pods that it admits under Docker.
package kubernetes

import (
	"bufio"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/dockertest"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

func TestManifests(t *testing.T) {
	image := dockertest.Image(t)
	c, token := startCluster(t), rand.Text()
	c.apply(t, "service", image, "replicas: [{name: tmux-mcp, count: 2}]")
	c.kubectl(t, "create", "secret", "generic", "tmux-mcp-token", "--from-literal=token="+token+"\n")

	t.Run("a pod outside the profile is refused", func(t *testing.T) { refusal(t, c, image) })
	t.Run("each appliance has an address and volumes", func(t *testing.T) { identities(t, c) })
	t.Run("service", func(t *testing.T) { service(t, schedule(t, c, "pod/tmux-mcp-0"), token) })
	for _, code := range []int{0, 3} {
		t.Run(fmt.Sprint("job that exits with ", code), func(t *testing.T) { job(t, c, image, code) })
	}
}

func refusal(t *testing.T, c cluster, image string) {
	c.await(t, "get", "serviceaccount/default")
	outcome := c.try(t, "run", "lax", "--image="+image)
	if outcome.Code == 0 {
		t.Fatal("it was admitted")
	}
	e2e.Contains(t, outcome.Stderr, "Forbidden", `violates PodSecurity "restricted`, "runAsNonRoot")
}

func identities(t *testing.T, c cluster) {
	for _, name := range []string{"tmux-mcp-0", "tmux-mcp-1"} {
		spec := get[pod](t, c, "pod/"+name).Spec
		if ip := c.kubectl(t, "get", "service/"+spec.Subdomain, "--output=jsonpath={.spec.clusterIP}"); spec.Hostname != name || ip != "None" {
			t.Errorf("%s has the host name %q, under a service at %q", name, spec.Hostname, ip)
		}
		c.kubectl(t, "get", "pvc/workspace-"+name, "pvc/state-"+name)
		selected(t, c, "pod/"+name, "service/tmux-mcp", ".spec.selector")
		selected(t, c, "pod/"+name, "networkpolicy/tmux-mcp", ".spec.podSelector.matchLabels")
	}
}

// selected checks that the labels at a path in an object select a pod.
func selected(t *testing.T, c cluster, pod, object, path string) {
	t.Helper()
	selector := c.kubectl(t, "get", object, "--output=go-template={{range $key, $value := "+path+"}}{{$key}}={{$value}},{{end}}")
	if pods := c.kubectl(t, "get", "pods", "--output=name", "--selector="+strings.TrimSuffix(selector, ",")); !slices.Contains(strings.Fields(pods), pod) {
		t.Errorf("%s selects %q, and not %s", object, pods, pod)
	}
}

type result struct {
	ID       string `json:"command_id"`
	ExitCode *int   `json:"exit_code"`
	Output   string `json:"output"`
}

func (r result) want(t *testing.T, code int, parts ...string) {
	t.Helper()
	if r.ExitCode == nil || *r.ExitCode != code {
		t.Errorf("the exit code is not %d; the output is %q", code, r.Output)
	}
	e2e.Contains(t, r.Output, parts...)
}

func run(c e2e.Caller, command string) result {
	return e2e.Call[result](c, "run", e2e.Args{"command": command})
}

// startService returns the name of the pod's container once it is ready, and a
// client on "docker exec -i", which stands for "kubectl exec -i".
func startService(t *testing.T, n node) (name string, client *e2e.Server) {
	cmd, name := dockertest.RunCommand(t, n.dockerArgs(t, n.pod.Spec.Containers[0])...)
	process := e2e.Spawn(t, cmd)
	t.Cleanup(func() { dockertest.Finish(t, dockertest.Command(t, "kill", name)) })
	testenv.Eventually(t, "the service to listen", func() bool { return strings.Contains(process.Stderr(), "listening on") })
	return name, e2e.StartCommand(t, dockertest.Command(t, "exec", "-i", name, "tmux-mcp"))
}

func service(t *testing.T, n node, token string) {
	name, client := startService(t, n)
	about := e2e.Call[struct{ Tier, Attach string }](client, "show", e2e.Args{})
	if about.Tier != "landlock" || about.Attach != "kubectl exec -it -n tmux-mcp tmux-mcp-0 -- tmux attach" {
		t.Errorf("show = %+v", about)
	}
	run(client, "id -u; grep -E '^(CapBnd|NoNewPrivs)' /proc/self/status").want(t, 0, "1000", "0000000000000000")
	run(client, "cat /run/secrets/tmux-mcp/token").want(t, 1, "Permission denied")
	first := run(client, "echo kept-$((6 * 7)) | tee file; (exit 5)")
	first.want(t, 5, "kept-42")
	watch(t, name, "kept-42")

	main := n.pod.Spec.Containers[0]
	for _, p := range []probe{main.StartupProbe, main.ReadinessProbe, main.LivenessProbe} {
		e2e.Contains(t, request(t, name, main, p.HTTPGet.Port, "GET "+p.HTTPGet.Path, "", ""), " 200 OK")
	}
	call := `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"` + e2e.Legacy + `","capabilities":{},"clientInfo":{"name":"test","version":"1"}}}`
	e2e.Contains(t, request(t, name, main, "mcp", "POST /mcp", token, call), " 200 OK", "serverInfo")
	e2e.Contains(t, request(t, name, main, "mcp", "POST /mcp", "wrong", call), " 401 ")

	// The pod's node is lost, and its volumes go to a new one.
	dockertest.Docker(t, "kill", name)
	_, client = startService(t, n)
	run(client, "cat file").want(t, 0, "kept-42")
	e2e.Call[result](client, "wait", e2e.Args{"command_id": first.ID}).want(t, 5, "kept-42")
}

// request speaks HTTP to a named port from a second container, as another pod would.
func request(t *testing.T, name string, c container, portName, line, token, body string) string {
	var port int
	for _, p := range c.Ports {
		if p.Name == portName {
			port = p.ContainerPort
		}
	}
	address := dockertest.Docker(t, "inspect", "--format={{range .NetworkSettings.Networks}}{{.IPAddress}}{{end}}", name)
	cmd, _ := dockertest.RunCommand(t, "--entrypoint=bash", c.Image, "-ec", `exec 3<>"$0"; cat >&3; cat <&3`, fmt.Sprintf("/dev/tcp/%s/%d", address, port))
	cmd.Stdin = strings.NewReader(fmt.Sprintf("%s HTTP/1.0\r\nHost: tmux-mcp-0.tmux-mcp:%d\r\nAuthorization: Bearer %s\r\nContent-Type: application/json\r\n"+
		"Accept: application/json, text/event-stream\r\nContent-Length: %d\r\n\r\n%s", line, port, token, len(body), body))
	return dockertest.Output(t, cmd)
}

// watch attaches a terminal, waits to see some text, and detaches.
func watch(t *testing.T, name, text string) {
	cmd := dockertest.Command(t, "exec", "-it", name, "tmux", "attach")
	terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 50, Cols: 120})
	check(t, err)
	defer terminal.Close()
	defer time.AfterFunc(testenv.Patience, func() { _ = cmd.Process.Kill() }).Stop()
	var seen []byte
	for screen := bufio.NewReader(terminal); !strings.HasSuffix(string(seen), text); {
		b, err := screen.ReadByte()
		if err != nil {
			t.Fatalf("the person saw only %q", seen)
		}
		seen = append(seen, b)
	}
	_, err = terminal.WriteString("\x02d")
	check(t, err)
	check(t, cmd.Wait())
}

func job(t *testing.T, c cluster, image string, code int) {
	c.apply(t, "job", image, `
configMapGenerator:
  - name: tmux-mcp-ci
    namespace: tmux-mcp
    behavior: merge
    literals: [REPOSITORY=/workspace/origin.bundle, COMMAND=git status --short && sh ./test.sh]
`)
	defer c.kubectl(t, "delete", "job/tmux-mcp-ci")
	uid := c.kubectl(t, "get", "job/tmux-mcp-ci", "--output=jsonpath={.metadata.uid}")
	name := "pod/" + c.await(t, "get", "pods", "--selector=batch.kubernetes.io/controller-uid="+uid, "--output=jsonpath={.items[0].metadata.name}")
	selected(t, c, name, "networkpolicy/tmux-mcp", ".spec.podSelector.matchLabels")
	n := schedule(t, c, name)

	// The containers have no network, so the repository is a file.
	origin := exec.Command("sh", "-ec", `git init -q; echo "$0" >test.sh; git add .; git -c user.name=test -c user.email=test@invalid commit -qm test; git bundle create -q "$1" HEAD`,
		fmt.Sprint("test -t 1 && echo tested on a terminal; exit ", code), filepath.Join(n.volumes, "workspace", "origin.bundle"))
	origin.Dir, origin.Env = t.TempDir(), []string{"PATH=" + os.Getenv("PATH")}
	dockertest.Output(t, origin)

	checkout, _ := dockertest.RunCommand(t, n.dockerArgs(t, n.pod.Spec.InitContainers[0])...)
	dockertest.Output(t, checkout)
	tests, _ := dockertest.RunCommand(t, n.dockerArgs(t, n.pod.Spec.Containers[0])...)
	if outcome := dockertest.Finish(t, tests); outcome.Code != code || !strings.Contains(outcome.Stdout, "tested on a terminal") {
		t.Errorf("outcome = %+v", outcome)
	}
}
