package cli

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/internal/appliance"
	"github.com/tmux-mcp/tmux-mcp/internal/cli/clientconfig"
	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/sandbox"
)

// desktopAgent is where Docker Desktop offers the host's ssh agent, whose own socket it cannot mount.
const desktopAgent = "/run/host-services/ssh-auth.sock"

// passSSHAgent gives the container's supervisor the user's ssh agent, known hosts and ssh
// configuration. No key is mounted, and a sandbox sees none of them.
func (b launchBuilder) passSSHAgent(c *clientconfig.Container, project string) {
	env := sandbox.Spec{Environ: b.Environ}.UserEnv()
	socket := env["SSH_AUTH_SOCK"]
	if !b.settings.Git.IsOn() || !b.settings.Sandboxed() || b.settings.Tier == sandbox.Container || b.settings.InImage || !paths.Exists(socket) {
		return
	}
	if runtime.GOOS == "darwin" {
		if c.Seccomp == "" {
			fmt.Fprintln(b.Stderr, "Your ssh agent is not passed, since only the namespaces tier could hide it here: add --seccomp.")
			return
		}
		socket = desktopAgent
	}
	if strings.HasPrefix(socket, "/tmp/ssh-") {
		fmt.Fprintf(b.Stderr, "Your ssh agent's socket %s will have another path after your next login: run this again then.\n", socket)
	}
	c.Volumes = append(c.Volumes, clientconfig.Volume{Source: socket, Target: appliance.SSHAgent})
	// The configuration may name keys and options that only the host has.
	command := []string{"ssh", "-oIdentityAgent=" + appliance.SSHAgent, "-oIdentitiesOnly=no", "-oIgnoreUnknown=UseKeychain", "-oUpdateHostKeys=no"}
	for _, file := range []struct{ name, option string }{{"known_hosts", "-oUserKnownHostsFile="}, {"config", "-F "}} {
		source, target := filepath.Join(env["HOME"], ".ssh", file.name), filepath.Join(appliance.SSHDir, file.name)
		if paths.Exists(source) {
			c.Volumes = append(c.Volumes, clientconfig.Volume{Source: source, Target: target, ReadOnly: true})
			command = append(command, file.option+target)
		}
	}
	c.Env["SSH_AUTH_SOCK"], c.Env["GIT_SSH_COMMAND"] = appliance.SSHAgent, strings.Join(command, " ")
	for i, setting := range b.sshSigning(project, env["HOME"]) {
		c.Env[fmt.Sprint("GIT_CONFIG_KEY_", i)], c.Env[fmt.Sprint("GIT_CONFIG_VALUE_", i)] = setting.key, setting.value
		c.Env["GIT_CONFIG_COUNT"] = fmt.Sprint(i + 1)
	}
}

type gitSetting struct{ key, value string }

// sshSigning returns the settings with which git in a container signs through the agent, if the user's git signs with ssh.
func (b launchBuilder) sshSigning(project, home string) (settings []gitSetting) {
	get := func(key string) string {
		git := exec.Command("git", "config", "--get", key)
		git.Dir, git.Env = project, b.Environ
		value, _ := git.Output() // it fails if the key is not set
		return strings.TrimSpace(string(value))
	}
	if get("gpg.format") != "ssh" {
		return nil
	}
	for _, key := range []string{"gpg.format", "commit.gpgsign", "tag.gpgsign", "gpg.ssh.defaultkeycommand", "user.name", "user.email", "user.signingkey"} {
		value := get(key)
		isKeyFile := key == "user.signingkey" && value != "" && !strings.HasPrefix(value, "key::") && !strings.HasPrefix(value, "ssh-")
		if isKeyFile {
			file := strings.TrimSuffix(strings.Replace(value, "~/", home+"/", 1), ".pub") + ".pub"
			public, err := paths.ReadRegular(os.OpenFile, file, 16<<10)
			if err != nil {
				fmt.Fprintf(b.Stderr, "Commits will not be signed, since your public key cannot be read: %v.\n", err)
				return nil
			}
			value = "key::" + strings.TrimSpace(string(public))
		}
		if value != "" {
			settings = append(settings, gitSetting{key, value})
		}
	}
	return settings
}
