package home

import (
	"cmp"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/gitrepo"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/secret"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
)

const gitConfig = ".gitconfig"

// signingKeys would make every commit fail unless the keeper signs, since the keys stay outside.
var signingKeys = []string{"commit.gpgsign", "tag.gpgsign", "tag.forcesignannotated"}

// GitConfigs returns the files of the user's global git configuration, which need not exist.
func GitConfigs(user spec.Env) []string {
	files := []string{cmp.Or(user["XDG_CONFIG_HOME"], user["HOME"]+"/.config") + "/git/config", user["HOME"] + "/" + gitConfig}
	if chosen, ok := user["GIT_CONFIG_GLOBAL"]; ok {
		files = []string{chosen}
	}
	return slices.DeleteFunc(files, func(path string) bool { return !filepath.IsAbs(path) })
}

// addGit copies git's configuration file by file, and keeps its conditional
// includes, so that git inside resolves it for whichever repository it is in.
func (im *importer) addGit() {
	sources := GitConfigs(im.user)
	system := im.Etc + "/gitconfig"
	systemText, _ := im.read(system)
	if chosen := im.user["GIT_CONFIG_SYSTEM"]; chosen != "" || HasCredentials(system) {
		sources, systemText = append([]string{cmp.Or(chosen, system)}, sources...), nil
		im.Variables["GIT_CONFIG_NOSYSTEM"] = "1"
	}
	var settings []gitrepo.Setting
	for _, source := range sources {
		settings = append(settings, im.readGitConfig(source, gitConfig, 0)...)
	}
	if !strings.Contains(strings.ToLower(string(systemText)), "[user]") {
		settings = im.withIdentity(settings)
	}
	// In a user namespace, everybody else's files seem to be nobody's.
	settings = append(settings, gitrepo.Setting{Key: "safe.directory", Value: "*"})
	im.files[gitConfig] = file{Text: gitrepo.FormatConfig(settings), Format: gitFormat}
	for _, name := range []string{"git/ignore", "git/attributes"} {
		im.copy(im.userConfig(name), ".config/"+name, 0)
	}
	im.addGitVariables()
}

// withIdentity lets commits work for a user who has given git no name. It comes first, so that an include overrides it.
func (im *importer) withIdentity(settings []gitrepo.Setting) []gitrepo.Setting {
	fallback := []gitrepo.Setting{
		{Key: "user.name", Value: "tmux-mcp agent"}, {Key: "user.email", Value: cmp.Or(im.user["EMAIL"], "agent@sandbox.invalid")},
	}
	fallback = slices.DeleteFunc(fallback, func(f gitrepo.Setting) bool {
		return slices.ContainsFunc(settings, func(s gitrepo.Setting) bool { return s.Key == f.Key })
	})
	return append(fallback, settings...)
}

// readGitConfig returns the settings of the file at path, for its copy at name in the home.
func (im *importer) readGitConfig(path, name string, depth int) (kept []gitrepo.Setting) {
	text, err := im.read(path)
	if errors.Is(err, errControlled) {
		return []gitrepo.Setting{{Key: "include.path", Value: paths.Real(path)}}
	}
	var settings []gitrepo.Setting
	if err == nil && len(text) > 0 {
		settings, err = gitrepo.ParseConfig(text)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, paths.ErrNotRegular) {
		im.omit(path, "it cannot be read: "+err.Error(), "correct it")
	}
	for _, s := range settings {
		if s, ok := im.cleanGitSetting(s, path); ok {
			kept = append(kept, im.withFilesInside(s, path, name, depth))
		}
	}
	return kept
}

