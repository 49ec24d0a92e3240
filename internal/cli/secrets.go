package cli

import (
	"maps"
	"path/filepath"
	"slices"

	"github.com/tmux-mcp/tmux-mcp/internal/cli/clientconfig"
	"github.com/tmux-mcp/tmux-mcp/internal/config"
	"github.com/tmux-mcp/tmux-mcp/sandbox"
)

// secretFiles returns, by the secret's name, the file of each one that comes from NAME_FILE.
func (a *app) secretFiles(settings *config.Settings) map[string]string {
	env, files := sandbox.Spec{Environ: a.Environ}.UserEnv(), map[string]string{}
	for _, name := range settings.Secrets.Names() {
		if path := env[name+"_FILE"]; env[name] == "" && filepath.IsAbs(path) {
			files[name] = path
		}
	}
	return files
}

// clientVariables names those that an entry takes from its client's environment, so that it holds no value.
func (a *app) clientVariables(settings *config.Settings) []string {
	files := a.secretFiles(settings)
	return slices.Concat(settings.PassEnv, slices.DeleteFunc(settings.Secrets.Names(), func(name string) bool { return files[name] != "" }))
}

// secretVolumes mounts each secret's file where Compose would.
func (a *app) secretVolumes(settings *config.Settings) (volumes []clientconfig.Volume) {
	files := a.secretFiles(settings)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		volumes = append(volumes, clientconfig.Volume{Source: files[name], Target: filepath.Join(sandbox.ContainerSecrets, name), ReadOnly: true})
	}
	return volumes
}
