package home

import (
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
)

// link is a symbolic link in the sandbox's home.
type link struct {
	Target string   `json:"target"`
	Kind   linkKind `json:"kind,omitempty"`
}

// linkKind says what to do if the agent has created a file where a link belongs. By default
// the file stays, and no link is made.
type linkKind string

const (
	// mountLink renames the agent's file until the mount is gone.
	mountLink linkKind = "mount"
	// cacheLink makes the agent's directory the shared cache, if there is none yet.
	cacheLink linkKind = "cache"
)

// Caches are the directories of the home that the worktrees of a repository share.
var Caches = []string{
	".cache/go-build", "go/pkg", ".npm", ".cache/pnpm", pnpmHome + "/store", ".cache/yarn", ".yarn/berry", ".cache/node",
	".cache/pip", ".cache/uv", ".cargo/registry", ".cargo/git",
}

// ownPlaces are where tools install into the home, so only a mount may take their place.
var ownPlaces = []string{
	".local/bin", ".local/lib", pnpmHome, ".local/share/uv/tools", ".local/share/pipx", ".local/pipx", ".config/yarn", ".yarn",
	".cargo", ".bun", "go", ".cache", ".npm", ".local/state",
}

func (im *importer) addLinks() {
	given := slices.Clone(im.Spec.Aliases)
	for _, root := range im.Spec.Roots() {
		given = append(given, root.Path)
	}
	for _, path := range given {
		name, ok := im.inHome(path)
		switch target := paths.Real(path); {
		case !ok || !im.View.Shows(target):
		case target == im.Spec.Workspace:
			im.links[name] = link{Target: target}
		default:
			im.links[name] = link{target, mountLink}
		}
	}
	for _, name := range Caches {
		if im.Cache != "" && !im.overlapsLink(name) {
			im.links[name] = link{filepath.Join(im.Cache, name), cacheLink}
		}
	}
	taken := slices.AppendSeq(slices.Clone(ownPlaces), maps.Keys(im.files))
	for _, path := range im.View.Shown() {
		name, ok := im.inHome(path)
		isFree := !slices.ContainsFunc(taken, func(own string) bool { return overlap(name, own) })
		if ok && isFree && !paths.Within(path, im.Spec.StateDir) && im.View.Reaches(paths.Resolve(path)) && !im.overlapsLink(name) {
			im.links[name] = link{Target: path}
		}
	}
	im.addGoPrograms()
	// What is mounted needs no copy, and what lies below a link needs no link.
	for name := range im.links {
		maps.DeleteFunc(im.files, func(other string, _ file) bool { return paths.Within(other, name) })
		maps.DeleteFunc(im.links, func(other string, _ link) bool { return other != name && paths.Within(other, name) })
	}
}

func overlap(a, b string) bool { return paths.Within(a, b) || paths.Within(b, a) }

func (im *importer) overlapsLink(name string) bool {
	for other := range im.links {
		if overlap(name, other) {
			return true
		}
	}
	return false
}

// addGoPrograms links the user's Go programs, which makefiles run as $(go env GOPATH)/bin/NAME.
// The home's directory comes early on PATH, so it gets only those that PATH finds first anyway.
func (im *importer) addGoPrograms() {
	dir := filepath.Join(im.userPath("GOPATH", "go"), "bin")
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		name, path := "go/bin/"+entry.Name(), filepath.Join(dir, entry.Name())
		if im.findProgram(entry.Name()) == path && im.View.Reaches(paths.Resolve(path)) && !im.overlapsLink(name) {
			im.links[name] = link{Target: path}
		}
	}
}

// findProgram returns the path of a program on the user's PATH, or "".
func (im *importer) findProgram(name string) string {
	return paths.FindProgram(name, filepath.SplitList(im.user["PATH"])...)
}
