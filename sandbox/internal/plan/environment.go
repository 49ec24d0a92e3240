package plan

import (
	"cmp"
	"maps"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/home"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/network"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
)

// DefaultPath is the PATH of a user or an image that sets none.
const DefaultPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

var (
	terminalVariables = []string{"LANG", "LANGUAGE", "TZ", "TERM", "COLORTERM", "PATH"}
	// certificateVariables name files of trusted authorities, which become visible.
	certificateVariables = append([]string{"SSL_CERT_DIR"}, home.CertificateVariables...)
)

// baseEnvironment is the part of the user's environment that is fixed when a
// sandbox starts. Package home brings the variables that are tools' settings.
func baseEnvironment(user spec.Env) spec.Env {
	env := spec.Env{}
	for name, value := range user {
		if strings.HasPrefix(name, "LC_") || slices.Contains(terminalVariables, name) {
			env[name] = value
		}
	}
	return env
}

func (b *builder) finishEnvironment() {
	env := b.Env
	env["USER"] = UserName()
	env["LOGNAME"] = env["USER"]
	env["LANG"] = cmp.Or(env["LANG"], "C.UTF-8")
	if len(b.Spec.Programs) > 1 {
		env["SHELL"] = b.Programs[filepath.Base(b.Spec.Programs[1])]
	}
	if os.Geteuid() == 0 {
		// tar assumes that root may give files away, and fails when it may not.
		env["TAR_OPTIONS"] = "--no-same-owner"
	}
	if b.Spec.Mode == spec.Overlay {
		// Or a mere `git status` would rewrite the index, and leave a change.
		env["GIT_OPTIONAL_LOCKS"] = "0"
	}
	if b.Can.Mount {
		// The cache and the workspace are different mounts, and uv warns when it cannot link between them.
		env["UV_LINK_MODE"] = "copy"
	}
	for _, name := range b.Spec.PassEnv {
		if value, ok := b.user[name]; ok {
			env[name] = value
		}
	}
	// Not even PassEnv hands in the password of the user's proxy.
	for _, name := range network.ProxyVariables {
		delete(env, name)
	}
	maps.Copy(env, b.ProxyEnv)
	env["HOME"] = b.Dirs.Home
	path := slices.Concat([]string{b.Support("bin")}, home.BinDirs(b.Dirs.Home), []string{cmp.Or(env["PATH"], DefaultPath)})
	env["PATH"] = strings.Join(path, string(filepath.ListSeparator))
	// For the home's rc files: /etc/profile resets PATH in a login shell.
	env["SANDBOX_PATH"] = env["PATH"]
	env["SANDBOX_NAME"] = b.Spec.Name
}

// UserName returns the name of the sandbox's user.
func UserName() string {
	current, err := user.Current()
	if err != nil || strings.ContainsAny(current.Username, ":\n") {
		return "agent"
	}
	return current.Username
}
