package clientconfig

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Container describes a "docker run" of our image.
type Container struct {
	// Docker is the docker program.
	Docker string
	Image  string
	// Name, unless empty, keeps a second container from starting beside the first.
	Name string
	// Seccomp is the path of the profile that gives the namespaces tier, or empty.
	Seccomp string
	Volumes []Volume
	Env     map[string]string
	// PassEnv names variables to take from the client's environment.
	PassEnv []string
}

// Volume is a path of the host or a volume's name, and where the container sees it.
type Volume struct {
	Source, Target string
	ReadOnly       bool
}

// Launch returns the command.
func (c Container) Launch() (Launch, error) {
	args := []string{"run", "-i", "--rm"}
	if c.Name != "" {
		args = append(args, "--name", c.Name)
	}
	if c.Seccomp != "" {
		args = append(args, "--security-opt", "seccomp="+c.Seccomp, "--security-opt", "systempaths=unconfined",
			"--security-opt", "apparmor=unconfined")
	}
	for _, v := range c.Volumes {
		if strings.Contains(v.Source, ":") {
			return Launch{}, fmt.Errorf("docker cannot mount %s, which holds a colon; link to it from a path that does not", v.Source)
		}
		volume := v.Source + ":" + v.Target
		if v.ReadOnly {
			volume += ":ro"
		}
		args = append(args, "-v", volume)
	}
	for _, name := range slices.Sorted(maps.Keys(c.Env)) {
		args = append(args, "-e", name+"="+c.Env[name])
	}
	for _, name := range c.PassEnv {
		args = append(args, "-e", name)
	}
	return Launch{Command: c.Docker, Args: append(args, c.Image)}, nil
}
