package gitrepo

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
)

const (
	settingsVersion = 1
	// maxWritten bounds what a sandbox can make us store. Past it, no new setting counts as the user's.
	maxWritten = 10000
)

// IsRemote reports whether the value is the URL of a remote or a submodule.
func (s Setting) IsRemote() bool {
	return slices.Contains([]string{"remote.url", "remote.pushurl", "submodule.url"}, s.general())
}

// AffectsCredentials reports whether the setting affects where the user's credentials go, or which are used.
func (s Setting) AffectsCredentials() bool {
	section, _, _ := s.Split()
	return s.IsRemote() || s.Includes() ||
		slices.Contains([]string{"url", "credential", "http", "ssh", "gpg", "user", "committer"}, section) ||
		slices.Contains([]string{"core.sshcommand", "commit.gpgsign", "tag.gpgsign", "tag.forcesignannotated"}, s.Key)
}

func (s Setting) hash() string {
	sum := sha256.Sum256([]byte(s.Key + "\x00" + s.Value))
	return fmt.Sprintf("%x", sum[:12])
}

// ConfigChange is what a sandbox is about to do to the settings of one file that [Setting.AffectsCredentials].
type ConfigChange struct {
	File    string    `json:"file"`
	Added   []Setting `json:"added,omitempty"`
	Removed []Setting `json:"removed,omitempty"`
}

// ChangeOf compares two versions of a file. ok is false if no such setting differs.
func ChangeOf(file string, old, next []byte) (_ ConfigChange, ok bool) {
	before, _ := ParseConfig(old) // git reads nothing from a broken one
	after, _ := ParseConfig(next)
	c := ConfigChange{file, credentialSettings(after, before), credentialSettings(before, after)}
	return c, len(c.Added)+len(c.Removed) > 0
}

// credentialSettings returns the settings that [Setting.AffectsCredentials], without those in except.
func credentialSettings(all, except []Setting) []Setting {
	skip := map[Setting]bool{}
	for _, s := range except {
		skip[s] = true
	}
	return slices.DeleteFunc(slices.Clone(all), func(s Setting) bool { return skip[s] || !s.AffectsCredentials() })
}

// UserSettings tells the settings that the user gave a repository from those that a sandbox wrote.
// The broker reports each of a sandbox's changes before it makes it, so any other is the user's.
type UserSettings struct {
	History History
	// Roots are the directories of this machine that the sandbox can write.
	Roots []string
	// Added, unless it is nil, has those that it has been given since its start.
	Added *AddedRoots
	// Repos are those of the [Layout].
	Repos []Repo
}

// settingsRecord is stored for each root, and for each repository's common directory.
type settingsRecord struct {
	Version int `json:"version"`
	// Written has the hash of each setting that a sandbox wrote anywhere in this directory. It
	// is not kept by file, since a sandbox can move a repository.
	Written []string `json:"written,omitempty"`
	// Unwatched has a path for each sandbox whose changes are not reported. It exists while that one runs.
	Unwatched []string `json:"unwatched,omitempty"`
	// Files has the user's settings in each configuration file of this repository.
	Files map[string][]userSetting `json:"files,omitempty"`
}

type userSetting struct {
	Setting
	// Removed says that a sandbox took it out of the file.
	Removed bool `json:"removed,omitempty"`
}

func (u UserSettings) read(dir string) (r settingsRecord, err error) {
	file := u.History.Sidecar(dir, "settings")
	data, err := os.ReadFile(file)
	if os.IsNotExist(err) {
		return r, nil
	}
	if err == nil {
		err = json.Unmarshal(data, &r)
	}
	if err != nil || r.Version > settingsVersion {
		return r, fmt.Errorf("%s is damaged, or a newer tmux-mcp wrote it", file)
	}
	return r, nil
}

func (u UserSettings) update(dir string, change func(*settingsRecord) error) error {
	r, err := u.read(dir)
	if err != nil {
		return err
	}
	r.Version = settingsVersion
	before, _ := json.Marshal(r) // strings always encode
	if err := change(&r); err != nil {
		return err
	}
	after, _ := json.Marshal(r)
	if string(before) == string(after) {
		return nil
	}
	_, err = u.History.remember(dir, initialState{}) // so that the record is pruned
	return errors.Join(err, paths.Replace(u.History.Sidecar(dir, "settings"), after))
}

