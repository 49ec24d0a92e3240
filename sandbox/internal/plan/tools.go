package plan

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/home"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/secret"
)

// Manager is a compiled program that runs tools from a directory of its own, so
// that no link or script leads there. docs/inside.md repeats the table.
type Manager struct {
	Program string
	// Dir is relative to the home. Variable moves it, and names it inside.
	Dir, Variable string
}

// Managers are the version managers that cannot be followed from their shims.
var Managers = []Manager{
	{"rustup", ".rustup", "RUSTUP_HOME"},
	{"mise", ".local/share/mise", "MISE_DATA_DIR"},
	{"volta", ".volta", "VOLTA_HOME"},
	{"uv", ".local/share/uv/python", ""},
}

var (
	// locationVariables name an installation's path, and are passed in if that is visible.
	locationVariables = []string{"GOROOT", "JAVA_HOME", "VIRTUAL_ENV", "CONDA_PREFIX", "ASDF_DATA_DIR", "TERMINFO", "LOCALE_ARCHIVE"}
	// libraryVariables list directories from which programs load code.
	libraryVariables = []string{"LD_LIBRARY_PATH", "PYTHONPATH", "NODE_PATH", "PERL5LIB", "RUBYLIB", "PKG_CONFIG_PATH"}
	// versionFiles choose a tool's version, or its options, for all that is below their directory.
	versionFiles = []string{
		".tool-versions", ".python-version", ".node-version", ".nvmrc", ".ruby-version", ".go-version", ".java-version",
		"rust-toolchain", "rust-toolchain.toml", "mise.toml", ".mise.toml", ".editorconfig", ".cargo/config.toml", ".yarnrc", ".yarnrc.yml",
	}
)

// toolFinder adds the user's programs to the view.
type toolFinder struct {
	*viewBuilder
	// examined holds the real paths of the programs, and the directories of programs, that have been dealt with.
	examined map[string]bool
	// scannedScripts holds the directory and text of each script that has been followed.
	scannedScripts map[string]bool
	// installations and listings cache the results of addInstallation and [os.ReadDir].
	installations map[string]bool
	listings      map[string][]os.DirEntry
}

func newToolFinder(d *viewBuilder) *toolFinder {
	return &toolFinder{d, map[string]bool{}, map[string]bool{}, map[string]bool{}, map[string][]os.DirEntry{}}
}

// addTools makes whatever runs from the user's PATH run inside.
func (t *toolFinder) addTools() {
	onPath := map[string]bool{}
	for _, dir := range filepath.SplitList(t.user["PATH"]) {
		for _, entry := range t.addProgramDir(dir) {
			onPath[entry.Name()] = true
		}
	}
	for _, m := range Managers {
		if onPath[m.Program] && t.home != "" {
			t.addManager(m)
		}
	}
	for _, name := range libraryVariables {
		t.addLibraryVariable(name)
	}
	for _, name := range locationVariables {
		if path := t.user[name]; filepath.IsAbs(path) && t.View.ShowsBelow(t.resolver.Resolve(path).Real) {
			t.View.AddLinks(t.resolver.Resolve(path).Links)
			t.Env[name] = path
		}
	}
	names := versionFiles
	if onPath["yarn"] && !t.Can.Mount {
		// Yarn 1 reads each .npmrc above the workspace, and fails on one that it can see but not read.
		names = append(slices.Clip(names), ".npmrc")
	}
	t.addFilesAbove(names)
}

func (t *toolFinder) addManager(m Manager) {
	dir := cmp.Or(t.user[m.Variable], filepath.Join(t.home, m.Dir))
	if m.Variable != "" {
		if t.showIfSafe(dir) {
			t.Env[m.Variable] = dir
		}
		return
	}
	// Each is linked into the sandbox's home, where the manager can add more.
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.Name()[0] != '.' {
			t.showIfSafe(filepath.Join(dir, entry.Name()))
		}
	}
}

