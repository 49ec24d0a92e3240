package home

import (
	"bytes"
	"cmp"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/secret"
)

// settingsFile is one file of a package manager's settings.
type settingsFile struct {
	// name is its path within the sandbox's home.
	name   string
	format formatName
	// sources are the user's files. A later one overrides an earlier one.
	sources []string
	// own are the settings that the sandbox needs.
	own []setting
}

func (im *importer) settingsFiles() []settingsFile {
	system := func(names ...string) (files []string) {
		for _, name := range names {
			files = append(files, filepath.Join(im.Etc, name))
		}
		return slices.DeleteFunc(files, func(path string) bool { return !HasCredentials(path) })
	}
	chosen := func(variable, otherwise string) string {
		if path := im.user[variable]; path != "" {
			return path
		}
		return otherwise
	}
	home := func(name string) string { return im.userPath("", name) }
	cargo, mise := im.userPath("CARGO_HOME", ".cargo"), chosen("MISE_CONFIG_DIR", im.userConfig("mise"))
	miseFiles, _ := filepath.Glob(globEscape(mise) + "/conf.d/*.toml")
	// pnpm would put its store in the workspace, since that is another mount than the home.
	store := filepath.Join(im.Dir, pnpmHome, "store")
	return []settingsFile{
		{".npmrc", npmFormat, []string{
			// npm finds its global settings from its prefix, which we change.
			chosen("NPM_CONFIG_GLOBALCONFIG", im.nodePrefix()+"/etc/npmrc"), im.Etc + "/npmrc",
			chosen("npm_config_userconfig", chosen("NPM_CONFIG_USERCONFIG", home(".npmrc"))),
		}, []setting{{[]string{"", "prefix"}, im.Dir + "/.local"}}},
		{".config/pnpm/rc", npmFormat, []string{im.userConfig("pnpm/rc")}, []setting{{[]string{"", "store-dir"}, store}}},
		{".config/pnpm/config.yaml", yamlFormat, []string{im.userConfig("pnpm/config.yaml")}, []setting{{[]string{"storeDir"}, store}}},
		{".yarnrc", yarnFormat, []string{home(".yarnrc")}, im.yarnFolders()},
		{".yarnrc.yml", yamlFormat, []string{home(".yarnrc.yml")}, nil},
		{".config/pip/pip.conf", pipFormat, append(system("xdg/pip/pip.conf", "pip.conf"), home(".pip/pip.conf"), im.userConfig("pip/pip.conf"), im.user["PIP_CONFIG_FILE"]), nil},
		{".config/uv/uv.toml", tomlFormat, append(system("uv/uv.toml"), chosen("UV_CONFIG_FILE", im.userConfig("uv/uv.toml"))), nil},
		{".config/go/env", goFormat, []string{chosen("GOENV", im.userConfig("go/env"))}, nil},
		{".cargo/config.toml", tomlFormat, []string{cargo + "/config.toml", cargo + "/config"}, nil},
		{".config/mise/config.toml", tomlFormat, append(miseFiles, chosen("MISE_GLOBAL_CONFIG_FILE", mise+"/config.toml")), nil},
	}
}

// yarnFolders keep Yarn 1 in the home. As root it would write below /usr/local.
func (im *importer) yarnFolders() []setting {
	if im.findProgram("yarn") == "" {
		return nil
	}
	folder := func(name, path string) setting {
		return setting{[]string{"", name}, strconv.Quote(filepath.Join(im.Dir, path))}
	}
	return []setting{
		folder("cache-folder", ".cache/yarn"), folder("global-folder", ".config/yarn/global"), folder("--link-folder", ".config/yarn/link"),
	}
}

// nodePrefix returns the directory in which the user's Node.js is installed.
func (im *importer) nodePrefix() string {
	node := cmp.Or(im.findProgram("node"), "/usr/local/bin/node")
	if im.Spec.Controls(paths.Resolve(node)) {
		return ""
	}
	return filepath.Dir(filepath.Dir(paths.Real(node)))
}

func (im *importer) addTools() {
	for _, f := range im.settingsFiles() {
		var settings []setting
		for _, source := range f.sources {
			settings = overridden(settings, im.readSettings(f, source))
		}
		// A setting that the user has kept, such as a store in a mount, wins over ours.
		if settings = overridden(f.own, settings); len(settings) == 0 {
			continue
		}
		text, err := f.format.syntax().render(settings)
		if err != nil {
			im.omit(f.name, "it cannot be written: "+err.Error(), "")
			continue
		}
		im.files[f.name] = file{Text: text, Format: f.format}
	}
}

func (im *importer) readSettings(f settingsFile, source string) (kept []setting) {
	text, err := im.read(source)
	var settings []setting
	if err == nil {
		settings, err = f.format.syntax().parse(text)
	}
	switch {
	case errors.Is(err, errControlled):
		im.linkToVisible(f.name, source)
	case err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, paths.ErrNotRegular):
		// Not the parser's message, which may quote a secret.
		im.omit(source, "it cannot be read as "+string(f.format)+" settings", "correct it")
	}
	from := origin{source, "write it into the sandbox's own ~/" + f.name + ", or " + mountFix(source), needsDirectTLS(settings)}
	if f.format == npmFormat && !from.needsDirectTLS {
		settings = im.tokens.withNpmStandIns(settings, from)
	}
	for _, s := range settings {
		// Cargo's and mise's [env] has variables with any names, which enter only if TMUX_MCP_PASS_ENV lists them.
		if f.format == tomlFormat && s.path[0] == "env" {
			im.omit(s.path[min(1, len(s.path)-1)]+" in "+source, "variables stay outside", "export it, and add it to TMUX_MCP_PASS_ENV")
			continue
		}
		if value, ok := im.clean(s.path, s.value, from); ok {
			kept = append(kept, setting{s.path, value})
		}
	}
	return kept
}

