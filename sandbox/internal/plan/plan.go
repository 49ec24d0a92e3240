// Package plan decides what a sandbox sees: which paths are visible or writable,
// and which variables its processes start with. It starts nothing; a tier
// enforces the plan.
//
// [New] lists the rules in order. A path that the user did not name becomes
// visible only through [viewBuilder.showIfSafe].
package plan

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/gitrepo"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/guard"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/packages"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/service"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
)

// Paths that exist only where the tier can mount.
const (
	SupportInside = "/.sandbox"
	SocketsInside = "/run/sandbox"
)

// Dirs are a sandbox's own directories, as they are named outside.
type Dirs struct {
	Home, Shared, Tmp, Sockets string
	// Support is for the files that we provide. The sandbox can only read it.
	Support string
	// Caches holds a directory for each repository, which its worktrees share.
	Caches  string
	History gitrepo.History
}

// Abilities are what the tier can do.
type Abilities struct {
	// Mount says that it can show a file at any path.
	Mount bool
	// Hide says that it can keep a file from being read.
	Hide bool
	// Intercept says that a broker answers system calls.
	Intercept bool
	// Guard says that the broker also makes each change of a file in the workspace, which needs Landlock.
	Guard bool
	// Divert says that the broker can lead a connection to the keeper, which then adds credentials to it.
	Divert bool
}

// Input is what a plan is made from.
type Input struct {
	Spec spec.Spec
	Dirs Dirs
	Can  Abilities
	// System is the machine's system directories. The zero value means [ThisSystem].
	System System
	// ProxyEnv has the sandbox's proxy variables.
	ProxyEnv spec.Env
	// Packages says how the sandbox installs them.
	Packages packages.Config
}

// Plan is one sandbox, worked out for one tier.
type Plan struct {
	Input
	View View
	Env  spec.Env
	// Programs maps the base names of the spec's programs to their paths inside.
	Programs map[string]string
	// SocketDir is Dirs.Sockets as it is named inside.
	SocketDir string
	// Services is where stubs reach the keeper.
	Services service.Address
	// SharesTmp says that /tmp is the surrounding container's.
	SharesTmp bool
	// Cache is the directory of the caches that are shared with other worktrees, or "".
	Cache string
	Git   gitrepo.Layout
	// AddedRoots are the writable mounts that the keeper has made since the start.
	AddedRoots gitrepo.AddedRoots
	// OuterWorkTree is the work tree of which the workspace is a subfolder, or "".
	OuterWorkTree string
	// Tree, unless it is nil, narrows what is readable of OuterWorkTree.
	Tree *gitrepo.Tree
	// Guard says what is guarded, and Writes, unless it is nil, how the broker enforces that.
	Guard  guard.Config
	Writes *Writes
	// Omissions are the user's programs and repositories that were left out.
	Omissions []spec.Omission

	// account is the user's line of /etc/passwd.
	account string
}

// builder has the steps of [New].
type builder struct {
	*viewBuilder
	tools *toolFinder
}

// New makes a plan. It writes the files that the plan needs to Dirs.Support.
func New(ctx context.Context, in Input) (*Plan, error) {
	if in.System.Dirs == nil {
		in.System = ThisSystem
	}
	p := &Plan{Input: in, View: NewView(), Programs: map[string]string{}}
	d := newViewBuilder(p)
	b := &builder{viewBuilder: d, tools: newToolFinder(d)}
	if err := os.MkdirAll(p.supportFile("bin"), 0o700); err != nil {
		return nil, err
	}
	b.Env = baseEnvironment(b.user)
	b.addRoots()
	b.addPrivateDirs()
	if err := b.addRepositories(); err != nil {
		return nil, err
	}
	addRoot := b.addMachine
	if p.Spec.Image.Root != "" {
		addRoot = func() error { return b.addImage(ctx) }
	}
	if err := addRoot(); err != nil {
		return nil, err
	}
	if err := addStubs(ctx, d); err != nil {
		return nil, err
	}
	b.addNamedByRepositories()
	b.finishEnvironment()
	if err := b.addAccount(); err != nil {
		return nil, err
	}
	if err := b.hideSecrets(); err != nil {
		return nil, err
	}
	b.hideTmpParents()
	b.addGuard()
	return p, b.narrowOuterWorkTree()
}

