// Package paths compares and resolves the paths of this machine.
package paths

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Within reports whether the clean, absolute path is dir or lies below it.
func Within(path, dir string) bool {
	rest, ok := strings.CutPrefix(path, dir)
	if !ok || dir == "" {
		return false
	}
	return rest == "" || rest[0] == '/' || dir == "/"
}

// WithinAny reports whether path is [Within] one of dirs.
func WithinAny(path string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return Within(path, dir) })
}

// Below returns path relative to dir, if it lies strictly below it.
func Below(path, dir string) (relative string, ok bool) {
	if path == dir || !Within(path, dir) {
		return "", false
	}
	return strings.TrimPrefix(path[len(dir):], "/"), true
}

// Ancestors returns a clean, absolute path and the directories above it, ending with the root.
func Ancestors(path string) []string {
	all := []string{path}
	for parent := filepath.Dir(path); parent != path; path, parent = parent, filepath.Dir(parent) {
		all = append(all, parent)
	}
	return all
}

// From returns path as it is if it is absolute, and otherwise joined to dir.
// The result is not cleaned: ".." after a symbolic link must be resolved, not cancelled.
func From(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return dir + "/" + path
}

// Exists reports whether path leads to something.
func Exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// IsDir reports whether path leads to a directory.
func IsDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// Sorted returns the paths sorted and without repeats. A directory comes before its contents.
func Sorted(all []string) []string { return slices.Compact(slices.Sorted(slices.Values(all))) }

// Identity tells a file from a later one at the same path. The device number is
// left out, because it can change at a reboot.
type Identity struct {
	Inode uint64 `json:"inode"`
	// Created is in Unix nanoseconds, or zero if the file system does not keep it.
	// It is needed because inode numbers are reused.
	Created int64 `json:"created,omitempty"`
}
