package sandbox

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// toolchain says what a directory on PATH needs beside itself. Paths are
// relative to the user's home. docs/sandbox.md repeats the table.
type toolchain struct {
	// onPath is the directory that PATH points at or into.
	onPath string
	// needs is what becomes readable, in place of onPath.
	needs []string
	// variable tells the tools where their first need is, since HOME is ours.
	// Where the user has set it, it also moves that need.
	variable string
}

var toolchains = []toolchain{
	{".cargo/bin", []string{".rustup", ".cargo/bin"}, "RUSTUP_HOME"},
	{".pyenv", []string{".pyenv"}, "PYENV_ROOT"},
	{".rbenv", []string{".rbenv"}, "RBENV_ROOT"},
	{".nodenv", []string{".nodenv"}, "NODENV_ROOT"},
	{".goenv", []string{".goenv"}, "GOENV_ROOT"},
	{".asdf", []string{".asdf"}, "ASDF_DATA_DIR"},
	{".volta", []string{".volta"}, "VOLTA_HOME"},
	{".local/share/mise", []string{".local/share/mise"}, "MISE_DATA_DIR"},
	{".nvm/versions", []string{".nvm/versions"}, ""},
	{".sdkman/candidates", []string{".sdkman/candidates"}, ""},
	{".ghcup", []string{".ghcup"}, ""},
	{".bun/bin", []string{".bun/bin", ".bun/install/global"}, ""},
	{".local/share/pnpm", []string{".local/share/pnpm"}, ""},
	{".local/bin", []string{".local/bin", ".local/lib/node_modules", ".local/pipx/venvs", ".local/share/pipx/venvs", ".local/share/uv/python", ".local/share/uv/tools"}, ""},
}

// prefixMarkers show that the parent of a bin directory is one installation: a
// conda environment, a venv, Go, Node.js, a JDK, Homebrew.
var prefixMarkers = []string{"conda-meta", "pyvenv.cfg", "pkg/tool", "lib/node_modules", "lib/modules", "Cellar"}

// prefixParts are what is taken from such a prefix, which may be ~/.local.
var prefixParts = []string{
	"bin", "lib", "lib64", "libexec", "include", "pkg", "src", "conf", "ssl", "opt", "Cellar",
	"share/terminfo", "share/zsh", "share/fish", "pyvenv.cfg", "go.env", "VERSION", "release",
}

// locationVariables point at toolchains, and are passed on when those are visible.
var locationVariables = []string{"GOROOT", "JAVA_HOME", "RUSTUP_HOME", "PYENV_ROOT", "VIRTUAL_ENV", "CONDA_PREFIX", "TERMINFO", "LOCALE_ARCHIVE"}

func (p *plan) addToolchains() {
	for _, dir := range filepath.SplitList(p.env["PATH"]) {
		if filepath.IsAbs(dir) {
			p.addToolchain(filepath.Clean(dir))
		}
	}
	for _, name := range locationVariables {
		if path := os.Getenv(name); filepath.IsAbs(path) && (p.view.shows(path) || p.view.shows(filepath.Join(path, "bin"))) {
			p.env[name] = path
		}
	}
}

func (p *plan) addToolchain(dir string) {
	// What lies in the workspace is the agent's, links and markers included.
	if p.view.shows(dir) || p.controls(dir) || !isDir(dir) {
		return
	}
	home, _ := os.UserHomeDir()
	for _, t := range toolchains {
		if home == "" || !within(dir, filepath.Join(home, t.onPath)) {
			continue
		}
		for i, need := range t.needs {
			path := filepath.Join(home, need)
			if i > 0 || t.variable == "" {
				p.offer(path)
			} else if path = cmp.Or(os.Getenv(t.variable), path); p.offer(path) {
				p.env[t.variable] = path
			}
		}
		return
	}
	// A PATH that names ~/Downloads does not make it a toolchain.
	name := filepath.Base(dir)
	if !strings.HasSuffix(name, "bin") && name != "shims" {
		return
	}
	prefix := filepath.Dir(dir)
	if prefix != home && slices.ContainsFunc(prefixMarkers, func(marker string) bool { return exists(filepath.Join(prefix, marker)) }) {
		for _, part := range prefixParts {
			p.offer(filepath.Join(prefix, part))
		}
	}
	p.offer(dir)
}
