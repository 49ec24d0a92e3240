package gitauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/gitrepo"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
)

// user runs programs outside as the user's git would in one repository, with no way to prompt.
type user struct {
	repo gitrepo.Repo
	// settings are the system's, the user's and the repository's, in that order, with includes followed.
	settings []gitrepo.Setting
	env      spec.Env
	// writable are the directories whose files must not be run or obeyed.
	writable []string
	scratch  string
}

var (
	// droppedVariables could lead to a prompt, or to a repository.
	droppedVariables = []string{
		"GIT_ASKPASS", "SSH_ASKPASS", "DISPLAY", "WAYLAND_DISPLAY", "GPG_TTY", "PWD", "OLDPWD",
		"GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_CONFIG", "GIT_PROTOCOL", "GIT_CURL_VERBOSE",
	}
	noPrompts = []string{"GIT_TERMINAL_PROMPT=0", "SSH_ASKPASS_REQUIRE=never", "GCM_INTERACTIVE=never", "LC_ALL=C", "LANGUAGE="}
)

var errNoGit = errors.New("git is not installed outside the sandbox")

// userIn reads the user's configuration for a repository, which may be zero.
func (s *Service) userIn(ctx context.Context, local gitrepo.Local) (*user, error) {
	u := &user{repo: local.Repo, env: s.Spec.UserEnv().Set(noPrompts...), writable: s.Settings.AllRoots(), scratch: s.Scratch}
	if socket := s.agent.Load(); socket != nil {
		u.env["SSH_AUTH_SOCK"] = *socket
	}
	// A trace would print credentials into the sandbox.
	maps.DeleteFunc(u.env, func(name, _ string) bool {
		return slices.Contains(droppedVariables, name) || strings.HasPrefix(name, "GIT_TRACE") || strings.HasPrefix(name, "GCM_TRACE")
	})
	safe := u.env.WithoutPaths(u.isWritable)
	for name, value := range u.env {
		if staysAsSet(name) {
			safe[name] = value
		}
	}
	u.env = safe
	path := slices.DeleteFunc(filepath.SplitList(u.env["PATH"]), func(dir string) bool { return !filepath.IsAbs(dir) })
	u.env["PATH"] = strings.Join(path, ":")
	if u.lookPath("git") == "" {
		return nil, errNoGit
	}
	if err := u.readSettings(ctx, local); err != nil {
		return nil, fmt.Errorf("read the user's git configuration: %w", err)
	}
	// From here on, git gets these settings and reads no file.
	u.env.Set("GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_PARAMETERS=", "GIT_CONFIG_COUNT=0", "GIT_CEILING_DIRECTORIES="+filepath.Dir(u.scratch))
	for _, setting := range u.settings {
		if section, _, _ := setting.Split(); section == "credential" || section == "http" {
			addSetting(u.env, setting.Key, setting.Value)
		}
	}
	addSetting(u.env, "credential.interactive", "false")
	return u, nil
}

// staysAsSet reports whether a variable is kept even if it names a path that the sandbox can write. Without it git
// would silently take other settings, and a file that it leads to is refused by name where that is used.
func staysAsSet(name string) bool {
	hasPrefix := func(prefix string) bool { return strings.HasPrefix(name, prefix) }
	return name == "HOME" || name == "SSH_AUTH_SOCK" || slices.ContainsFunc([]string{"GIT_CONFIG_", "GIT_SSH", "GIT_SSL_"}, hasPrefix)
}

// addSetting gives git a setting through its environment, which unlike its command line no other process can read.
func addSetting(env spec.Env, key, value string) {
	n, _ := strconv.Atoi(env["GIT_CONFIG_COUNT"])
	env.Set(fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", n, key), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", n, value), fmt.Sprint("GIT_CONFIG_COUNT=", n+1))
}

// readSettings has git resolve the includes. Their conditions see the real git directory, while
// the repository's configuration comes from a scratch common directory.
func (u *user) readSettings(ctx context.Context, local gitrepo.Local) error {
	common, err := u.tempDir()
	if err != nil {
		return err
	}
	defer os.RemoveAll(common)
	var own []gitrepo.Setting
	for _, s := range local.Settings {
		if s.Includes() {
			s.Value = paths.From(local.Repo.CommonDir, gitrepo.ExpandHome(s.Value, u.env["HOME"]))
		}
		if !s.Includes() || !u.isWritable(s.Value) {
			own = append(own, s)
		}
	}
	err = errors.Join(
		os.Mkdir(common+"/objects", 0o700), os.Mkdir(common+"/refs", 0o700), os.WriteFile(common+"/HEAD", []byte("ref: refs/heads/none\n"), 0o600),
		os.WriteFile(common+"/config", gitrepo.FormatConfig(own), 0o600),
	)
	if err != nil {
		return err
	}
	reader := u.with("GIT_DIR="+cmp.Or(local.Repo.GitDir, common), "GIT_COMMON_DIR="+common)
	listing, err := reader.output(ctx, nil, "git", "config", "--list", "--includes", "--show-origin", "-z")
	for parts := strings.Split(listing, "\x00"); len(parts) > 2; parts = parts[2:] {
		if file, isFile := strings.CutPrefix(parts[0], "file:"); isFile && file != common+"/config" && u.isWritable(file) {
			return errWritable(file)
		}
		key, value, hasValue := strings.Cut(parts[1], "\n")
		if !hasValue {
			value = "true"
		}
		u.settings = append(u.settings, gitrepo.Setting{Key: key, Value: value})
	}
	return err
}

func (u *user) tempDir() (string, error) {
	if err := os.MkdirAll(u.scratch, 0o700); err != nil {
		return "", err
	}
	return os.MkdirTemp(u.scratch, "")
}

// with returns a copy with more variables.
func (u *user) with(pairs ...string) *user {
	copied := *u
	copied.env = maps.Clone(u.env).Set(pairs...)
	return &copied
}

// all returns each value of some keys.
func (u *user) all(keys ...string) (values []string) {
	for _, s := range u.settings {
		if slices.Contains(keys, s.Key) {
			values = append(values, s.Value)
		}
	}
	return values
}

// get returns the value that holds among some keys, or "".
func (u *user) get(keys ...string) string {
	values := append([]string{""}, u.all(keys...)...)
	return values[len(values)-1]
}

func (u *user) expand(path string) string { return gitrepo.ExpandHome(path, u.env["HOME"]) }

// localsFrom returns the user's settings of each repository, starting with the one that dir is in.
func (s *Service) localsFrom(dir string) ([]gitrepo.Local, error) {
	locals, err := s.Settings.In(s.Spec.Workspace)
	depth := func(l gitrepo.Local) int {
		if top := cmp.Or(l.Repo.WorkTree, l.Repo.GitDir); paths.Within(dir, top) {
			return len(top)
		}
		return 0
	}
	slices.SortStableFunc(locals, func(a, b gitrepo.Local) int { return depth(b) - depth(a) })
	if len(locals) == 0 {
		locals = []gitrepo.Local{{}}
	}
	return locals, err
}
