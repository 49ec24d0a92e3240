//go:build full && linux

package kubernetes

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/testenv"
)

// A pod has the fields that the manifests use, as the API server stored them.
type pod struct {
	Metadata struct{ Name, Namespace string }
	Spec     struct {
		Hostname, Subdomain        string
		InitContainers, Containers []container
		SecurityContext            struct {
			RunAsUser, RunAsGroup, FSGroup int
			SeccompProfile                 struct{ Type string }
		}
		Volumes []struct {
			Name   string
			Secret *struct {
				SecretName  string
				DefaultMode fs.FileMode
			}
		}
	}
}

type container struct {
	Image, WorkingDir string
	Command, Args     []string
	EnvFrom           []struct{ ConfigMapRef struct{ Name string } }
	Env               []struct {
		Name, Value string
		ValueFrom   struct{ FieldRef struct{ FieldPath string } }
	}
	Ports []struct {
		Name          string
		ContainerPort int
	}
	StartupProbe, ReadinessProbe, LivenessProbe probe
	Resources                                   struct{ Limits struct{ CPU, Memory string } }
	SecurityContext                             struct {
		AllowPrivilegeEscalation, ReadOnlyRootFilesystem bool
		Capabilities                                     struct{ Drop []string }
	}
	VolumeMounts []struct {
		Name, MountPath string
		ReadOnly        bool
	}
}

type probe struct{ HTTPGet struct{ Path, Port string } }

// A node stands in for a kubelet: it prepares a pod's volumes, and turns its
// containers into arguments for "docker run".
type node struct {
	cluster
	pod     pod
	volumes string
}

func schedule(t *testing.T, c cluster, name string) node {
	n := node{c, get[pod](t, c, name), testenv.ShortDir(t)}
	group := n.pod.Spec.SecurityContext.FSGroup
	for _, volume := range n.pod.Spec.Volumes {
		dir := filepath.Join(n.volumes, volume.Name)
		check(t, os.Mkdir(dir, 0o700))
		check(t, os.Chown(dir, 0, group))
		check(t, os.Chmod(dir, fs.ModeSetgid|0o775))
		if volume.Secret == nil {
			continue
		}
		// A kubelet makes each key a link into a directory that it can swap.
		check(t, os.Mkdir(filepath.Join(dir, "..data"), 0o755))
		for key, value := range get[struct{ Data map[string][]byte }](t, c, "secret/"+volume.Secret.SecretName).Data {
			check(t, os.WriteFile(filepath.Join(dir, "..data", key), value, volume.Secret.DefaultMode))
			check(t, os.Symlink("..data/"+key, filepath.Join(dir, key)))
		}
	}
	return n
}

func (n node) dockerArgs(t *testing.T, c container) []string {
	security := n.pod.Spec.SecurityContext
	if security.SeccompProfile.Type != "RuntimeDefault" {
		t.Fatalf("Docker's default does not stand for the seccomp profile %s", security.SeccompProfile.Type)
	}
	args := []string{
		fmt.Sprintf("--user=%d:%d", security.RunAsUser, security.RunAsGroup),
		fmt.Sprint("--group-add=", security.FSGroup),
		fmt.Sprint("--read-only=", c.SecurityContext.ReadOnlyRootFilesystem),
		fmt.Sprint("--security-opt=no-new-privileges=", !c.SecurityContext.AllowPrivilegeEscalation),
		"--cpus=" + c.Resources.Limits.CPU,
		"--memory=" + c.Resources.Limits.Memory + "B",
		"--workdir=" + c.WorkingDir,
	}
	for _, capability := range c.SecurityContext.Capabilities.Drop {
		args = append(args, "--cap-drop="+capability)
	}
	for _, mount := range c.VolumeMounts {
		args = append(args, fmt.Sprintf("--mount=type=bind,src=%s,dst=%s,readonly=%t", filepath.Join(n.volumes, mount.Name), mount.MountPath, mount.ReadOnly))
	}
	var references []string
	for name, value := range n.environment(t, c) {
		args = append(args, "--env="+name+"="+value)
		references = append(references, "$("+name+")", value)
	}
	words := slices.Concat(c.Command, c.Args)
	for i, word := range words {
		words[i] = strings.NewReplacer(references...).Replace(word)
	}
	if len(c.Command) > 0 {
		args, words = append(args, "--entrypoint="+words[0]), words[1:]
	}
	return slices.Concat(args, []string{c.Image}, words)
}

func (n node) environment(t *testing.T, c container) map[string]string {
	fields := map[string]string{"metadata.name": n.pod.Metadata.Name, "metadata.namespace": n.pod.Metadata.Namespace}
	env := map[string]string{}
	for _, source := range c.EnvFrom {
		maps.Copy(env, get[struct{ Data map[string]string }](t, n.cluster, "configmap/"+source.ConfigMapRef.Name).Data)
	}
	for _, variable := range c.Env {
		env[variable.Name] = variable.Value + fields[variable.ValueFrom.FieldRef.FieldPath]
	}
	return env
}