// origin is where a setting comes from, and how to get one of its credentials inside.
type origin struct {
	name, credentialFix string
	needsDirectTLS      bool
}

// clean returns a setting's value as the sandbox may have it.
func (im *importer) clean(path []string, value any, from origin) (_ any, ok bool) {
	switch value := value.(type) {
	case map[string]any:
		kept := map[string]any{}
		for name, item := range value {
			if item, ok := im.clean(append(slices.Clip(path), name), item, from); ok {
				kept[name] = item
			}
		}
		return kept, true
	case []any:
		kept := []any{}
		for _, item := range value {
			if item, ok := im.clean(path, item, from); ok {
				kept = append(kept, item)
			}
		}
		return kept, len(kept) > 0 || len(value) == 0
	case string:
		return im.cleanText(path, value, from)
	case withStandIns:
		return string(value), true
	case bool:
		return value, true
	}
	return value, !secret.Name(path[len(path)-1])
}

func (im *importer) cleanText(path []string, value string, from origin) (_ string, ok bool) {
	im.addRegistries(value)
	key := path[len(path)-1]
	name := key[strings.LastIndexByte(key, ':')+1:] // npm puts a registry or a scope first
	bare := strings.Trim(value, `"'`)
	what := name + " in " + from.name
	freeNames := len(path) > 1 && slices.Contains([]string{"tools", "alias", "plugins"}, path[0])
	isCredential := !freeNames && secret.Setting(name, bare) && !im.isPassedVariable(bare)
	stripped, clean := secret.Strip(value)
	cleanKey, _ := secret.Strip(strings.Join(path, " "))
	if isCredential || !clean || cleanKey != strings.Join(path, " ") {
		im.omit(what, WhyCredential, from.credentialFix)
		return "", false
	}
	if namesRegistry(path) && !from.needsDirectTLS && strings.Contains(value, "://") {
		if replaced := im.tokens.withLoginStandIns(value, stripped, from); replaced != stripped {
			return replaced, true
		}
	}
	if stripped != value {
		im.omit("the login of "+what, WhyCredential, from.credentialFix)
		return stripped, true
	}
	return im.withPathInside(name, value, what)
}

// isPassedVariable recognises the likes of ${NPM_TOKEN}, where the sandbox has that variable or its stand-in.
func (d *draft) isPassedVariable(value string) bool {
	return strings.HasPrefix(value, "${") && slices.Contains(d.Spec.NamedVariables(), strings.Trim(value, "${?}"))
}

// withPathInside rewrites a setting's path for use in the sandbox. ok is false if the setting
// must be dropped, because it names a place to write that the sandbox cannot.
func (im *importer) withPathInside(name, value, what string) (_ string, ok bool) {
	bare := strings.Trim(value, `"'`)
	path := bare
	for _, prefix := range []string{"~/", "${HOME}/", "$HOME/"} {
		if rest, ok := strings.CutPrefix(bare, prefix); ok {
			path = filepath.Join(im.userHome, rest)
		}
	}
	if !filepath.IsAbs(path) {
		return value, true
	}
	resolved := paths.Resolve(path)
	name = secret.NormalizeName(name)
	hasEnding := func(endings []string) bool {
		return slices.ContainsFunc(endings, func(ending string) bool { return strings.HasSuffix(name, ending) })
	}
	switch {
	case hasEnding(writtenLocations) && !im.View.Writes(resolved.Real):
		im.omit(what, whyLocation, "")
		return "", false
	case hasEnding(readFiles):
		im.trust.noteFile(name, path)
		path = im.makeReadable(path)
	case !im.View.Reaches(resolved) && paths.Exists(path) && im.Spec.Image.Root == "":
		im.omit(path+", which "+what+" names", "it is outside the sandbox", mountFix(path))
	}
	return strings.Replace(value, bare, path, 1), true
}

// The endings of the names of settings that are paths, in lower case and without separators.
var (
	writtenLocations = []string{
		"prefix", "cache", "cachedir", "cachefolder", "storedir", "statedir", "logsdir", "tmp", "tmpdir", "targetdir", "builddir",
		"globaldir", "globalfolder", "bindir", "tooldir", "installdir", "mandir", "datadir", "home", "root", "gopath", "gobin", "userbase", "log",
	}
	readFiles = []string{"cafile", "cafilepath", "cainfo", "cert", "constraint", "override"}
)

// SetsVariables reports whether a file of settings has TOML's table env, however that is spelled.
func SetsVariables(text []byte) bool {
	if !bytes.Contains(text, []byte("env")) {
		return false
	}
	// The text is searched too, for a file that we cannot parse and its tool can.
	settings, _ := tomlFormat.syntax().parse(text)
	return bytes.Contains(text, []byte("[env]")) || slices.ContainsFunc(settings, func(s setting) bool { return s.path[0] == "env" })
}
