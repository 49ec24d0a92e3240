package plan

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/home"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/packages"
)

// System is the part of a machine that every sandbox on its root may read.
type System struct {
	Dirs []string
	// Secrets are patterns of the files in Dirs that root could read with no capability.
	Secrets []string
	// Etc is the directory of the machine's settings.
	Etc string
}

// ThisSystem is where Linux distributions keep things.
var ThisSystem = System{
	Dirs: []string{
		"/usr", "/etc", "/opt", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32",
		"/nix/store", "/gnu/store", "/run/current-system/sw", "/snap", "/var/lib/dpkg",
	},
	Secrets: []string{
		"/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-", "/etc/security/opasswd", "/etc/sudoers", "/etc/sudoers.d",
		"/etc/ssh/ssh_host_*_key", "/etc/ssl/private", "/etc/pki/tls/private", "/etc/letsencrypt", "/etc/krb5.keytab",
		"/etc/wireguard", "/etc/NetworkManager/system-connections", "/etc/kubernetes", "/etc/rancher", "/etc/credstore*",
	},
	Etc: "/etc",
}

// addHardware shows the files that tell runtimes about CPUs and memory pages.
func (b *builder) addHardware() {
	for _, dir := range []string{"/sys/devices/system", "/sys/kernel/mm"} {
		if paths.Exists(dir) {
			b.View.Add(dir, Entry{Access: Read})
		}
	}
}

// AddTo makes the system's directories readable.
func (s System) AddTo(v View) {
	for _, dir := range s.Dirs {
		resolved := paths.Resolve(dir)
		if !paths.Exists(resolved.Real) {
			continue
		}
		if !v.Shows(resolved.Real) {
			v.Add(resolved.Real, Entry{Access: Read})
		}
		v.AddLinks(resolved.Links)
	}
}

// addMachine gives the sandbox this machine's system, and the user's tools.
func (b *builder) addMachine() error {
	b.addHardware()
	b.System.AddTo(b.View)
	b.hideHome()
	b.addSystemSecrets()
	b.showIfSafe(b.System.Etc + "/resolv.conf") // often a link into /run
	b.tools.addTools()
	for _, name := range certificateVariables {
		if path := b.user[name]; b.showIfSafe(path) {
			b.Env[name] = path
		}
	}
	for _, program := range b.Spec.Programs {
		if err := b.addOwnProgram(program); err != nil {
			return fmt.Errorf("make %s run in the sandbox: %w", program, err)
		}
	}
	if b.Can.Mount {
		return b.copySSHIncludes(b.System.Etc+"/ssh/ssh_config", 0)
	}
	return nil
}

// hideHome covers a home that lies in a system directory, as /opt/jenkins does.
// A daemon's account may name the likes of /usr/sbin, which it does not own.
func (b *builder) hideHome() {
	top, _ := b.View.At(b.home)
	var stat unix.Stat_t
	if top != b.home && slices.Contains(b.System.Dirs, top) && unix.Stat(b.home, &stat) == nil && int(stat.Uid) == os.Geteuid() {
		b.View.Add(b.home, Entry{Access: Hidden})
	}
}

func (b *builder) addSystemSecrets() {
	for _, pattern := range b.System.Secrets {
		matches, _ := filepath.Glob(pattern)
		for _, path := range matches {
			if unix.Access(path, unix.R_OK) == nil && !b.mayShowSecret(path) {
				b.secrets = append(b.secrets, paths.Real(path))
			}
		}
	}
	// The home gets their other settings.
	for _, file := range home.SystemFilesWithCredentials(b.System.Etc) {
		b.secrets = append(b.secrets, paths.Real(file))
	}
}

// mayShowSecret reports whether one of [System.Secrets] holds nothing, and is better shown. To hide
// a file, Landlock needs a rule for each one beside it, so whatever a package later put
// into /etc would be unreadable.
func (b *builder) mayShowSecret(path string) bool {
	return b.Packages.Method == packages.Installer && !b.Can.Mount && holdsNoSecret(path)
}

func holdsNoSecret(path string) bool {
	if entries, err := os.ReadDir(path); err == nil {
		return len(entries) == 0
	}
	text, err := os.ReadFile(path)
	if err != nil || len(text) == 0 || !strings.Contains(filepath.Base(path), "shadow") {
		return err == nil && len(text) == 0
	}
	return !slices.ContainsFunc(strings.Split(string(text), "\n"), func(line string) bool {
		_, rest, _ := strings.Cut(line, ":")
		hash, _, _ := strings.Cut(rest, ":")
		return strings.Trim(hash, "!*x") != ""
	})
}

// addOwnProgram puts one of the spec's programs first on PATH.
func (b *builder) addOwnProgram(program string) error {
	path, err := filepath.Abs(program)
	if err != nil {
		return err
	}
	if _, err := os.Stat(path); err != nil {
		return err
	}
	b.tools.addProgram(path)
	resolved := b.resolver.Resolve(path)
	if !b.View.Reaches(resolved) {
		return errors.New("it leads to a directory that sandboxes may not see: install it outside the workspace and the state directory")
	}
	name := filepath.Base(path)
	if _, taken := b.Programs[name]; taken {
		return nil
	}
	b.Programs[name] = path
	return os.Symlink(path, b.supportFile("bin", name))
}

// copySSHIncludes replaces each file that ssh's settings include with a copy that
// the user owns. In a user namespace root's files seem to be nobody's, and ssh
// refuses to include those.
func (b *builder) copySSHIncludes(config string, depth int) error {
	const maxDepth = 16 // as in ssh
	text, _ := paths.ReadRegular(os.OpenFile, config, 1<<20)
	var included []string
	for line := range strings.Lines(string(text)) {
		words := strings.FieldsFunc(line, func(r rune) bool { return strings.ContainsRune(" \t\r\n=\"", r) })
		if len(words) < 2 || !strings.EqualFold(words[0], "include") || depth == maxDepth {
			continue
		}
		for _, pattern := range words[1:] {
			matches, _ := filepath.Glob(paths.From(b.System.Etc+"/ssh", pattern))
			included = append(included, matches...)
		}
	}
	for _, path := range included {
		path = paths.Real(path)
		content, err := paths.ReadRegular(os.OpenFile, path, 1<<20)
		if err != nil || b.View.AccessTo(path) != Read {
			continue
		}
		if err := b.replaceFile(path, content); err != nil {
			return err
		}
		if err := b.copySSHIncludes(path, depth+1); err != nil {
			return err
		}
	}
	return nil
}

// replaceFile shows content at path.
func (b *builder) replaceFile(path string, content []byte) error {
	source := b.supportFile("file-" + strconv.Itoa(len(b.View.Entries)))
	b.View.Add(path, Entry{Read, source})
	return os.WriteFile(source, content, 0o644)
}
