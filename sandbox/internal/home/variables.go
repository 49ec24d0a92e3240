package home

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

var (
	// SettingPrefixes start the names of the variables that are tools' settings, in upper case.
	SettingPrefixes = []string{
		"NPM_CONFIG_", "PNPM_", "YARN_", "COREPACK_", "PIP_", "PIPX_", "UV_", "CGO_", "CARGO_", "RUST_", "RUSTUP_", "MISE_", "ASDF_",
		"GIT_AUTHOR_", "GIT_COMMITTER_",
	}
	// SettingNames are more such variables.
	SettingNames = []string{
		"GOFLAGS", "GOPROXY", "GOPRIVATE", "GONOPROXY", "GONOSUMDB", "GOSUMDB", "GOINSECURE", "GOVCS", "GOTOOLCHAIN", "GOEXPERIMENT",
		"GODEBUG", "GO111MODULE", "GOOS", "GOARCH", "GOAMD64", "GOARM", "GOARM64", "GOWORK", "GOFIPS140", "GOPATH", "GOBIN", "GOCACHE", "GOMODCACHE",
		"RUSTFLAGS", "RUSTDOCFLAGS", "RUSTC_WRAPPER", "PYENV_VERSION", "RBENV_VERSION", "NODENV_VERSION", "GOENV_VERSION",
		"PYTHONDONTWRITEBYTECODE", "PYTHONUNBUFFERED", "PYTHONUTF8", "NODE_ENV", "EMAIL",
	}
	// notSettings say where the user's files are, or how a tool was started. npx sets several.
	notSettings = []string{
		"NPM_CONFIG_USERCONFIG", "NPM_CONFIG_GLOBALCONFIG", "NPM_CONFIG_LOCAL_PREFIX", "NPM_CONFIG_GLOBAL_PREFIX", "NPM_CONFIG_USER_AGENT",
		"NPM_CONFIG_NPM_VERSION", "NPM_CONFIG_NODE_GYP", "NPM_CONFIG_INIT_MODULE", "NPM_CONFIG_YES", "NPM_CONFIG_CALL", "NPM_CONFIG_PACKAGE",
		"PIP_CONFIG_FILE", "UV_CONFIG_FILE", "MISE_CONFIG_DIR", "MISE_GLOBAL_CONFIG_FILE", "MISE_SHELL", "MISE_TRUSTED_CONFIG_PATHS",
		// The plan sets these.
		"RUSTUP_HOME", "MISE_DATA_DIR", "ASDF_DATA_DIR",
	}
)

func isSetting(name string) bool {
	upper := strings.ToUpper(name)
	hasPrefix := slices.ContainsFunc(SettingPrefixes, func(prefix string) bool { return strings.HasPrefix(upper, prefix) })
	if hasPrefix {
		return !slices.Contains(notSettings, upper)
	}
	return slices.Contains(SettingNames, name)
}

func (im *importer) addVariables() {
	// Whatever a project's own mise.toml does, it does in the sandbox.
	im.Variables["MISE_TRUSTED_CONFIG_PATHS"] = "/"
	im.Variables["PNPM_HOME"] = filepath.Join(im.Dir, pnpmHome)
	if im.userHome != "" {
		// Under Landlock, mise finds this above the workspace and cannot read it.
		im.Variables["MISE_IGNORED_CONFIG_PATHS"] = im.userHome + "/.config/mise"
	}
	for _, name := range slices.Sorted(maps.Keys(im.user)) {
		if !isSetting(name) || slices.Contains(im.Spec.NamedVariables(), name) {
			continue
		}
		if value, ok := im.cleanText([]string{name}, im.user[name], origin{name: "the environment", credentialFix: "add " + name + " to TMUX_MCP_SECRETS"}); ok {
			im.Variables[name] = value
		}
	}
	// The sandbox has these as they are, from its start.
	for _, name := range im.Spec.PassEnv {
		delete(im.Variables, name)
	}
}
