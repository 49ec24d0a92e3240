// Package home keeps a sandbox's home in step with the user's own.
//
// [Sync] copies in the settings of git and of the package managers, with stand-ins for their
// credentials, and links what is visible of the real home at the same places. It
// merges each file three ways, so that the agent's own changes last.
//
// The sandbox can write its home, so every access goes through [os.Root].
package home

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
)

// View is what the sandbox sees of this machine.
type View interface {
	Shows(realPath string) bool
	Writes(realPath string) bool
	Reaches(paths.Resolved) bool
	// Shown lists the top of each thing that is visible.
	Shown() []string
}

// Input describes one sandbox's home.
type Input struct {
	Spec spec.Spec
	View View
	// Dir is the home. Manifest is a file outside it, which says what the last sync put there.
	Dir, Manifest string
	// Cache is the directory that is shared with the repository's other worktrees, or "".
	Cache string
	// Etc is the directory of the machine's settings.
	Etc string
	// HandOver gives the keeper credentials. It is nil if the keeper cannot put them into requests.
	HandOver func(Handover) (Receipt, error)
	// Last is the result of the last sync of this running sandbox.
	Last Result
}

// Result is what a sync gives beside the files.
type Result struct {
	// Variables are for every process in the sandbox.
	Variables spec.Env `json:"variables"`
	// Omissions are the settings that were left out.
	Omissions []spec.Omission `json:"omissions,omitempty"`
	// Registries are the servers that the package managers' settings name, as HOST:PORT.
	Registries []string `json:"registries,omitempty"`
	// HadCredentials says that the keeper has been given some since the sandbox started.
	HadCredentials bool `json:"had_credentials,omitempty"`
	// CertificateFiles are those that the user's variables have named meanwhile.
	CertificateFiles []string `json:"certificate_files,omitempty"`
}

// ReadResult returns a stored result. A sandbox of the first release has none.
func ReadResult(path string) (result Result) {
	data, _ := os.ReadFile(path)
	_ = json.Unmarshal(data, &result)
	return result
}

// BinDirs returns the directories of a home into which the package managers install programs.
func BinDirs(home string) []string {
	return []string{home + "/.local/bin", home + "/go/bin", home + "/.cargo/bin", home + "/" + pnpmHome, home + "/" + pnpmHome + "/bin"}
}

const pnpmHome = ".local/share/pnpm"

// draft is what the home should hold, so far, and the user's environment that it is made from.
type draft struct {
	Input
	Result
	user spec.Env
	// userHome is the real home as the user names it. It may be empty.
	userHome string
	// files and links are keyed by their paths within the home.
	files map[string]file
	links map[string]link
}

// importer adds the user's settings to a draft.
type importer struct {
	*draft
	// copied counts the bytes of the files that settings name.
	copied int
	tokens *tokenFinder
	trust  *trustStore
}

func newImporter(in Input) *importer {
	d := &draft{
		Input: in, Result: Result{Variables: spec.Env{}}, user: in.Spec.UserEnv(),
		files: map[string]file{}, links: map[string]link{},
	}
	if filepath.IsAbs(d.user["HOME"]) {
		d.userHome = filepath.Clean(d.user["HOME"])
	}
	return &importer{draft: d, tokens: &tokenFinder{draft: d}, trust: &trustStore{draft: d}}
}

// Sync brings the home up to date.
func Sync(in Input) (Result, error) {
	im := newImporter(in)
	im.addShellFiles()
	im.addGit()
	im.addTools()
	im.addVariables()
	im.addOtherRegistries()
	im.tokens.addCargoTokens()
	im.tokens.addNetrc()
	if err := im.addSecrets(); err != nil {
		return Result{}, err
	}
	im.addLinks()
	im.addPythonUserSite()
	return im.Result, writer{im.draft}.write()
}

func (im *importer) addShellFiles() {
	const restorePath = "PATH=${SANDBOX_PATH:-$PATH}\n"
	for name, text := range map[string]string{
		".profile":  restorePath + "if [ -n \"$BASH_VERSION\" ] && [ -f ~/.bashrc ]; then . ~/.bashrc; fi\n",
		".bashrc":   "PS1='\\W \\$ '\n",
		".zprofile": restorePath,
		// Without one, zsh opens with a questionnaire.
		".zshrc": "PS1='%1~ %# '\n",
		// Without these directories, fish spends a minute of CPU on reading every manual page.
		".local/share/fish/generated_completions/none": "",
		".cache/fish/generated_completions/none":       "",
	} {
		im.files[name] = file{Text: []byte(text)}
	}
}

// addPythonUserSite lets Python find what the user installed with `pip install --user`.
func (im *importer) addPythonUserSite() {
	if im.userHome == "" {
		return
	}
	versions, _ := filepath.Glob(globEscape(im.userHome) + "/.local/lib/python*/site-packages")
	for _, dir := range versions {
		name, _ := paths.Below(dir, im.userHome)
		if source := paths.Real(dir); im.View.Shows(source) {
			im.files[name+"/user-outside.pth"] = file{Text: []byte("import site; site.addsitedir(" + pythonString(source) + ")\n")}
		}
	}
}

func globEscape(path string) string {
	return strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`).Replace(path)
}

func pythonString(text string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`).Replace(text) + `"`
}

// inHome returns a path of this machine relative to the real home, however that is spelt.
func (d *draft) inHome(path string) (name string, ok bool) {
	if d.userHome == "" {
		return "", false
	}
	if name, ok = paths.Below(path, d.userHome); ok {
		return name, true
	}
	return paths.Below(path, paths.Real(d.userHome))
}

// userPath returns the path that a variable gives, or else one in the real home.
func (d *draft) userPath(variable, inHome string) string {
	if path := d.user[variable]; filepath.IsAbs(path) {
		return path
	}
	if d.userHome == "" {
		return ""
	}
	return filepath.Join(d.userHome, inHome)
}

// userConfig returns a path below the user's XDG_CONFIG_HOME.
func (d *draft) userConfig(name string) string {
	return filepath.Join(d.userPath("XDG_CONFIG_HOME", ".config"), name)
}

// The reasons for which a setting is left out.
const (
	// WhyCredential is the [spec.Omission.Why] of a credential.
	WhyCredential = "credentials stay outside"
	whyLocation   = "the sandbox has a place of its own for that"
)

func (d *draft) omit(what, why, fix string) {
	d.Omissions = append(d.Omissions, spec.Omission{What: what, Why: why, Fix: fix})
}

func mountFix(path string) string { return "add " + path + ":ro to TMUX_MCP_MOUNTS" }
