package tracking

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"

	"github.com/tmux-mcp/tmux-mcp/internal/shellquote"
	"github.com/tmux-mcp/tmux-mcp/spawn"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

//go:embed hooks/*
var scripts embed.FS

func script(name string) string {
	text, _ := scripts.ReadFile("hooks/" + name) // the names are constants
	return string(text)
}

func scriptNames() []string {
	entries, _ := scripts.ReadDir("hooks")
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names
}

// scriptsDir is named for its contents, so that panes started by another
// release keep the scripts that they know.
var scriptsDir = sync.OnceValue(func() string {
	var all []string
	for _, name := range scriptNames() {
		all = append(all, script(name))
	}
	return "hooks-" + digest(all...)
})

func digest(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:5])
}

// site is the directory that we share with a tmux server and its shells. It
// holds our scripts and, for each pane, its spool and its next command.
type site struct {
	// dir is its path for the server, and starter runs processes that see it.
	dir     string
	starter spawn.Starter
	// root, at readDir, is where we read spools: dir itself, or its mirror.
	root    *os.Root
	readDir string
	// remote means that dir is on another machine.
	remote bool
	// apart means that the server cannot reach dir, being in another container
	// or another user's. Its panes are tapped and their commands typed.
	apart bool
}

// openSite returns the server's site, making it on first use.
func (s *Server) openSite(ctx context.Context) (*site, error) {
	s.siting.Lock()
	defer s.siting.Unlock()
	if s.ctx.Err() != nil {
		return nil, ErrClosed
	} else if s.site != nil {
		return s.site, nil
	}
	st := &site{starter: s.cfg.Starter, readDir: s.cfg.SharedDir, remote: s.cfg.RemoteTemp != ""}
	if st.readDir == "" {
		st.readDir = filepath.Join(s.dir, "spools")
		if err := os.MkdirAll(st.readDir, 0o700); err != nil {
			return nil, err
		}
	}
	st.dir = st.readDir
	var err error
	if st.root, err = os.OpenRoot(st.readDir); err != nil {
		return nil, err
	}
	if st.remote {
		st.dir, err = installRemotely(ctx, st.starter, path.Join(s.cfg.RemoteTemp, "tmux-mcp-"+s.owner))
	}
	if err == nil && s.cfg.SharedDir == "" {
		st.apart, err = st.outOfReach(ctx, s.tmux)
	}
	if err != nil {
		_ = st.root.Close()
		return nil, err
	}
	if st.apart {
		st.dir, st.starter, st.remote = st.readDir, spawn.Local{}, false
	}
	s.site = st
	return st, nil
}

// outOfReach has the server write a file in the site, and looks for it.
func (st *site) outOfReach(ctx context.Context, tmux *tmuxsvc.Server) (bool, error) {
	name := "probe"
	if !st.remote {
		name += "-" + rand.Text()[:8]
		defer func() { _ = st.root.Remove(name) }()
	}
	err := tmux.Deliver(ctx, tmuxsvc.PaneID{}, "", tmuxsvc.File{Path: path.Join(st.dir, name), Content: name})
	_, refused := errors.AsType[*tmuxsvc.Error](err)
	switch {
	case errors.Is(err, tmuxsvc.ErrNoServer):
		return false, nil // we will be the ones to start it
	case refused && !errors.Is(err, tmuxsvc.ErrDisconnected):
		return true, nil
	case err != nil || st.remote:
		return false, err
	}
	_, err = st.root.ReadFile(name)
	return err != nil, nil
}

func (st *site) scriptPath(name string) string { return path.Join(st.dir, scriptsDir(), name) }

// base is the path of a pane's spool, and the stem of its other files.
func (st *site) base(key spoolKey) string { return path.Join(st.dir, string(key)) }

// install puts the scripts in place, unless they are there already.
func (st *site) install() error {
	if _, err := st.root.Lstat(path.Join(scriptsDir(), "spool.sh")); err == nil || st.remote {
		return nil
	}
	draft := "draft-" + rand.Text()[:8]
	defer func() { _ = st.root.RemoveAll(draft) }()
	err := st.root.Mkdir(draft, 0o700)
	for _, name := range scriptNames() {
		if err == nil {
			err = st.write(path.Join(draft, name), script(name), os.O_EXCL)
		}
	}
	if err == nil {
		if err = st.root.Rename(draft, scriptsDir()); errors.Is(err, fs.ErrExist) {
			err = nil
		}
	}
	if err != nil {
		return fmt.Errorf("install the shell hooks: %w", err)
	}
	return nil
}

// installRemotely makes a private directory on the far side, puts the scripts
// in it and returns its path.
func installRemotely(ctx context.Context, starter spawn.Starter, stem string) (string, error) {
	var program strings.Builder
	fmt.Fprintf(&program, `set -e; umask 077; dir=%s-$(id -u); mkdir -p "$dir"
[ -O "$dir" ] && [ ! -L "$dir" ] || { echo "$dir belongs to someone else" >&2; exit 1; }
cd "$dir"; mkdir -p %[2]s; cd %[2]s
`, shellquote.Word(stem), scriptsDir())
	for _, name := range scriptNames() {
		fmt.Fprintf(&program, "[ -f %[1]s ] || { printf %%s %[2]s >$$; mv $$ %[1]s; }\n", name, shellquote.Word(script(name)))
	}
	program.WriteString(`printf '\n%s' "$dir"` + "\n")
	var out strings.Builder
	if err := spawn.Run(ctx, starter, []string{"sh"}, strings.NewReader(program.String()), &out); err != nil {
		return "", fmt.Errorf("prepare a directory on the host: %w", err)
	}
	// The login shell's rc file may have printed something first.
	return out.String()[strings.LastIndexByte(out.String(), '\n')+1:], nil
}

func (st *site) write(name, content string, flag int) error {
	file, err := openRegular(st.root, name, os.O_WRONLY|os.O_CREATE|flag)
	if err != nil {
		return err
	}
	_, err = io.WriteString(file, content)
	return errors.Join(err, file.Close())
}

// stage writes a delivery's files, or returns them for the far server to write.
func (st *site) stage(key spoolKey, d delivery) ([]tmuxsvc.File, error) {
	var files []tmuxsvc.File
	var err error
	if d.script != "" {
		files = append(files, tmuxsvc.File{Path: st.base(key) + ".sh", Content: d.script})
		if !st.remote {
			err = st.write(string(key)+".sh", d.script, os.O_TRUNC)
		}
	}
	if d.request != "" && err == nil {
		// A failed write leaves it empty, and then the key does nothing.
		files = append(files, tmuxsvc.File{Path: st.base(key) + ".cmd", Content: d.request, Unchecked: true})
		if !st.remote {
			// It ends at a NUL because truncating a file makes ext4 flush it.
			err = st.write(string(key)+".cmd", d.request+"\x00", 0)
		}
	}
	if !st.remote {
		files = nil
	}
	return files, err
}

// remove deletes all that belongs to panes that are gone.
func (st *site) remove(ctx context.Context, keys []spoolKey) {
	argv := []string{"rm", "-rf", "--"}
	for _, key := range keys {
		for _, suffix := range []string{".cmd", ".sh", ".state", ""} {
			_ = st.root.RemoveAll(string(key) + suffix)
			argv = append(argv, st.base(key)+suffix)
		}
	}
	if st.remote && len(keys) > 0 {
		_ = spawn.Run(ctx, st.starter, argv, nil, nil)
	}
}
