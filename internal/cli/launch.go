package cli

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/internal/appliance"
	"github.com/tmux-mcp/tmux-mcp/internal/cli/clientconfig"
	"github.com/tmux-mcp/tmux-mcp/internal/config"
	"github.com/tmux-mcp/tmux-mcp/sandbox"
)

// launchBuilder works out how an MCP client should start tmux-mcp with some settings.
type launchBuilder struct {
	Process
	loader   *config.Loader
	client   clientconfig.Client
	settings *config.Settings
}

// entryVariables returns the settings that were given, and the form of results that suits the client.
func (b launchBuilder) entryVariables() (map[string]string, error) {
	const results = "TMUX_MCP_RESULTS"
	env, err := b.loader.Variables()
	if err == nil && env[results] == "" && b.settings.Dialect == config.Native && b.client.NeedsTextResults() {
		env[results] = string(config.TextResults)
	}
	return env, err
}

// binaryLaunch depends on nothing in the client's PATH, directory or environment,
// which are seldom those of the user's shell.
func (b launchBuilder) binaryLaunch() (clientconfig.Launch, error) {
	env, err := b.entryVariables()
	if err != nil {
		return clientconfig.Launch{}, err
	}
	env["TMUX_MCP_STATE_DIR"] = b.settings.StateDir
	if !b.settings.Scratch {
		env["TMUX_MCP_WORKSPACE"] = b.settings.Workspace
	}
	for name, path := range b.secretFiles() {
		env[name+"_FILE"] = path
	}
	tmux := lookPath(cmp.Or(b.settings.Tmux, "tmux"))
	if filepath.IsAbs(tmux) && tmux != "/usr/bin/tmux" {
		env["TMUX_MCP_TMUX"] = tmux
	}
	self, err := os.Executable()
	// The name that we were started by may be a symbolic link, which survives an upgrade.
	started := lookPath(b.Args[0])
	if sameFile(started, self) {
		self = started
	}
	return clientconfig.Launch{Command: self, Env: env}, err
}

// serverVariables match the variables that tmux-mcp, or a program that it starts,
// reads: for tmux, ssh, systemd, Docker, proxies, certificates and toolchains.
var serverVariables = []string{
	"TMUX", "TMUX_PANE", "TMUX_TMPDIR", "SSH_AUTH_SOCK", "GIT_SSH*", "GNUPGHOME", "XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS", "DOCKER_*",
	"*_PROXY", "*_proxy", "SSL_CERT_*", "*_CA_BUNDLE", "*_CAINFO", "*_CA_CERTS", "*_CERT", "*_HOME", "*_ROOT", "GOROOT", "GOPRIVATE", "GOPROXY", "GOFLAGS",
}

// serverEnv lists the serverVariables that are set.
func (b launchBuilder) serverEnv() (names []string) {
	for _, pair := range b.Environ {
		name, _, _ := strings.Cut(pair, "=")
		matches := func(pattern string) bool {
			ok, _ := filepath.Match(pattern, name) // the patterns are valid
			return ok
		}
		if slices.ContainsFunc(serverVariables, matches) {
			names = append(names, name)
		}
	}
	return names
}

func (b launchBuilder) dockerLaunch(image, seccomp, project string) (_ clientconfig.Launch, err error) {
	c := clientconfig.Container{Docker: lookPath("docker"), Image: image, PassEnv: b.clientVariables()}
	c.Env, err = b.entryVariables()
	if err != nil {
		return clientconfig.Launch{}, err
	}
	// These name paths on the host. The image has its own defaults.
	for _, name := range []string{"WORKSPACE", "STATE_DIR", "COMMAND_LOG", "TMUX", "SHELL"} {
		delete(c.Env, "TMUX_MCP_"+name)
	}
	if b.settings.InImage && project == "" {
		project = "/path/to/project"
		fmt.Fprintln(b.Stderr, "A container cannot see the host's paths: replace /path/to/project, or give --project.")
	}
	project, err = filepath.Abs(cmp.Or(project, b.settings.Workspace))
	if err != nil {
		return clientconfig.Launch{}, err
	}
	if seccomp != "" {
		c.Seccomp, err = filepath.Abs(seccomp)
		if err != nil {
			return clientconfig.Launch{}, err
		}
	}
	// --rm would remove an anonymous volume.
	state := "tmux-mcp-" + sandbox.DefaultName(project)
	c.Volumes = []clientconfig.Volume{{Source: project, Target: appliance.Workspace}, {Source: state, Target: appliance.StateRoot}}
	fmt.Fprintf(b.Stderr, "The volume %s keeps the sandbox's home, caches, list of packages and undo history.\n", state)
	if b.settings.WorkspaceMode == sandbox.Overlay {
		c.Name = state // a second container would have unapplied changes of its own
		fmt.Fprintf(b.Stderr, "Unapplied changes are kept in the volume %[1]s. While the client runs, `docker exec %[1]s tmux-mcp diff` shows them.\n", c.Name)
	}
	share := func(path string, readOnly bool) {
		if filepath.IsAbs(path) {
			c.Volumes = append(c.Volumes, clientconfig.Volume{Source: path, Target: path, ReadOnly: readOnly})
		}
	}
	c.Volumes = append(c.Volumes, b.secretVolumes()...)
	b.passSSHAgent(&c, project)
	share(b.settings.ConfigFile, true)
	share(b.settings.Record, false)
	share(b.settings.Image, true)
	for _, mount := range b.settings.Mounts {
		share(mount.Path, mount.ReadOnly)
	}
	return c.Launch()
}

// secretFiles returns, by the secret's name, the file of each one that comes from NAME_FILE.
func (b launchBuilder) secretFiles() map[string]string {
	env, files := sandbox.Spec{Environ: b.Environ}.UserEnv(), map[string]string{}
	for _, name := range b.settings.Secrets.Names() {
		if path := env[name+"_FILE"]; env[name] == "" && filepath.IsAbs(path) {
			files[name] = path
		}
	}
	return files
}

// clientVariables names those that an entry takes from its client's environment, so that it holds no value.
func (b launchBuilder) clientVariables() []string {
	files := b.secretFiles()
	return slices.Concat(b.settings.PassEnv, slices.DeleteFunc(b.settings.Secrets.Names(), func(name string) bool { return files[name] != "" }))
}

// secretVolumes mounts each secret's file where Compose would.
func (b launchBuilder) secretVolumes() (volumes []clientconfig.Volume) {
	files := b.secretFiles()
	for _, name := range slices.Sorted(maps.Keys(files)) {
		volumes = append(volumes, clientconfig.Volume{Source: files[name], Target: filepath.Join(sandbox.ContainerSecrets, name), ReadOnly: true})
	}
	return volumes
}

// lookPath gives a program's absolute path or, if it is not found, its name.
func lookPath(program string) string {
	if path, err := exec.LookPath(program); err == nil {
		if path, err = filepath.Abs(path); err == nil {
			return path
		}
	}
	return program
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}
