package gitrepo

import (
	"os"
	"path"
	"slices"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
)

// Ignores says which directories of a work tree git ignores, by its .gitignore files and
// .git/info/exclude. See gitignore(5). It is not safe for concurrent use.
type Ignores struct {
	trees []string
	// rules has those of each directory that has been read.
	rules map[string][]ignoreRule
}

type ignoreRule struct {
	// parts are the pattern's components. One that may match at any depth starts with "**".
	parts   []string
	negated bool
}

// NewIgnores reads each file from the first of some directories that has it.
func NewIgnores(trees ...string) *Ignores { return &Ignores{trees, map[string][]ignoreRule{}} }

// Directory reports whether a directory, relative to the work tree, is ignored by its own name or path.
func (ig *Ignores) Directory(dir string) bool {
	parts := strings.Split(dir, "/")
	for depth := range slices.Backward(parts) {
		for _, rule := range slices.Backward(ig.rulesIn(path.Join(parts[:depth]...))) {
			if matchParts(rule.parts, parts[depth:]) {
				return !rule.negated
			}
		}
	}
	return false
}

func (ig *Ignores) rulesIn(dir string) []ignoreRule {
	rules, known := ig.rules[dir]
	if !known {
		if dir == "" {
			rules = parseIgnores(ig.read(".git/info/exclude"))
		}
		rules = append(rules, parseIgnores(ig.read(path.Join(dir, ".gitignore")))...)
		ig.rules[dir] = rules
	}
	return rules
}

func (ig *Ignores) read(name string) string {
	const limit = 256 << 10
	for _, tree := range ig.trees {
		if _, err := os.Lstat(tree + "/" + name); err != nil {
			continue
		}
		root, err := os.OpenRoot(tree)
		if err != nil {
			return ""
		}
		text, _ := paths.ReadRegular(root.OpenFile, name, limit)
		_ = root.Close()
		return string(text)
	}
	return ""
}

func parseIgnores(text string) (rules []ignoreRule) {
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		line = strings.TrimRight(line, "\r\n ")
		if strings.HasSuffix(line, `\`) {
			line += " "
		}
		if line == "" || line[0] == '#' {
			continue
		}
		pattern, negated := strings.CutPrefix(line, "!")
		pattern = strings.ReplaceAll(strings.TrimSuffix(pattern, "/"), "[!", "[^")
		if !strings.Contains(pattern, "/") {
			pattern = "**/" + pattern
		}
		parts := strings.Split(strings.TrimPrefix(pattern, "/"), "/")
		if parts[len(parts)-1] == "**" { // all that is in a directory, and not that itself
			parts = append(parts, "*")
		}
		rules = append(rules, ignoreRule{parts, negated})
	}
	return rules
}

// matchParts goes back only to the latest "**", so no pattern can make it slow.
func matchParts(pattern, names []string) bool {
	p, n, retryPattern, retryName := 0, 0, -1, 0
	for n < len(names) {
		switch {
		case p < len(pattern) && pattern[p] == "**":
			p, retryPattern, retryName = p+1, p+1, n
		case p < len(pattern) && matchName(pattern[p], names[n]):
			p, n = p+1, n+1
		case retryPattern < 0:
			return false
		default:
			retryName++
			p, n = retryPattern, retryName
		}
	}
	return p == len(pattern)
}

func matchName(pattern, name string) bool {
	matches, _ := path.Match(pattern, name) // a bad pattern matches nothing
	return matches
}
