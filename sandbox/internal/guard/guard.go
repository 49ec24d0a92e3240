// Package guard knows the files that the user's machine runs or obeys without being
// asked to, and which changes to them are harmless. It enforces nothing: the broker,
// mounts and an overlay's apply do.
//
// Git's own files are recognised by their names and neighbours, at any depth. The
// others are looked up: [Table], and whatever links and git's configuration lead to.
// Paths are real ones, and are compared without case, as some file systems do.
package guard

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/gitrepo"
)

// Config says where to guard.
type Config struct {
	// Roots are the directories of this machine that the sandbox can write.
	Roots []string `json:"roots,omitempty"`
	// Repos are the repositories that were found at the start, and Main the workspace's.
	Repos []gitrepo.Repo `json:"repos,omitempty"`
	Main  gitrepo.Repo   `json:"main,omitzero"`
	// Own are tmux-mcp's own files.
	Own []string `json:"own,omitempty"`
	// Home is the user's home directory.
	Home string `json:"home,omitempty"`
	// GitConfigs are the files of the user's global configuration, and HooksPaths their core.hooksPath.
	GitConfigs []string `json:"git_configs,omitempty"`
	HooksPaths []string `json:"hooks_paths,omitempty"`
	// Targets are the paths that the sandbox has made git's files point to. No link may be put on the way to one.
	Targets []string `json:"targets,omitempty"`
}

// Kind is why a path is guarded.
type Kind int

// The kinds of guarded path.
const (
	None Kind = iota
	// Settings are an MCP client's or an editor's.
	Settings
	Hook
	GitConfig
	// GitFile is a .git, which as a file says where the repository is.
	GitFile
	// CommonDir is a worktree's file that says whose configuration and hooks apply.
	CommonDir
	// Link is a symbolic link on the way to a guarded path.
	Link
	// Fixed may not change at all: it is one of tmux-mcp's own files, or its directory cannot be inspected.
	Fixed
)

// Rule is what guards a path.
type Rule struct {
	Kind Kind
	// Name is the same for the versions of a file, wherever it is checked out.
	Name string
	// Tree says that the rule is for a directory and all that is in it.
	Tree bool
}

// Guard is not safe for concurrent use.
type Guard struct {
	Config
	// Exists reports whether there is an entry at a path. It does not follow a last link.
	Exists func(path string) bool

	// rules only grows: a path stays guarded while the link or setting that led to it
	// is removed, since that may be put back.
	rules map[folded]Rule
	// spelling has the path of each rule, and leadsTo the directories above them.
	spelling map[folded]string
	leadsTo  map[folded]bool
	// linked holds the guarded files that have other names too.
	linked map[paths.Identity]bool
	// hooksPaths has each core.hooksPath that a file of git's configuration has had.
	hooksPaths map[string][]string

	// examined holds the directories that have been searched for a repository since refreshed.
	examined  map[string]bool
	refreshed time.Time
	resolver  paths.Resolver
}

// maxAge is how long a link or a setting that the user adds may go unnoticed.
const maxAge = 20 * time.Millisecond

// folded is a path without case.
type folded string

func fold(path string) folded {
	if strings.ContainsFunc(path, func(r rune) bool { return r > unicode.MaxASCII }) {
		path = strings.ToUpper(path) // some letters have two lower cases
	}
	return folded(strings.ToLower(path))
}

// New returns a guard for this machine's files.
func New(config Config) *Guard {
	g := &Guard{
		Config: config, Exists: func(path string) bool { _, err := os.Lstat(path); return err == nil },
		rules: map[folded]Rule{}, spelling: map[folded]string{}, leadsTo: map[folded]bool{}, linked: map[paths.Identity]bool{},
		hooksPaths: map[string][]string{},
	}
	for _, target := range config.Targets {
		g.AddTarget(target)
	}
	return g
}

