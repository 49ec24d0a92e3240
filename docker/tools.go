package docker

import (
	"bytes"
	"context"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// everydayTools are in the Dockerfile's image. An image on scratch gets those
// that this machine has.
const everydayTools = `sh bash git git-lfs ssh ssh-keygen make curl jq rg less vi
	awk grep sed find xargs cmp diff patch
	free pgrep pkill ps top uptime watch
	bzip2 gzip gunzip tar unzip xz zcat zip zstd
	[ base64 basename cat chgrp chmod chown cksum comm cp cut date dd df dirname du echo env expand expr false fold
	head id install join kill ln ls md5sum mkdir mkfifo mktemp mv nice nl nohup nproc od paste printenv printf pwd
	readlink realpath rm rmdir seq sha1sum sha256sum sha512sum shuf sleep sort split stat stty sync tac tail tee test
	timeout touch tr true truncate tty uname uniq unlink wc whoami yes`

// optionalTools are added too, but not missed. Debian's git runs "editor".
const optionalTools = `editor nano egrep fgrep which hostname setsid flock scp bunzip2 unxz`

// addHostTools adds this machine's everyday tools.
func (c contents) addHostTools(ctx context.Context) error {
	added := map[string]string{}
	for tool := range strings.FieldsSeq(everydayTools + " " + optionalTools) {
		file, err := exec.LookPath(tool)
		if err == nil {
			err = c.addProgram(ctx, "/usr/bin/"+tool, file, added)
		}
		if err != nil && tool == "sh" {
			return err
		}
	}
	c.addGitHelpers(ctx, added)
	// Vim stops with an error if this is missing, and the real one needs the rest of its runtime.
	vimDefaults, _ := filepath.Glob("/usr/share/vim/vim*/defaults.vim")
	for _, name := range vimDefaults {
		c.file(name, 0o644, nil)
	}
	return ctx.Err()
}

// addProgram adds a compiled program with its libraries, or a shell script. added
// maps each file to its first name, since one file may provide several tools.
func (c contents) addProgram(ctx context.Context, name, file string, added map[string]string) error {
	file, err := filepath.EvalSymlinks(file)
	if err != nil {
		return err
	}
	if first := added[file]; first != "" {
		c.symlink(name, first)
		return nil
	}
	if !isSystemShellScript(file) {
		_, deps, err := findProgram(ctx, file)
		if err != nil {
			return err
		}
		c.addLibraries(deps)
	}
	added[file] = name
	c.copy(name, 0o755, file)
	return nil
}

// isSystemShellScript excludes scripts outside /usr, such as a version manager's
// shims, which run a program that the image would lack.
func isSystemShellScript(file string) bool {
	if !strings.HasPrefix(file, "/usr/") {
		return false
	}
	f, err := os.Open(file)
	if err != nil {
		return false
	}
	defer f.Close()
	start := make([]byte, 64)
	n, _ := f.Read(start)
	line, _, _ := bytes.Cut(start[:n], []byte("\n"))
	interpreter, isScript := strings.CutPrefix(string(line), "#!")
	words := strings.Fields(interpreter)
	return isScript && len(words) > 0 && path.Base(words[0]) == "sh"
}

// addGitHelpers adds the commands that are not built into git, such as its HTTPS
// transport and git-submodule, and its templates. Those in Perl or Python are left out.
func (c contents) addGitHelpers(ctx context.Context, added map[string]string) {
	git, err := exec.LookPath("git")
	if err != nil {
		return
	}
	query := exec.CommandContext(ctx, git, "--exec-path")
	query.Env = []string{} // GIT_EXEC_PATH would not apply in the image
	output, err := query.Output()
	if err != nil {
		return
	}
	dir := strings.TrimSpace(string(output))
	gitContent, _ := os.ReadFile(git)
	walkFiles(dir, func(name string, info fs.FileInfo) {
		switch {
		case info.Mode()&0o111 == 0: // a library of the shell scripts
			c.copy(name, 0o644, name)
		case info.Size() == int64(len(gitContent)) && isLinkOrCopy(name, gitContent):
			c.symlink(name, "/usr/bin/git")
		default:
			_ = c.addProgram(ctx, name, name, added)
		}
	})
	walkFiles(filepath.Join(dir, "../../share/git-core/templates"), func(name string, info fs.FileInfo) {
		c.copy(name, int64(info.Mode().Perm()), name)
	})
}

func isLinkOrCopy(name string, content []byte) bool {
	own, _ := os.ReadFile(name)
	return bytes.Equal(own, content)
}

// walkFiles visits the regular files under dir, and the links to such files.
func walkFiles(dir string, visit func(name string, info fs.FileInfo)) {
	_ = filepath.WalkDir(dir, func(name string, _ fs.DirEntry, _ error) error {
		if info, err := os.Stat(name); err == nil && info.Mode().IsRegular() {
			visit(name, info)
		}
		return nil
	})
}

// missingTools returns the everyday tools that neither the base nor our layer has.
func (c contents) missingTools(searchPath []string) []string {
	return slices.DeleteFunc(strings.Fields(everydayTools), func(tool string) bool {
		return slices.ContainsFunc(searchPath, func(dir string) bool {
			name := path.Join("/", dir, tool)
			_, added := c.entries[name]
			return added || c.baseHas(name)
		})
	})
}
