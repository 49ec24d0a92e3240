package guard

import (
	"bytes"
	"cmp"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/gitrepo"
)

// MaxContent is the size of the largest guarded file that can be compared with a known version.
const MaxContent = 4 << 20

// Version is a guarded file's content, by the hash that git gives it.
type Version struct {
	// Name is the [Rule]'s.
	Name       string `json:"name"`
	Hash       string `json:"hash,omitempty"`
	Executable bool   `json:"executable,omitempty"`
}

// VersionsOf returns the versions that some content may be known as. The first is exact;
// the others are for repositories that use SHA-256, or that check out with CRLF.
func VersionsOf(name string, content []byte, executable bool) (versions []Version) {
	for _, data := range [][]byte{content, bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n"))} {
		blob := append(fmt.Appendf(nil, "blob %d\x00", len(data)), data...)
		versions = append(versions,
			Version{name, fmt.Sprintf("%x", sha256.Sum256(blob)), executable}, Version{name, fmt.Sprintf("%x", sha1.Sum(blob)), executable})
	}
	return versions
}

const storeFormat = 1

// storeLine is one line of a [Store]'s file.
type storeLine struct {
	Format  int     `json:"format"`
	Version Version `json:"version,omitzero"`
	Target  string  `json:"target,omitempty"`
}

// Store is a file, out of every sandbox's reach, with the versions of guarded files that
// the user has had, and [Config.Targets]. It is only appended to, so sandboxes can share it.
type Store struct {
	path string

	mu    sync.Mutex
	lines map[storeLine]bool
	// read is how much of the file is in lines.
	read int
}

// OpenStore returns the store of a workspace's repository, or of a workspace that has none.
func OpenStore(h gitrepo.History, main gitrepo.Repo, workspace string) *Store {
	return &Store{path: h.Sidecar(cmp.Or(main.CommonDir, workspace), "versions"), lines: map[storeLine]bool{}}
}

func (s *Store) load() {
	data, _ := os.ReadFile(s.path)
	for text := range bytes.Lines(data[min(s.read, len(data)):]) {
		var line storeLine
		if !bytes.HasSuffix(text, []byte("\n")) {
			return
		}
		if s.read += len(text); json.Unmarshal(text, &line) == nil && line.Format == storeFormat {
			s.lines[line] = true
		}
	}
}

func (s *Store) add(lines []storeLine) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.ContainsFunc(lines, func(line storeLine) bool { return !s.lines[line] }) {
		return nil
	}
	s.load()
	var text bytes.Buffer
	for _, line := range lines {
		if !s.lines[line] {
			s.lines[line] = true
			_ = json.NewEncoder(&text).Encode(line) // strings always encode
		}
	}
	file, err := os.OpenFile(s.path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = text.WriteTo(file)
	return errors.Join(err, file.Close())
}

// Add records versions as the user's.
func (s *Store) Add(versions ...Version) error {
	var lines []storeLine
	for _, v := range versions {
		lines = append(lines, storeLine{Format: storeFormat, Version: v})
	}
	return s.add(lines)
}

// AddTarget records one of [Config.Targets].
func (s *Store) AddTarget(path string) error {
	return s.add([]storeLine{{Format: storeFormat, Target: path}})
}

// HasAny reports whether one of the versions is the user's. One with no hash stands for any of its name.
func (s *Store) HasAny(versions []Version) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.load()
	for line := range s.lines {
		if slices.Contains(versions, line.Version) || slices.Contains(versions, Version{Name: line.Version.Name}) {
			return line.Target == ""
		}
	}
	return false
}

// Targets returns [Config.Targets].
func (s *Store) Targets() (targets []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.load()
	for line := range s.lines {
		if line.Target != "" {
			targets = append(targets, line.Target)
		}
	}
	return targets
}
