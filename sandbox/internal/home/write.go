package home

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
)

const manifestVersion = 1

// manifest is what the last sync wanted in the home. Whatever differs from it is the agent's work.
type manifest struct {
	Version   int             `json:"version"`
	Workspace string          `json:"workspace"`
	Files     map[string]file `json:"files"`
	Links     map[string]link `json:"links"`
}

type file struct {
	Text       []byte     `json:"text"`
	Executable bool       `json:"executable,omitempty"`
	Private    bool       `json:"private,omitempty"`
	Format     formatName `json:"format,omitempty"`
}

// Workspace returns the workspace that a manifest was written for. The file's time is that of the last sync.
func Workspace(manifestFile string) (string, error) {
	m, _, err := readManifest(manifestFile)
	return m.Workspace, err
}

func readManifest(path string) (m manifest, data []byte, err error) {
	if data, err = os.ReadFile(path); err == nil {
		err = json.Unmarshal(data, &m)
	}
	return m, data, err
}

// writer merges a draft into the sandbox's home.
type writer struct{ *draft }

func (w writer) write() error {
	// Without a manifest, every file that is there counts as the agent's.
	last, lastData, _ := readManifest(w.Manifest)
	if last.Version > manifestVersion {
		return fmt.Errorf("%s was written by a newer tmux-mcp: upgrade this one", w.Manifest)
	}
	root, err := os.OpenRoot(w.Dir)
	if err != nil {
		return err
	}
	defer root.Close()

	var failures []error
	for name, old := range last.Links {
		if w.links[name] != old {
			failures = append(failures, removeLink(root, name, old))
		}
	}
	all := maps.Clone(w.files)
	maps.Insert(all, maps.All(last.Files))
	for name := range all {
		failures = append(failures, w.writeFile(root, name, last.Files))
	}
	for name, l := range w.links {
		failures = append(failures, w.writeLink(root, name, l))
	}
	// Ignore failures that the sandbox can cause by putting files in the way. Report disk errors,
	// or settings would be silently missing.
	for _, err := range failures {
		if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) || errors.Is(err, syscall.EIO) || errors.Is(err, syscall.EROFS) {
			return fmt.Errorf("write the sandbox's home: %w", err)
		}
	}
	data, err := json.Marshal(manifest{manifestVersion, w.Spec.Workspace, w.files, w.links})
	if err != nil {
		return err
	}
	if bytes.Equal(data, lastData) {
		return os.Chtimes(w.Manifest, time.Now(), time.Now())
	}
	return paths.Replace(w.Manifest, data)
}

func (w writer) writeFile(root *os.Root, name string, last map[string]file) error {
	base := last[name]
	want, wanted := w.files[name]
	current, err := paths.ReadRegular(root.OpenFile, name, maxFile)
	agentChanged := err == nil && !bytes.Equal(current, base.Text)
	userChanged := !bytes.Equal(want.Text, base.Text) || want.Executable != base.Executable
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return err
	case !wanted && !agentChanged:
		return root.Remove(name)
	case err == nil && !userChanged:
		return nil
	case agentChanged:
		if want.Text, err = mergeFile(base, current, want); err != nil {
			return err
		}
	}
	mode := fs.FileMode(0o644)
	if want.Executable {
		mode = 0o755
	}
	if want.Private {
		mode &^= 0o077
	}
	// Renamed into place, so that a running program never reads half of it.
	temporary := name + "." + rand.Text()
	if err := root.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return err
	}
	if err := root.WriteFile(temporary, want.Text, mode); err != nil {
		return errors.Join(err, root.Remove(temporary))
	}
	return root.Rename(temporary, name)
}

func mergeFile(base file, current []byte, want file) ([]byte, error) {
	f := max(want.Format, base.Format).syntax()
	if f == nil {
		return current, nil
	}
	before, errBefore := f.parse(base.Text)
	agent, errAgent := f.parse(current)
	user, errUser := f.parse(want.Text)
	if err := errors.Join(errBefore, errAgent, errUser); err != nil {
		return nil, err
	}
	return f.render(merge(before, agent, user))
}

// asideSuffix is appended to the name of an agent's file that is moved to make room for a mount.
const asideSuffix = ".before-mount"

func removeLink(root *os.Root, name string, old link) error {
	if target, _ := root.Readlink(name); target != old.Target {
		return nil
	}
	if err := root.Remove(name); err != nil || old.Kind != mountLink {
		return err
	}
	return root.Rename(name+asideSuffix, name)
}

func (w writer) writeLink(root *os.Root, name string, l link) error {
	if l.Kind == cacheLink {
		if err := w.prepareCache(root, name); err != nil {
			return err
		}
	}
	if target, _ := root.Readlink(name); target == l.Target {
		return nil
	}
	if err := root.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return err
	}
	if _, err := root.Lstat(name); err == nil && l.Kind == mountLink {
		aside := name + asideSuffix
		if _, err := root.Lstat(aside); err == nil {
			aside += "." + rand.Text()[:6]
		}
		if err := root.Rename(name, aside); err != nil {
			return err
		}
	}
	return root.Symlink(l.Target, name)
}

// prepareCache makes a shared cache, out of the home's own if it has one.
func (w writer) prepareCache(root *os.Root, name string) error {
	shared, err := os.OpenRoot(w.Cache)
	if err != nil {
		return err
	}
	defer shared.Close()
	if _, err := shared.Lstat(name); err == nil {
		return nil
	}
	if err := shared.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return err
	}
	if own, err := root.Lstat(name); err == nil && own.IsDir() {
		return renameBetween(root, shared, name)
	}
	return shared.Mkdir(name, 0o755)
}

func renameBetween(from, to *os.Root, name string) error {
	source, err := from.Open(filepath.Dir(name) + "/.")
	if err != nil {
		return err
	}
	defer source.Close()
	destination, err := to.Open(filepath.Dir(name) + "/.")
	if err != nil {
		return err
	}
	defer destination.Close()
	return unix.Renameat(int(source.Fd()), filepath.Base(name), int(destination.Fd()), filepath.Base(name))
}
