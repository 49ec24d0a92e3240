package gitrepo

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
)

const historyVersion = 1

// History is a directory that no sandbox can access. For each directory that was ever exposed
// to a sandbox, it has a file that records its state before that.
type History string

// initialState is the state of a directory when it was first exposed to a sandbox.
type initialState struct {
	Version  int            `json:"version"`
	Path     string         `json:"path"`
	Identity paths.Identity `json:"identity"`
	Since    time.Time      `json:"since"`
	// HadGit says that a workspace had a .git.
	HadGit bool `json:"had_git,omitempty"`
	// External are the outside paths that a repository referred to.
	External []ExternalPath `json:"named,omitempty"`
}

func (h History) file(dir string) string {
	sum := sha256.Sum256([]byte(dir))
	return filepath.Join(string(h), fmt.Sprintf("%x.json", sum[:12]))
}

func readInitialState(file string) (f initialState, err error) {
	data, err := os.ReadFile(file)
	if err == nil {
		err = json.Unmarshal(data, &f)
	}
	return f, err
}

// read returns the initial state of dir, unless there is none or it is that of an earlier directory at its path.
func (h History) read(dir string) (f initialState, ok bool) {
	f, err := readInitialState(h.file(dir))
	if err != nil && !os.IsNotExist(err) {
		return initialState{HadGit: true}, true // in doubt, trust nothing
	}
	return f, err == nil && f.Identity == paths.Identify(dir)
}

// remember returns the initial state of dir. If it has none, it stores the given one.
func (h History) remember(dir string, first initialState) (initialState, error) {
	if known, ok := h.read(dir); ok {
		return known, nil
	}
	first.Version, first.Path, first.Identity, first.Since = historyVersion, dir, paths.Identify(dir), time.Now()
	data, err := json.Marshal(first)
	if err == nil {
		err = os.MkdirAll(string(h), 0o700)
	}
	if err == nil {
		err = paths.Replace(h.file(dir), data)
	}
	return first, err
}

// Expose records that a sandbox can write dir from now on.
func (h History) Expose(dir string) error {
	_, err := h.remember(dir, initialState{HadGit: paths.Exists(dir + "/.git")})
	return err
}

// untouched reports whether a file last changed before any sandbox could write it.
func (h History) untouched(file string) bool {
	file = filepath.Join(paths.Real(filepath.Dir(file)), filepath.Base(file))
	var stat unix.Stat_t
	return unix.Lstat(file, &stat) == nil && !h.wasExposedBy(file, time.Unix(stat.Ctim.Unix()))
}

// wasExposedBy reports whether a sandbox had been given a real path, or a directory above it, by some time.
func (h History) wasExposedBy(path string, t time.Time) bool {
	return slices.ContainsFunc(paths.Ancestors(path), func(dir string) bool {
		known, ok := h.read(dir)
		return ok && !t.Before(known.Since)
	})
}

// Sidecar returns the path of a file that belongs to a directory that a sandbox has been given, and is pruned with its initial state.
func (h History) Sidecar(dir, suffix string) string { return h.file(dir) + "." + suffix }

// hiddenFile lists, NUL-separated, the paths of a work tree that have been hidden
// from a sandbox, each after a "+", and those shown again, after a "-". It is only
// appended to, so several sandboxes can share it.
func (h History) hiddenFile(commonDir string) string { return h.Sidecar(commonDir, "hidden") }

func readHidden(file string) map[string]bool {
	data, _ := os.ReadFile(file)
	hidden := map[string]bool{}
	for line := range bytes.SplitSeq(data, []byte{0}) {
		if path, added := bytes.CutPrefix(line, []byte("+")); added {
			hidden[string(path)] = true
		} else if len(line) > 0 {
			delete(hidden, string(line[1:]))
		}
	}
	return hidden
}

// Prune forgets the directories that have been gone for longer than age.
func (h History) Prune(age time.Duration) {
	entries, _ := os.ReadDir(string(h))
	for _, entry := range entries {
		info, err := entry.Info()
		if err != nil || filepath.Ext(entry.Name()) != ".json" || time.Since(info.ModTime()) < age {
			continue
		}
		file := filepath.Join(string(h), entry.Name())
		f, err := readInitialState(file)
		if err == nil && !paths.Exists(f.Path) {
			for _, other := range entries {
				if strings.HasPrefix(other.Name(), entry.Name()) {
					_ = os.Remove(filepath.Join(string(h), other.Name()))
				}
			}
		} else {
			_ = os.Chtimes(file, time.Now(), time.Now())
		}
	}
}
