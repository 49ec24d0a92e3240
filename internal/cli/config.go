package cli

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tmux-mcp/tmux-mcp/internal/appliance"
	"github.com/tmux-mcp/tmux-mcp/internal/cli/clientconfig"
	"github.com/tmux-mcp/tmux-mcp/internal/config"
	"github.com/tmux-mcp/tmux-mcp/sandbox"
)

const defaultImage = "tmux-mcp:latest"

func (a *app) configCommand() *cobra.Command {
	var image, seccomp, project string
	var names []string
	for _, client := range clientconfig.Clients() {
		names = append(names, client.Name)
	}
	cmd := &cobra.Command{
		Use:   "config CLIENT",
		Short: "Print the entry for an MCP client",
		Long: `Print the entry that makes an MCP client start tmux-mcp on this workspace, with the settings given here.
It changes no file; stderr says where the entry belongs, and what to do next. CLIENT is one of:
  ` + strings.Join(names, ", "),
		Example: `  tmux-mcp config claude-code
  tmux-mcp config cursor --network none --workspace-mode overlay
  tmux-mcp config vscode --docker --seccomp docker/seccomp.json`,
		ValidArgs: names,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return usageError(cmd, fmt.Errorf("config needs a client: one of %s", strings.Join(names, ", ")))
			}
			client, err := clientconfig.Find(strings.Join(args, " "))
			if err != nil {
				return usageError(cmd, err)
			}
			settings, err := a.settings()
			if err != nil {
				return err
			}
			launch, err := a.binaryLaunch(client, settings)
			inDocker := settings.InImage || image+seccomp+project != ""
			if err == nil && inDocker {
				launch, err = a.dockerLaunch(client, settings, cmp.Or(image, defaultImage), seccomp, project)
			}
			if err != nil {
				return err
			}
			launch.PassEnv, launch.ServerEnv = a.clientVariables(settings), a.serverEnv()
			entry, err := client.Entry(launch)
			if err != nil {
				return err
			}
			fmt.Fprintf(a.Stderr, "Add this to %s:\n", client.File)
			_, err = a.Stdout.Write(entry)
			fmt.Fprintf(a.Stderr, "Then %s.\n", client.NextStep)
			if len(launch.PassEnv) > 0 {
				fmt.Fprintf(a.Stderr, "The client must have %s in its own environment.\n", strings.Join(launch.PassEnv, ", "))
			}
			return err
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&image, "docker", "", "Run the container `IMAGE` in place of this binary")
	flags.Lookup("docker").NoOptDefVal = defaultImage
	flags.StringVar(&seccomp, "seccomp", "", "For Docker, the `FILE` docker/seccomp.json, which gives the namespaces tier")
	flags.StringVar(&project, "project", "", "For Docker, the host's `DIR` to mount, if it is not the workspace")
	return cmd
}

// entryVariables returns the settings that were given, and the form of results that suits the client.
func entryVariables(loader *config.Loader, client clientconfig.Client, settings *config.Settings) (map[string]string, error) {
	const results = "TMUX_MCP_RESULTS"
	env, err := loader.Variables()
	if err == nil && env[results] == "" && settings.Dialect == config.Native && client.NeedsTextResults() {
		env[results] = string(config.TextResults)
	}
	return env, err
}

// binaryLaunch depends on nothing in the client's PATH, directory or environment,
// which are seldom those of the user's shell.
func (a *app) binaryLaunch(client clientconfig.Client, settings *config.Settings) (clientconfig.Launch, error) {
	env, err := entryVariables(a.loader, client, settings)
	if err != nil {
		return clientconfig.Launch{}, err
	}
	env["TMUX_MCP_STATE_DIR"] = settings.StateDir
	if !settings.Scratch {
		env["TMUX_MCP_WORKSPACE"] = settings.Workspace
	}
	for name, path := range a.secretFiles(settings) {
		env[name+"_FILE"] = path
	}
	tmux := lookPath(cmp.Or(settings.Tmux, "tmux"))
	if filepath.IsAbs(tmux) && tmux != "/usr/bin/tmux" {
		env["TMUX_MCP_TMUX"] = tmux
	}
	self, err := os.Executable()
	// The name that we were started by may be a symbolic link, which survives an upgrade.
	started := lookPath(a.Args[0])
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
func (a *app) serverEnv() (names []string) {
	for _, pair := range a.Environ {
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

func (a *app) dockerLaunch(client clientconfig.Client, settings *config.Settings, image, seccomp, project string) (_ clientconfig.Launch, err error) {
	c := clientconfig.Container{Docker: lookPath("docker"), Image: image, PassEnv: a.clientVariables(settings)}
	c.Env, err = entryVariables(a.loader, client, settings)
	if err != nil {
		return clientconfig.Launch{}, err
	}
	// These name paths on the host. The image has its own defaults.
	for _, name := range []string{"WORKSPACE", "STATE_DIR", "COMMAND_LOG", "TMUX", "SHELL"} {
		delete(c.Env, "TMUX_MCP_"+name)
	}
	if settings.InImage && project == "" {
		project = "/path/to/project"
		fmt.Fprintln(a.Stderr, "A container cannot see the host's paths: replace /path/to/project, or give --project.")
	}
	project, err = filepath.Abs(cmp.Or(project, settings.Workspace))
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
	fmt.Fprintf(a.Stderr, "The volume %s keeps the sandbox's home, caches, list of packages and undo history.\n", state)
	if settings.WorkspaceMode == sandbox.Overlay {
		c.Name = state // a second container would have unapplied changes of its own
		fmt.Fprintf(a.Stderr, "Unapplied changes are kept in the volume %[1]s. While the client runs, `docker exec %[1]s tmux-mcp diff` shows them.\n", c.Name)
	}
	share := func(path string, readOnly bool) {
		if filepath.IsAbs(path) {
			c.Volumes = append(c.Volumes, clientconfig.Volume{Source: path, Target: path, ReadOnly: readOnly})
		}
	}
	c.Volumes = append(c.Volumes, a.secretVolumes(settings)...)
	a.passSSHAgent(&c, settings, project)
	share(settings.ConfigFile, true)
	share(settings.Record, false)
	share(settings.Image, true)
	for _, mount := range settings.Mounts {
		share(mount.Path, mount.ReadOnly)
	}
	return c.Launch()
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
