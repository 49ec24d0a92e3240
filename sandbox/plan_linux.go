package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/tmux-mcp/tmux-mcp/internal/elfdeps"
)

// Paths that exist only in the namespaces tier.
const (
	insideSupport = "/.sandbox"
	insideSockets = "/run/sandbox"
)

// systemDirs are what every sandbox on this machine's root may read.
var systemDirs = []string{
	"/usr", "/etc", "/opt", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32",
	"/nix/store", "/gnu/store", "/run/current-system/sw", "/snap", "/var/lib/dpkg",
}

// hardwareDirs tell runtimes how many CPUs and what pages there are.
var hardwareDirs = []string{"/sys/devices/system", "/sys/kernel/mm"}

// systemSecrets belong to root, who could read them without any capability.
var systemSecrets = []string{
	"/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-", "/etc/security/opasswd", "/etc/sudoers", "/etc/sudoers.d",
	"/etc/ssh/ssh_host_*_key", "/etc/ssl/private", "/etc/pki/tls/private", "/etc/letsencrypt", "/etc/krb5.keytab",
	"/etc/wireguard", "/etc/NetworkManager/system-connections", "/etc/kubernetes", "/etc/rancher", "/etc/credstore*",
}

// plan is one sandbox worked out for one tier: what it sees, and what its
// processes start with.
type plan struct {
	Spec
	place    place
	tier     Tier
	abi      int
	view     view
	env      environment
	programs map[string]string
	// sharesTmp says that /tmp is the surrounding container's.
	sharesTmp bool
}

func newPlan(ctx context.Context, at place, r record, tier Tier, env environment) (*plan, error) {
	p := &plan{Spec: r.Spec, place: at, tier: tier, abi: landlockABI(r.Spec.pretend), programs: map[string]string{}}
	p.env = maps.Clone(env)
	for _, root := range p.roots() {
		p.view.add(root.Path, root.Path, accessTo(root))
	}
	if common := gitCommonDir(p.Workspace); common != "" && !p.view.shows(common) && !withinAny(common, p.Hidden) {
		p.view.add(common, common, accessTo(Mount{ReadOnly: p.Mode != ReadWrite}))
	}
	for _, dir := range hardwareDirs {
		p.view.addIfPresent(dir, dir, readable)
	}
	p.addPrivateDirs(r.SocketDir)
	addRoot := p.addMachine
	if p.Image.Root != "" {
		addRoot = p.addImage
	}
	if err := addRoot(ctx); err != nil {
		return nil, err
	}
	p.finishEnvironment()
	return p, p.hide()
}

func accessTo(m Mount) access {
	if m.ReadOnly {
		return readable
	}
	return writable
}

// support returns the path inside of a file that we provide.
func (p *plan) support(names ...string) string {
	if p.tier == Namespaces {
		return filepath.Join(insideSupport, filepath.Join(names...))
	}
	return p.place.support(names...)
}

func (p *plan) addPrivateDirs(socketDir string) {
	at := p.place
	p.view.add(at.home(), at.home(), writable)
	p.view.add(at.shared(), at.shared(), writable)
	if p.tier == Namespaces {
		// On disk: a tmpfs would count against the memory limit for good.
		p.view.add("/tmp", at.tmp(), writable)
		p.view.add("/var/tmp", at.tmp(), writable)
		p.view.add(socketDir, at.sockets(), writable)
		p.view.add(p.support("bin"), at.support("bin"), readable)
		return
	}
	p.view.add(socketDir, socketDir, writable)
	p.view.add(at.tmp(), at.tmp(), writable)
	p.view.add(at.support(), at.support(), readable)
	p.env["TMPDIR"] = at.tmp()

	// Many programs ignore TMPDIR, and our image's /tmp holds nobody else's files.
	inTmp := func(path string) bool { return within(path, "/tmp") }
	p.sharesTmp = p.InImage && !inTmp(socketDir) && !slices.ContainsFunc(p.Hidden, inTmp) &&
		!slices.ContainsFunc(p.roots(), func(m Mount) bool { return m.ReadOnly && inTmp(m.Path) })
	if p.sharesTmp {
		p.view.addIfPresent("/tmp", "/tmp", writable)
	}
}

// addMachine gives the sandbox this machine's system and toolchains.
func (p *plan) addMachine(ctx context.Context) error {
	for _, dir := range systemDirs {
		if !p.view.shows(dir) {
			p.view.addIfPresent(dir, dir, readable)
		}
	}
	p.hideHome()
	// Often a link into /run.
	p.offer(realPath("/etc/resolv.conf"))
	p.addToolchains()
	for _, name := range certificateVariables {
		if path := os.Getenv(name); p.offer(path) {
			p.env[name] = path
		}
	}
	for _, program := range p.Programs {
		if err := p.addProgram(ctx, program); err != nil {
			return fmt.Errorf("make %s run in the sandbox: %w", program, err)
		}
	}
	return nil
}