// Rule returns the rule for a path.
func (g *Guard) Rule(path string) Rule {
	if !paths.WithinAny(path, g.Roots) {
		return Rule{}
	}
	key := fold(path)
	tooDeep := len(path) > maxPath && mayBeGits(key)
	if !g.examine(filepath.Dir(path)) || tooDeep {
		return Rule{Kind: Fixed}
	}
	if rule, ok := g.rules[key]; ok {
		return rule
	}
	name := filepath.Base(string(key))
	for dir := string(key); strings.Contains(dir, "/"); {
		dir = dir[:strings.LastIndexByte(dir, '/')]
		if rule := g.rules[folded(dir)]; rule.Tree {
			return Rule{rule.Kind, name, true}
		}
	}
	if strings.HasSuffix(name, WorkspaceSuffix) && slices.Contains(g.Roots, filepath.Dir(path)) {
		return Rule{Kind: Settings, Name: name}
	}
	return g.gitRule(path, name)
}

// maxPath leaves room for a neighbour's name within the kernel's limit.
const maxPath = 4000

// gitDirParts are the entries by which git recognises its directory.
var gitDirParts = []folded{"head", "objects", "refs", "worktrees"}

func mayBeGits(path folded) bool {
	name := filepath.Base(string(path))
	return slices.Contains(gitDirParts, folded(name)) || name == "config" || name == "commondir" || strings.Contains(string(path)+"/", "/hooks/")
}

// gitRule recognises the files of a git directory.
func (g *Guard) gitRule(path, name string) Rule {
	switch name {
	case ".git":
		return Rule{Kind: GitFile}
	case "commondir":
		return Rule{Kind: CommonDir}
	case "head": // with it git would follow the link: see [Guard.isNoCommonDir]
		if isLink(filepath.Dir(path) + "/commondir") {
			return Rule{Kind: Fixed}
		}
	case "config.worktree":
		return Rule{Kind: GitConfig}
	case "config":
		if g.isGitDir(filepath.Dir(path), "") {
			return Rule{Kind: GitConfig}
		}
	}
	if !strings.Contains(string(fold(path)), "/hooks") {
		return Rule{}
	}
	// A sample may be a directory. What is in it was never judged, and must not count as the user's.
	var below string
	for _, dir := range paths.Ancestors(path) {
		base := string(fold(filepath.Base(dir)))
		if base == "hooks" && !isSample(below) && g.isGitDir(filepath.Dir(dir), "") {
			return Rule{Hook, name, true}
		}
		below = base
	}
	return Rule{}
}

func isLink(path string) bool {
	_, err := os.Readlink(path)
	return err == nil
}

func isSample(name string) bool { return strings.HasSuffix(name, ".sample") }

// IsGitDir reports whether git would read dir's configuration.
func (g *Guard) IsGitDir(dir string) bool { return g.isGitDir(dir, "") }

// isGitDir reports whether git would read dir's configuration, if dir also had an
// entry named extra. Git accepts a directory of any name when it is started in it.
func (g *Guard) isGitDir(dir string, extra folded) bool {
	has := func(name string) bool { return fold(name) == extra || g.Exists(dir+"/"+name) }
	isKnown := slices.ContainsFunc(g.Repos, func(r gitrepo.Repo) bool { return strings.EqualFold(r.CommonDir, dir) })
	if isKnown || fold(filepath.Base(dir)) == ".git" {
		return true
	}
	// A worktree's HEAD serves as well as the directory's own.
	return has("objects") && has("refs") && slices.ContainsFunc([]string{"HEAD", "worktrees"}, has)
}

// IsLinked reports whether a file is a guarded one under another name.
func (g *Guard) IsLinked(file paths.Identity) bool { return g.linked[file] }

// HasLinked reports whether any guarded file has another name.
func (g *Guard) HasLinked() bool { return len(g.linked) > 0 }

// Paths returns the guarded paths that were looked up, whether or not they exist.
func (g *Guard) Paths() (found []string) {
	g.refresh()
	for _, path := range g.spelling {
		if paths.WithinAny(path, g.Roots) {
			found = append(found, path)
		}
	}
	return paths.Sorted(found)
}