func (b *builder) addRoots() {
	for _, root := range b.Spec.Roots() {
		b.View.Add(root.Path, Entry{Access: accessTo(root.ReadOnly)})
	}
	b.View.AddLinks(AliasLinks(b.Spec))
}

// AliasLinks returns the links by which the spec's aliases lead to the workspace and the mounts.
func AliasLinks(s spec.Spec) (links []paths.Link) {
	for _, alias := range s.Aliases {
		resolved := paths.Resolve(alias)
		if slices.ContainsFunc(s.Roots(), func(root spec.Mount) bool { return root.Path == resolved.Real }) {
			links = append(links, resolved.Links...)
		}
	}
	return links
}

func accessTo(readOnly bool) Access {
	if readOnly {
		return Read
	}
	return Write
}

// Support returns the path inside of a file in Dirs.Support.
func (p *Plan) Support(names ...string) string {
	if p.Can.Mount {
		return filepath.Join(SupportInside, filepath.Join(names...))
	}
	return p.supportFile(names...)
}

func (p *Plan) supportFile(names ...string) string {
	return filepath.Join(p.Dirs.Support, filepath.Join(names...))
}

func (b *builder) addPrivateDirs() {
	dirs := b.Dirs
	b.View.Add(dirs.Home, Entry{Access: Write})
	b.View.Add(dirs.Shared, Entry{Access: Write})
	b.View.Add(b.Support("bin"), Entry{Read, b.supportFile("bin")})
	b.SocketDir = dirs.Sockets
	if b.Can.Mount {
		b.SocketDir = SocketsInside
		// On disk, because a tmpfs would count against the memory limit.
		b.View.Add("/tmp", Entry{Write, dirs.Tmp})
		if filepath.Dir(b.Spec.Workspace) != "/var/tmp" {
			b.View.Add("/var/tmp", Entry{Write, dirs.Tmp})
		}
	}
	b.View.Add(b.SocketDir, Entry{Write, dirs.Sockets})
	if b.Can.Mount {
		return
	}
	b.View.Add(dirs.Tmp, Entry{Access: Write})
	b.Env["TMPDIR"] = dirs.Tmp

	// Many programs ignore TMPDIR, and our image's /tmp holds nobody else's files.
	inTmp := func(path string) bool { return paths.Within(path, "/tmp") }
	readOnlyInTmp := func(m spec.Mount) bool { return m.ReadOnly && inTmp(m.Path) }
	b.SharesTmp = b.Spec.InImage && !inTmp(dirs.Sockets) && !slices.ContainsFunc(b.Spec.Hidden, inTmp) &&
		!slices.ContainsFunc(b.Spec.Roots(), readOnlyInTmp)
	if b.SharesTmp {
		b.View.Add("/tmp", Entry{Access: Write})
	}
}

// hideTmpParents makes read-only the directories in the private /tmp that only
// lead to something of this machine's. A file written there would seem to be
// beside the workspace, and would never reach the machine.
func (b *builder) hideTmpParents() {
	for _, path := range b.View.Paths() {
		top, e := b.View.At(filepath.Dir(path))
		if e.Source != b.Dirs.Tmp || filepath.Dir(path) == top {
			continue
		}
		for _, dir := range paths.Ancestors(path) {
			if filepath.Dir(dir) == top {
				b.View.Add(dir, Entry{Access: Hidden})
			}
		}
	}
}

// hideSecrets covers the hidden paths that the view would otherwise show.
func (b *builder) hideSecrets() error {
	if !b.Can.Hide {
		return nil
	}
	// Sorted, so that a hidden directory settles everything below it.
	for _, path := range paths.Sorted(slices.Concat(b.Spec.Hidden, b.secrets)) {
		top, _ := b.View.At(path)
		mounted := slices.ContainsFunc(b.Spec.Roots(), func(root spec.Mount) bool { return root.Path == top })
		givenByUser := mounted && !slices.Contains(b.Spec.Hidden, path)
		if !b.View.Shows(path) || givenByUser {
			continue
		}
		if !paths.Exists(path) {
			return fmt.Errorf("%s must be hidden from the sandbox, but lies in %s and does not exist yet: create it, or keep it elsewhere", path, top)
		}
		b.View.Entries[path] = Entry{Access: Hidden}
	}
	return nil
}