func (t *toolFinder) addLibraryVariable(name string) {
	var visible []string
	for _, dir := range filepath.SplitList(t.user[name]) {
		if isLibraryDir(dir) {
			t.showIfSafe(dir)
		}
		if !filepath.IsAbs(dir) || t.View.Reaches(t.resolver.Resolve(dir)) {
			visible = append(visible, dir)
		} else if paths.Exists(dir) {
			t.omit(dir+" in "+name, "it may hold more than libraries", "add "+dir+":ro to TMUX_MCP_MOUNTS")
		}
	}
	if len(visible) > 0 {
		t.Env[name] = strings.Join(visible, string(filepath.ListSeparator))
	}
}

func isLibraryDir(dir string) bool {
	names := []string{"lib", "lib64", "site-packages", "node_modules", "pkgconfig"}
	return slices.Contains(names, filepath.Base(dir)) || slices.Contains(names, filepath.Base(filepath.Dir(dir)))
}

// addFilesAbove shows the files with these names in the home and above the workspace, unless they may hold credentials.
func (t *toolFinder) addFilesAbove(names []string) {
	for _, dir := range paths.Sorted(append(paths.Ancestors(t.Spec.Workspace)[1:], t.home)) {
		for _, name := range names {
			path := filepath.Join(dir, name)
			text, err := paths.ReadRegular(os.OpenFile, path, 1<<20)
			// Skip the home's cargo config: the sandbox's home has a copy, and cargo would read both.
			copied := t.Can.Mount && dir == t.home && name == ".cargo/config.toml"
			if err != nil || copied || t.View.Shows(path) {
				continue
			}
			if !secret.InSettings(text) && !home.SetsVariables(text) {
				t.showIfSafe(path)
				continue
			}
			if paths.Within(t.Spec.Workspace, dir) {
				t.withheld = append(t.withheld, path)
			}
			if dir != t.home {
				t.omit(path, "it may hold credentials", "add "+path+":ro to TMUX_MCP_MOUNTS")
			}
		}
	}
}

// addProgramDir adds the programs in a directory, and returns its entries.
func (t *toolFinder) addProgramDir(dir string) []fs.DirEntry {
	resolved := t.resolver.Resolve(dir)
	if !filepath.IsAbs(dir) || !paths.IsDir(resolved.Real) {
		return nil
	}
	if t.controls(resolved) || t.examined[resolved.Real] {
		t.addLinksTo(dir)
		return nil
	}
	t.examined[resolved.Real] = true
	entries := t.list(resolved.Real)
	packaged := t.isDistributed(resolved.Real) || t.addInstallationOnce(resolved.Real)
	// A directory named bin is shown whole, so that a program that is added or
	// upgraded there works at once. ~/Downloads on PATH is not.
	if !t.View.Shows(resolved.Real) && isBinDir(dir) && t.showIfSafe(dir) && !packaged {
		for _, entry := range entries {
			// Hide files that are not programs, unless a script is later found to use them.
			if path := filepath.Join(resolved.Real, entry.Name()); entry.Type() != fs.ModeSymlink && !isProgram(path) {
				t.View.Add(path, Entry{Access: Hidden})
			}
		}
	}
	t.addLinksTo(dir)
	for _, entry := range entries {
		if entry.Type() == fs.ModeSymlink || !packaged {
			t.addProgram(filepath.Join(dir, entry.Name()))
		}
	}
	return entries
}

// addLinksTo adds the links on the way to something that is visible, and shows nothing more.
func (t *toolFinder) addLinksTo(path string) {
	if resolved := t.resolver.Resolve(path); t.View.Shows(resolved.Real) || t.controls(resolved) {
		t.showIfSafe(path)
	}
}

func isBinDir(dir string) bool {
	name := filepath.Base(dir)
	return strings.HasSuffix(name, "bin") || name == "shims" || name == "libexec"
}

