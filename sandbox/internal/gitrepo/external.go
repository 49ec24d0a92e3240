package gitrepo

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/secret"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
)

// ExternalPath is a path outside the workspace that a repository's own files name.
type ExternalPath struct {
	Path string       `json:"path"`
	Kind ExternalKind `json:"kind"`
}

// ExternalKind is what git uses an [ExternalPath] for.
type ExternalKind string

// The kinds of external path.
const (
	Objects   ExternalKind = "objects"
	Hooks     ExternalKind = "hooks"
	Included  ExternalKind = "included"
	OtherFile ExternalKind = "other"
)

// maxNesting bounds alternates of alternates, and includes of includes.
const maxNesting = 6

// addExternal adds the paths that a repository named when it was first seen. Those
// that it has named since may be a sandbox's choice.
func (f Finder) addExternal(l *Layout, r Repo) error {
	var now, untouched []ExternalPath
	found := func(n ExternalPath, from string) {
		now = append(now, n)
		if f.History.untouched(from) {
			untouched = append(untouched, n)
		}
	}
	for _, dir := range r.CommonDirs() {
		f.findAlternates(dir+"/objects", found, 0)
		target, err := os.Readlink(dir + "/hooks")
		if hooks := paths.From(dir, target); err == nil && f.isOutside(hooks) {
			found(ExternalPath{hooks, Hooks}, dir+"/hooks")
		}
	}
	f.findConfigured(r.CommonDir+"/config", found, 0)
	f.findConfigured(r.GitDir+"/config.worktree", found, 0)

	// Key these by the objects directory: the common directory may be the workspace, which has its own initial state.
	known, err := f.History.remember(r.CommonDir+"/objects", initialState{External: untouched})
	if err == nil {
		_, err = f.History.remember(r.CommonDir, initialState{})
	}
	for _, n := range now {
		why := f.whyNotShown(n)
		if !slices.Contains(known.External, n) {
			why = "it was named after a sandbox could write the repository"
		}
		if why == "" {
			l.External = append(l.External, n)
			continue
		}
		l.Refused = append(l.Refused, spec.Omission{
			What: n.Path + ", which " + r.CommonDir + " names", Why: why, Fix: "add " + n.Path + ":ro to TMUX_MCP_MOUNTS",
		})
	}
	return err
}

func (f Finder) findAlternates(objects string, found func(n ExternalPath, from string), depth int) {
	file := objects + "/info/alternates"
	text, _ := paths.ReadRegular(os.OpenFile, file, 64<<10)
	for line := range strings.Lines(string(text)) {
		line = strings.TrimSuffix(line, "\n")
		if unquoted, err := strconv.Unquote(line); err == nil {
			line = unquoted
		}
		path := paths.From(objects, line)
		if line == "" || line[0] == '#' || depth == maxNesting || !f.isOutside(path) {
			continue
		}
		found(ExternalPath{path, Objects}, file)
		f.findAlternates(path, found, depth+1)
	}
}

func (f Finder) findConfigured(file string, found func(n ExternalPath, from string), depth int) {
	if depth == maxNesting {
		return
	}
	for _, s := range ReadConfig(file) {
		path := ExpandHome(s.Value, f.Env["HOME"])
		if s.Includes() {
			path = paths.From(filepath.Dir(file), path)
		}
		switch {
		case !filepath.IsAbs(path) || !f.isOutside(path):
		case s.Includes():
			found(ExternalPath{path, Included}, file)
			f.findConfigured(path, found, depth+1)
		case s.Key == "core.hookspath":
			found(ExternalPath{path, Hooks}, file)
		case s.NamesFile():
			found(ExternalPath{path, OtherFile}, file)
		}
	}
}

// ExpandHome expands a leading ~/ as git does.
func ExpandHome(path, home string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok && home != "" {
		return filepath.Join(home, rest)
	}
	return path
}

func (f Finder) isOutside(path string) bool {
	return paths.Exists(path) && !f.isMounted(paths.Real(path))
}

// whyNotShown says why a path that a repository refers to must not be exposed, or returns "". A
// repository from an archive can refer to anything, even before a sandbox has run.
func (f Finder) whyNotShown(n ExternalPath) string {
	const notWhatItSeems, hasCredentials = "it does not look like one of git's files", "it holds credentials"
	target := paths.Real(n.Path)
	switch n.Kind {
	case Hooks:
		return "" // only the programs in it are shown
	case Objects:
		if filepath.Base(target) != "objects" || !paths.IsDir(target+"/info") {
			return notWhatItSeems
		}
		return ""
	}
	text, err := paths.ReadRegular(os.OpenFile, target, MaxConfig)
	hints := []string{"git", "ignore", "exclude", "attributes", "message", "template", "mailmap", "signers", "revs", ".inc"}
	if err != nil || !slices.ContainsFunc(hints, func(hint string) bool { return strings.Contains(strings.ToLower(filepath.Base(target)), hint) }) {
		return notWhatItSeems
	}
	changes := func(s Setting) bool {
		clean, ok := s.WithoutCredentials()
		return !ok || clean != s
	}
	if secret.In(text) || secret.FileName(target) || strings.Contains(target, "credentials") {
		return hasCredentials
	}
	if n.Kind == Included && slices.ContainsFunc(ReadConfig(target), changes) {
		return hasCredentials
	}
	return ""
}
