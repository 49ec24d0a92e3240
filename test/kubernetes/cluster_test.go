//go:build full && linux

package kubernetes

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/dockertest"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

const (
	namespace = "tmux-mcp"
	// A control plane starts far more slowly than anything of ours.
	clusterPatience = 5 * time.Minute
)

// A cluster is a control plane on loopback, with no node.
type cluster struct{ dir string }

func startCluster(t *testing.T) cluster {
	c := cluster{t.TempDir()}
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	check(t, err)
	keyFile := c.write(t, "accounts.key", string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})))
	ports, token := freePorts(t, 3), rand.Text()
	store, peers, api := "http://127.0.0.1:"+ports[0], "http://127.0.0.1:"+ports[1], ports[2]
	config := c.write(t, "kubeconfig", fmt.Sprintf(`
current-context: test
contexts: [{name: test, context: {cluster: test, user: test, namespace: %s}}]
clusters: [{name: test, cluster: {server: "https://127.0.0.1:%s", certificate-authority: apiserver.crt}}]
users: [{name: test, user: {token: %s}}]
`, namespace, api, token))

	c.start(t, "etcd", "--data-dir=etcd", "--listen-client-urls="+store, "--advertise-client-urls="+store,
		"--listen-peer-urls="+peers, "--initial-advertise-peer-urls="+peers, "--initial-cluster=default="+peers)
	c.start(t, "kube-apiserver", "--etcd-servers="+store, "--cert-dir=.", "--secure-port="+api,
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none",
		"--service-cluster-ip-range=10.0.0.0/24", "--authorization-mode=RBAC",
		"--token-auth-file="+c.write(t, "tokens.csv", token+",test,test,system:masters\n"),
		"--service-account-issuer=test", "--service-account-key-file="+keyFile, "--service-account-signing-key-file="+keyFile)
	c.await(t, "get", "--raw", "/readyz")
	c.start(t, "kube-controller-manager", "--kubeconfig="+config, "--secure-port=0", "--leader-elect=false",
		"--controllers=serviceaccount,statefulset,job")
	return c
}

func freePorts(t *testing.T, n int) (ports []string) {
	for range n {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		check(t, err)
		defer l.Close()
		ports = append(ports, fmt.Sprint(l.Addr().(*net.TCPAddr).Port))
	}
	return ports
}

func (c cluster) write(t *testing.T, name, content string) string {
	path := filepath.Join(c.dir, name)
	check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	check(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// command knows of no cluster but this one.
func (c cluster) command(t *testing.T, program string, args ...string) *exec.Cmd {
	cmd := exec.Command(testenv.Need(t, program), args...)
	cmd.Dir, cmd.Env = c.dir, []string{"HOME=" + c.dir, "KUBECONFIG=" + filepath.Join(c.dir, "kubeconfig")}
	return cmd
}

func (c cluster) start(t *testing.T, program string, args ...string) {
	var log strings.Builder
	cmd := c.command(t, program, args...)
	cmd.Stderr = &log
	check(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait() // it was killed
		if t.Failed() {
			t.Logf("the end of the log of %s:\n%s", program, log.String()[max(0, log.Len()-1500):])
		}
	})
}

func (c cluster) try(t *testing.T, args ...string) e2e.Outcome {
	t.Helper()
	return dockertest.Finish(t, c.command(t, "kubectl", args...))
}

func (c cluster) kubectl(t *testing.T, args ...string) string {
	t.Helper()
	return dockertest.Output(t, c.command(t, "kubectl", args...))
}

// await runs kubectl until it succeeds, and returns its output.
func (c cluster) await(t *testing.T, args ...string) string {
	t.Helper()
	for deadline := time.Now().Add(clusterPatience); ; time.Sleep(time.Second) {
		if outcome := c.try(t, args...); outcome.Code == 0 {
			return outcome.Stdout
		} else if time.Now().After(deadline) {
			t.Fatalf("kubectl %q: %s", args, outcome.Stderr)
		}
	}
}

// get waits for an object to exist.
func get[T any](t *testing.T, c cluster, object string) (value T) {
	t.Helper()
	check(t, json.Unmarshal([]byte(c.await(t, "get", "--output=json", object)), &value))
	return value
}

// apply applies an overlay on a directory of the manifests, as the docs describe.
func (c cluster) apply(t *testing.T, dir, image, more string) {
	t.Helper()
	overlay := t.TempDir()
	manifests, err := filepath.Rel(overlay, filepath.Join(e2e.ModuleRoot(t), "packaging", "kubernetes", dir))
	check(t, err)
	name, tag, _ := strings.Cut(image, ":")
	check(t, os.WriteFile(filepath.Join(overlay, "kustomization.yaml"), fmt.Appendf(nil,
		"resources: [%s]\nimages: [{name: registry.invalid/tmux-mcp, newName: %s, newTag: %q}]\n%s", manifests, name, tag, more), 0o644))
	c.kubectl(t, "apply", "--warnings-as-errors", "--validate=strict", "--kustomize", overlay)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