// hideHome covers a home that lies in a system directory, as /opt/jenkins does.
// A daemon's account may name the likes of /usr/sbin, which is not its own.
func (p *plan) hideHome() {
	home, err := os.UserHomeDir()
	if err != nil {
		return
	}
	home = realPath(home)
	var stat unix.Stat_t
	if around := p.view.at(home).path; around != home && slices.Contains(systemDirs, around) &&
		unix.Stat(home, &stat) == nil && int(stat.Uid) == os.Geteuid() {
		p.view.add(home, home, hidden)
	}
}

// offer makes a path readable unless that would show more than was meant, and
// reports whether the sandbox can now see it.
func (p *plan) offer(path string) bool {
	if !filepath.IsAbs(path) || !exists(path) {
		return false
	}
	path = filepath.Clean(path)
	if p.view.shows(path) {
		return true
	}
	source := realPath(path)
	home, _ := os.UserHomeDir()
	for _, precious := range append([]string{realPath(home), "/tmp", "/run", "/var", "/home", "/dev", "/proc"}, p.Hidden...) {
		if within(precious, source) {
			return false
		}
	}
	if withinAny(source, p.Hidden) || p.controls(path) {
		return false
	}
	p.view.add(path, source, readable)
	return true
}

func (p *plan) addProgram(ctx context.Context, program string) error {
	path, err := filepath.Abs(program)
	if err != nil {
		return err
	}
	source, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	if (!withinAny(source, systemDirs) || !p.view.shows(source)) && !p.controls(path) {
		p.addToolchain(filepath.Dir(source))
		p.offer(source)
		deps, _ := elfdeps.Of(ctx, source) // a script has none
		p.offer(deps.Loader)
		for _, library := range deps.Libraries {
			p.offer(library.Path)
		}
	}
	if !p.view.shows(source) {
		return errors.New("it leads to a directory that sandboxes may not see: install it outside the workspace and the state directory")
	}
	name := filepath.Base(path)
	if !withinAny(path, systemDirs) || !p.view.shows(path) {
		path = source
	}
	if _, taken := p.programs[name]; taken {
		return nil
	}
	p.programs[name] = path
	return os.Symlink(path, p.place.support("bin", name))
}

// hide covers the hidden paths that the view would otherwise show.
func (p *plan) hide() error {
	if p.tier == Container {
		return nil
	}
	paths := slices.Clone(p.Hidden)
	if p.Image.Root == "" {
		for _, pattern := range systemSecrets {
			matches, _ := filepath.Glob(pattern)
			for _, path := range matches {
				if unix.Access(path, unix.R_OK) == nil {
					paths = append(paths, realPath(path))
				}
			}
		}
	}
	// Sorted, so that a hidden directory settles everything below it.
	for _, path := range sortedSet(paths) {
		around := p.view.at(path)
		if around.access == hidden || around.source != around.path {
			continue
		}
		if !exists(path) {
			return fmt.Errorf("%s must be hidden from the sandbox, but lies in %s and does not exist yet: create it, or keep it elsewhere", path, around.path)
		}
		p.view.add(path, path, hidden)
	}
	return nil
}

func (p *plan) spawnerConfig() spawnerConfig {
	config := spawnerConfig{Env: p.env.list(), Dir: p.Workspace}
	if p.tier == Namespaces {
		config.Inside = &insideConfig{ABI: p.abi, Proxy: len(p.Network.Allow) > 0}
		config.Inside.Pinned, config.Inside.Sealed = p.guardedPaths()
	}
	return config
}

type access int

const (
	hidden access = iota
	readable
	writable
)

// exposure shows source at path, or hides path.
type exposure struct {
	path, source string
	access       access
}

// view is what a sandbox sees of the file system: for each path, the deepest
// exposure that contains it. It is sorted with parents first.
type view []exposure

func (v *view) add(path, source string, a access) {
	*v = append(*v, exposure{path, source, a})
	slices.SortStableFunc(*v, func(a, b exposure) int {
		return cmp.Compare(strings.Count(a.path, "/"), strings.Count(b.path, "/"))
	})
}

func (v *view) addIfPresent(path, source string, a access) {
	if exists(source) {
		v.add(path, source, a)
	}
}

// at returns the exposure that decides path; without one, path is hidden. Of
// two for the same path, the first added decides.
func (v view) at(path string) exposure {
	var found exposure
	for _, e := range v {
		if within(path, e.path) && e.path != found.path {
			found = e
		}
	}
	return found
}

// shows reports whether path means the same inside as outside.
func (v view) shows(path string) bool {
	e := v.at(path)
	return e.access != hidden && (e.source == e.path || e.source == realPath(e.path))
}

func (v view) writes(path string) bool { return v.shows(path) && v.at(path).access == writable }

func (v view) visible() []string {
	var sources []string
	for _, e := range v {
		if e.access != hidden {
			sources = append(sources, e.source)
		}
	}
	return sortedSet(sources)
}