// locked brings the records up to date with the files, and then runs next.
func (u UserSettings) locked(removing ConfigChange, next func() error) error {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	lock := flock.New(filepath.Join(string(u.History), "settings.lock"))
	if _, err := lock.TryLockContext(ctx, 2*time.Millisecond); err != nil {
		return fmt.Errorf("lock %s: %w", lock.Path(), err)
	}
	defer lock.Close()
	for _, r := range u.Find(u.AllRoots()...) {
		if err := u.sync(r, removing); err != nil {
			return err
		}
	}
	return next()
}

// Find returns the layout's repositories, and those that are now near the top of some roots.
func (u UserSettings) Find(roots ...string) []Repo {
	repos := slices.Clone(u.Repos)
	for _, root := range roots {
		for _, r := range InWorkspace(root) {
			isNew := !slices.ContainsFunc(repos, func(other Repo) bool { return other.GitDir == r.GitDir })
			if isNew && paths.Within(r.CommonDir, root) {
				repos = append(repos, r)
			}
		}
	}
	// A submodule's configuration is read with its superproject's.
	return slices.DeleteFunc(slices.Clone(repos), func(r Repo) bool {
		return slices.ContainsFunc(repos, func(other Repo) bool { return paths.Within(r.CommonDir, other.CommonDir+"/modules") })
	})
}

func (u UserSettings) sync(repo Repo, removing ConfigChange) error {
	var suspect []Setting
	err := u.update(repo.CommonDir, func(r *settingsRecord) error {
		written, unwatched, err := u.writtenAround(repo.CommonDir)
		files := map[string][]userSetting{}
		for _, dir := range repo.CommonDirs() {
			file := dir + "/config"
			now := configFile{path: file, unwatched: unwatched, written: written, removing: removing}
			kept, others := now.usersSettings(r.Files[file])
			if len(kept) > 0 {
				files[file] = kept
			}
			if unwatched {
				suspect = append(suspect, others...)
			}
		}
		r.Files = files
		return err
	})
	return errors.Join(err, u.addWritten(suspect))
}

// configFile is a file, and what sandboxes have done to it.
type configFile struct {
	path      string
	unwatched bool
	written   map[string]bool
	removing  ConfigChange
}

// usersSettings reads the file, and returns what is now the user's, given what was.
func (f configFile) usersSettings(was []userSetting) (users []userSetting, others []Setting) {
	all, isGuarded := readGuardedConfig(filepath.Dir(f.path))
	present := credentialSettings(all, nil)
	for _, s := range present {
		wasUsers := slices.ContainsFunc(was, func(known userSetting) bool { return known.Setting == s })
		mayBeSandboxes := f.unwatched || f.written[s.hash()] || len(f.written) >= maxWritten
		if wasUsers || !mayBeSandboxes {
			users = append(users, userSetting{s, f.path == f.removing.File && slices.Contains(f.removing.Removed, s)})
		} else {
			others = append(others, s)
		}
	}
	for _, known := range was {
		removedInside := known.Removed || f.unwatched
		if mayComeBack := !isGuarded || (removedInside && known.IsRemote()); mayComeBack && !slices.Contains(present, known.Setting) {
			users = append(users, userSetting{known.Setting, true})
		}
	}
	return users, others
}

// readGuardedConfig reads a git directory's configuration, unless a sandbox may have written that with no
// report: the file is guarded only while its directory is whole. The checks come after the read and
// use the same descriptor, since a sandbox can swap directories.
func readGuardedConfig(dir string) (_ []Setting, ok bool) {
	opened, err := os.OpenFile(dir, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, false
	}
	defer opened.Close()
	own := fmt.Sprintf("/proc/self/fd/%d", opened.Fd())
	openNoLink := func(name string, flag int, mode os.FileMode) (*os.File, error) {
		return os.OpenFile(name, flag|unix.O_NOFOLLOW, mode)
	}
	text, err := paths.ReadRegular(openNoLink, own+"/config", MaxConfig)
	if path, _ := os.Readlink(own); err != nil || path != dir || !isCommonDir(own) {
		return nil, false
	}
	settings, err := ParseConfig(text)
	return settings, err == nil
}

