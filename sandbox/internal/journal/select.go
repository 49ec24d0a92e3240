package journal

import (
	"path/filepath"
	"slices"
	"strings"
)

// Covers reports whether a path is dir or lies below it. A git directory outside the
// workspace is shown as .git, so that name and "." cover its paths, which are absolute.
func Covers(dir, path string) bool {
	if filepath.IsAbs(path) && !filepath.IsAbs(dir) {
		return dir == ".git" || dir == "."
	}
	return dir == "." || path == dir || strings.HasPrefix(path, dir+"/")
}

// Selects reports whether one of the paths that a user gave covers a path. Giving no paths selects everything.
func Selects(given []string, path string) bool {
	return len(given) == 0 || slices.ContainsFunc(given, func(dir string) bool { return Covers(dir, path) })
}
