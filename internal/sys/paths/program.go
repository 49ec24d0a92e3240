package paths

import (
	"os/exec"
	"path/filepath"
)

// FindProgram returns the path of the first program of this name in some directories, or "".
// It skips a relative directory, whose meaning would depend on the working directory.
func FindProgram(name string, dirs ...string) string {
	for _, dir := range dirs {
		if !filepath.IsAbs(dir) {
			continue
		}
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
			return path
		}
	}
	return ""
}
