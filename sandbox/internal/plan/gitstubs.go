package plan

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/gitrepo"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/gitwire"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/home"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
)

// gitStubs is the directory in the support directory's bin that becomes GIT_EXEC_PATH.
const gitStubs = ".git-core"

// gitPrograms are what a distribution's git has in its own directory beside its built-in commands.
const gitPrograms = `git-daemon git-difftool--helper git-filter-branch git-http-backend git-http-fetch git-http-push git-add--interactive
	git-merge-octopus git-merge-one-file git-merge-resolve git-mergetool git-mergetool--lib git-quiltimport git-request-pull git-bisect
	git-sh-i18n git-sh-i18n--envsubst git-sh-prompt git-sh-setup git-shell git-submodule git-subtree git-web--browse mergetools`

// addGitStubs gives git a directory of programs in which stubs replace those that need the user's
// credentials, and links lead to the rest. Remotes' URLs and the shell's PATH stay as they are.
func (w *stubWriter) addGitStubs(ctx context.Context) error {
	if !w.Spec.Git.IsOn() {
		return nil
	}
	realDir, programs := w.findGitPrograms(ctx)
	if realDir == "" {
		return nil
	}
	dir, inside := w.supportFile("bin", gitStubs), w.Support("bin", gitStubs)
	argv := append(slices.Clone(w.command), gitwire.StubName, inside, realDir)
	err := errors.Join(os.Mkdir(dir, 0o700), writeWrapper(dir+"/.stub", argv, `"$0" "$@"`))
	for _, name := range gitwire.StubPrograms {
		err = errors.Join(err, os.Link(dir+"/.stub", filepath.Join(dir, name)))
	}
	for _, name := range programs {
		if !slices.Contains(gitwire.StubPrograms, name) {
			err = errors.Join(err, os.Symlink(filepath.Join(realDir, name), filepath.Join(dir, name)))
		}
	}
	w.Env["GIT_EXEC_PATH"] = inside
	w.overrideGitPrograms()
	return err
}

// findGitPrograms returns git's own directory as it is named inside, and the entries that git needs of it.
func (w *stubWriter) findGitPrograms(ctx context.Context) (dir string, programs []string) {
	git := w.findInImage("git")
	if w.Spec.Image.Root != "" && git == "" {
		// It may be installed later.
		if w.imageHas("/etc/debian_version") {
			return "/usr/lib/git-core", strings.Fields(gitPrograms)
		}
		return "/usr/libexec/git-core", strings.Fields(gitPrograms)
	}
	if w.Spec.Image.Root == "" && git != "" {
		git = paths.Real(git)
	}
	for _, dir := range []string{filepath.Join(git, "../../libexec/git-core"), filepath.Join(git, "../../lib/git-core")} {
		if git != "" && w.imageHas(dir+"/git-sh-setup") {
			return dir, externalPrograms(w.inRoot(dir))
		}
	}
	// It is a shim, or was built with another layout.
	if git = gitrepo.FindGit(w.Spec); w.Spec.Image.Root != "" || git == "" {
		return "", nil
	}
	ask := exec.CommandContext(ctx, git, "--exec-path")
	ask.Dir, ask.Env = "/", w.Spec.UserEnv().WithoutPaths(func(path string) bool { return w.Spec.Controls(paths.Resolve(path)) }).List()
	answer, _ := ask.Output()
	dir = strings.TrimSpace(string(answer))
	return dir, externalPrograms(dir)
}

// externalPrograms leaves out git itself and its built-in commands, which are links to it. So
// another version of git, as in a conda environment, still starts its own.
func externalPrograms(dir string) (names []string) {
	entries, _ := os.ReadDir(dir)
	git, _ := os.Stat(dir + "/git")
	for _, entry := range entries {
		path, isGit := filepath.Join(dir, entry.Name()), false
		if entry.Type() == fs.ModeSymlink {
			target, _ := os.Readlink(path)
			isGit = filepath.Base(target) == "git"
		} else if info, err := entry.Info(); err == nil {
			isGit = os.SameFile(info, git)
		}
		if !isGit {
			names = append(names, entry.Name())
		}
	}
	return names
}

// overrideGitPrograms leads git to the stubs where a repository's own settings name other programs.
// Package home does so for the user's global ones.
func (w *stubWriter) overrideGitPrograms() {
	var overrides []string
	for _, r := range w.Git.Repos {
		for _, s := range gitrepo.ReadConfig(r.CommonDir + "/config") {
			if stub := home.WithGitStubs(s); stub != s {
				overrides = append(overrides, gitwire.Quote(stub.Key+"="+stub.Value))
			}
		}
	}
	if len(overrides) > 0 {
		w.Env["GIT_CONFIG_PARAMETERS"] = strings.Join(paths.Sorted(overrides), " ")
	}
}

// HasOwnSSH reports whether the user has handed in their ssh keys or their agent.
func HasOwnSSH(p *Plan) bool {
	user := p.Spec.UserEnv()
	isMounted := func(path string) bool {
		return filepath.IsAbs(path) && paths.Exists(path) &&
			slices.ContainsFunc(p.Spec.Mounts, func(m spec.Mount) bool { return paths.Within(paths.Real(path), m.Path) })
	}
	return isMounted(user["HOME"]+"/.ssh") || (slices.Contains(p.Spec.PassEnv, "SSH_AUTH_SOCK") && isMounted(user["SSH_AUTH_SOCK"]))
}
