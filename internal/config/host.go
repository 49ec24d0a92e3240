package config

import (
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
)

// host is the environment and directory against which paths are resolved.
type host struct {
	env map[string]string
	dir string
	// links collects the paths given to [host.existing] that go through a symbolic link.
	links map[string]bool
}

// absolute expands a leading ~, which no shell has done for an MCP client's entry.
func (h host) absolute(path string) (string, error) {
	if path == "~" || strings.HasPrefix(path, "~/") {
		if h.env["HOME"] == "" {
			return "", errors.New("HOME is not set, so ~ means nothing")
		}
		path = h.env["HOME"] + path[1:]
	}
	if strings.HasPrefix(path, "~") || strings.HasPrefix(path, "$") {
		return "", errors.New("only a leading ~/ is expanded")
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(h.dir, path)
	}
	return filepath.Clean(path), nil
}

// directory gives the real path of an existing directory, so that one
// directory has one name and so one default sandbox.
func (h host) directory(path string) (string, error) {
	path, err := h.existing(path)
	if err == nil && !paths.IsDir(path) {
		return "", fmt.Errorf("%s is not a directory", path)
	}
	return path, err
}

// existing gives the real path of anything that exists.
func (h host) existing(path string) (string, error) {
	path, err := h.absolute(path)
	if err != nil {
		return "", err
	}
	resolved, err := filepath.EvalSymlinks(path)
	if resolved != path {
		h.links[path] = true
	}
	return resolved, err
}

// xdg gives our directory under an XDG base directory.
func (h host) xdg(variable, underHome string) (string, bool) {
	if base := h.env[variable]; filepath.IsAbs(base) {
		return filepath.Join(base, "tmux-mcp"), true
	}
	home := h.env["HOME"]
	return filepath.Join(home, underHome, "tmux-mcp"), filepath.IsAbs(home)
}

// find looks for a program on the given PATH, where exec.LookPath would use the process's.
func (h host) find(program string) (string, bool) {
	candidates := []string{program}
	if !filepath.IsAbs(program) {
		candidates = nil
		for _, dir := range append(filepath.SplitList(h.env["PATH"]), "/usr/bin", "/bin") {
			if filepath.IsAbs(dir) {
				candidates = append(candidates, filepath.Join(dir, program))
			}
		}
	}
	for _, candidate := range candidates {
		if _, err := exec.LookPath(candidate); err == nil {
			return candidate, true
		}
	}
	return "", false
}