// writtenAround returns what sandboxes wrote in a directory or above it, and whether one may be writing unreported.
func (u UserSettings) writtenAround(dir string) (written map[string]bool, unwatched bool, err error) {
	written = map[string]bool{}
	for _, above := range paths.Ancestors(dir) {
		r, err := u.read(above)
		if err != nil {
			return nil, true, err
		}
		for _, hash := range r.Written {
			written[hash] = true
		}
		unwatched = unwatched || len(r.Unwatched) > 0
	}
	return written, unwatched, nil
}

func (u UserSettings) updateRoots(change func(*settingsRecord)) (err error) {
	for _, root := range u.AllRoots() {
		err = errors.Join(err, u.update(root, func(r *settingsRecord) error {
			change(r)
			return nil
		}))
	}
	return err
}

func (u UserSettings) addWritten(settings []Setting) error {
	if len(settings) == 0 {
		return nil
	}
	return u.updateRoots(func(r *settingsRecord) {
		for _, s := range settings {
			r.Written = append(r.Written, s.hash())
		}
		r.Written = paths.Sorted(r.Written)
		r.Written = r.Written[:min(len(r.Written), maxWritten)]
	})
}

// Record notes a sandbox's change. After an error, the change must not be made.
func (u UserSettings) Record(c ConfigChange) error {
	return u.locked(c, func() error { return u.addWritten(c.Added) })
}

// SetUnwatched says whether a sandbox can change the files with no report. instance is a path that
// exists while it runs. Meanwhile, no new setting counts as the user's.
func (u UserSettings) SetUnwatched(instance string, unwatched bool) error {
	return u.locked(ConfigChange{}, func() error {
		return u.updateRoots(func(r *settingsRecord) {
			r.Unwatched = slices.DeleteFunc(r.Unwatched, func(other string) bool { return other == instance || !paths.Exists(other) })
			if unwatched {
				r.Unwatched = append(r.Unwatched, instance)
			}
		})
	})
}

// Local is what the user has set in one repository.
type Local struct {
	Repo     Repo
	Settings []Setting
}

// In returns the user's settings of each repository in a workspace that [Setting.AffectsCredentials].
func (u UserSettings) In(workspace string) (all []Local, err error) {
	err = u.locked(ConfigChange{}, func() error {
		for _, repo := range u.Find(workspace) {
			r, err := u.read(repo.CommonDir)
			if err != nil {
				return err
			}
			all = append(all, Local{repo, r.settingsOf(repo, workspace)})
		}
		// A sandbox that was killed has left its entry.
		return u.updateRoots(func(r *settingsRecord) {
			r.Unwatched = slices.DeleteFunc(r.Unwatched, func(instance string) bool { return !paths.Exists(instance) })
		})
	})
	return all, err
}

func (r settingsRecord) settingsOf(repo Repo, workspace string) (settings []Setting) {
	for i, dir := range repo.CommonDirs() {
		file := dir + "/config"
		present := ReadConfig(file)
		// A sandbox can move a test's fixture to any other place, with the programs that its configuration names.
		isFixed := filepath.Base(dir) == ".git" || dir == workspace || !paths.Within(dir, workspace)
		for _, s := range r.Files[file] {
			// A remote that a sandbox has renamed counts for as long as its URL is there.
			if s.Removed && !slices.ContainsFunc(present, func(p Setting) bool { return p.Value == s.Value }) {
				if !strings.HasSuffix(s.Key, ".pushurl") {
					continue
				}
				s.Value = "removed" // it still keeps pushes from the remote's other URL
			}
			switch section, name, last := s.Split(); {
			case i == 0 && isFixed:
				settings = append(settings, s.Setting)
			case s.IsRemote():
				settings = append(settings, Setting{fmt.Sprintf("%s.%d/%s.%s", section, i, name, last), s.Value})
			}
		}
	}
	return settings
}