// isDistributed reports whether a real path belongs to the distribution, whose programs need nothing from elsewhere.
func (t *toolFinder) isDistributed(path string) bool {
	top, _ := t.View.At(path)
	return slices.Contains(t.System.Dirs, top) && !paths.WithinAny(path, []string{"/usr/local", "/opt"})
}

// Names in the top directory of an installation.
var (
	// stores hold nothing but installed packages, and are shown whole.
	stores = []string{"node_modules", "versions", "installs", "candidates", "toolchains", "Cellar"}
	// markers show that a directory is one installation: conda, a venv, Go, Node.js or one of its packages, a JDK, Homebrew, gems.
	markers = []string{"conda-meta", "pyvenv.cfg", "pkg/tool", "lib/node_modules", "package.json", "lib/modules", "Cellar", "specifications"}
	// codeParts are shown beside any program, and markedParts too where there is a marker.
	codeParts   = []string{"lib", "lib64", "libexec", "include", "share"}
	markedParts = []string{
		"bin", "pkg", "src", "dist", "node_modules", "conf", "ssl", "opt", "Cellar", "gems", "specifications", "extensions", "jmods",
		"conda-meta", "pyvenv.cfg", "package.json", "index.js", "go.env", "VERSION", "release",
	}
	// managerParts are shown beside a version manager's shims.
	managerParts = []string{"bin", "versions", "installs", "plugins", "version", "pyenv.d", "rbenv.d"}
)

// addInstallation shows what is installed around a real directory of programs,
// but never the directory above it whole. It reports whether the programs came
// from a package, and so hold nothing of the user's.
func (t *toolFinder) addInstallation(dir string) (packaged bool) {
	for _, above := range slices.Backward(paths.Ancestors(dir)) {
		if !slices.Contains(stores, filepath.Base(above)) || !t.showIfSafe(above) {
			continue
		}
		if !t.examined[above] && filepath.Base(above) != "node_modules" {
			t.examined[above] = true
			t.hideCredentials(above, "*", "*/*")
		}
		return true
	}
	prefix := dir
	if isBinDir(dir) || filepath.Base(dir) == "dist" {
		prefix = filepath.Dir(dir)
	}
	t.hideCredentials(prefix, ".")
	// ~/.local/share holds every application's data.
	if prefix == t.home || filepath.Base(prefix) == ".local" || t.isPrivate(prefix) {
		t.showParts(prefix, []string{"lib", "lib64"})
		return false
	}
	t.showParts(prefix, codeParts)
	if filepath.Base(dir) == "shims" {
		t.showParts(prefix, managerParts)
		// pyenv, rbenv and their kin
		if name := strings.TrimPrefix(filepath.Base(prefix), "."); strings.HasSuffix(name, "env") {
			t.Env[strings.ToUpper(name)+"_ROOT"] = prefix
		}
	}
	if !slices.ContainsFunc(markers, func(marker string) bool { return paths.Exists(filepath.Join(prefix, marker)) }) {
		return false
	}
	t.showParts(prefix, markedParts)
	t.addProgram(prefix + "/bin/python") // a venv's link to its interpreter
	return isBinDir(dir)
}

// hideCredentials looks for the settings that tools keep inside their own installations.
func (t *toolFinder) hideCredentials(dir string, installations ...string) {
	for _, pattern := range installations {
		prefixes, _ := fs.Glob(os.DirFS(dir), pattern)
		for _, prefix := range prefixes {
			for _, name := range []string{"etc/npmrc", "pip.conf", ".condarc"} {
				if path := filepath.Join(dir, prefix, name); home.HasCredentials(path) {
					t.secrets = append(t.secrets, paths.Real(path))
				}
			}
		}
	}
}

func (t *toolFinder) showParts(prefix string, parts []string) {
	for _, part := range parts {
		if path := filepath.Join(prefix, part); !t.View.Shows(path) {
			t.showIfSafe(path)
		}
	}
}