func (im *importer) cleanGitSetting(s gitrepo.Setting, origin string) (_ gitrepo.Setting, ok bool) {
	clean, ok := s.WithoutCredentials()
	section, _, name := s.Split()
	what := section + "." + name + " in " + origin
	hasStubs := im.Spec.Git.IsOn()
	switch signs := gitrepo.IsTrue(s.Value); {
	case s.Key == "push.gpgsign" && signs:
		im.omit(what, "only commits and tags are signed for the sandbox", "push outside where the server needs a signed push")
		return clean, false
	case slices.Contains(signingKeys, s.Key) && signs && !hasStubs:
		im.omit(what, "TMUX_MCP_GIT is off, and signing keys stay outside", "sign afterwards, with `git rebase --gpg-sign`")
		return clean, false
	case hasStubs && s.Key == "user.signingkey" && !secret.In([]byte(s.Value)): // it only names the key
		return s, true
	case hasStubs && WithGitStubs(s) != s:
		return WithGitStubs(s), true
	}
	if !ok || clean != s {
		im.omit(what, WhyCredential, "run what needs it outside the sandbox")
	}
	return clean, ok
}

// withFilesInside makes the file that a setting names readable in the sandbox, and points the
// setting at it.
func (im *importer) withFilesInside(s gitrepo.Setting, origin, name string, depth int) gitrepo.Setting {
	path := gitrepo.ExpandHome(s.Value, im.userHome)
	meaningInside := gitrepo.ExpandHome(s.Value, im.Dir)
	var inside string
	switch {
	case s.Includes():
		s.Key = im.conditionOutside(s.Key, origin)
		inside = im.includeGitConfig(paths.From(filepath.Dir(origin), path), depth+1)
		meaningInside = paths.From(filepath.Dir(filepath.Join(im.Dir, name)), meaningInside)
	case s.NamesFile() && filepath.IsAbs(path):
		im.trust.noteFile(s.Key, path)
		inside = im.makeReadable(path)
	default:
		return s
	}
	if filepath.Clean(meaningInside) != inside {
		s.Value = inside
	}
	return s
}

func (im *importer) includeGitConfig(path string, depth int) (inside string) {
	name := im.placeFor(path)
	if _, done := im.files[name]; !done && depth <= maxDepth && name != gitConfig && paths.Exists(path) {
		im.files[name] = file{} // in case it includes itself
		im.files[name] = file{Text: gitrepo.FormatConfig(im.readGitConfig(path, name, depth)), Format: gitFormat}
	}
	return filepath.Join(im.Dir, name)
}

// conditionOutside spells out a condition's "~/" and "./", which mean other directories inside.
func (im *importer) conditionOutside(key, origin string) string {
	for _, condition := range []string{"includeif.gitdir:", "includeif.gitdir/i:"} {
		if rest, ok := strings.CutPrefix(key, condition+"~/"); ok {
			return condition + globEscape(paths.Real(im.userHome)) + "/" + rest
		}
		if rest, ok := strings.CutPrefix(key, condition+"./"); ok {
			return condition + globEscape(filepath.Dir(paths.Real(origin))) + "/" + rest
		}
	}
	return key
}

// addGitVariables imports the settings that are given as GIT_CONFIG_KEY_n and GIT_CONFIG_VALUE_n.
func (im *importer) addGitVariables() {
	count, _ := strconv.Atoi(im.user["GIT_CONFIG_COUNT"])
	kept := 0
	for i := range min(count, len(im.user)) {
		key := im.user["GIT_CONFIG_KEY_"+strconv.Itoa(i)]
		first, last := strings.IndexByte(key, '.'), strings.LastIndexByte(key, '.')
		if first < 0 {
			continue
		}
		key = strings.ToLower(key[:first]) + key[first:last] + strings.ToLower(key[last:])
		s, ok := im.cleanGitSetting(gitrepo.Setting{Key: key, Value: im.user["GIT_CONFIG_VALUE_"+strconv.Itoa(i)]}, "the environment")
		if !ok {
			continue
		}
		s, n := im.withFilesInside(s, "/", gitConfig, 0), strconv.Itoa(kept)
		kept++
		im.Variables.Set("GIT_CONFIG_KEY_"+n+"="+s.Key, "GIT_CONFIG_VALUE_"+n+"="+s.Value, "GIT_CONFIG_COUNT="+strconv.Itoa(kept))
	}
}
