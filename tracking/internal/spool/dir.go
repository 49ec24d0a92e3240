// Package spool records all that tmux panes print, and reads it back by offset.
//
// A pane's spool is a ring of files, written by a script that outlives this
// program. The script is fed by tmux's pipe-pane or, where that is taken or cannot
// reach our files, by a tap: a second tmux client. A spool on another machine is
// read from a local mirror. [Dir] and [Spool] behave alike in all three cases.
//
// A sandbox can write its spools, so every file in a Dir is untrusted.
package spool

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"sync"
	"syscall"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/shellquote"
	"github.com/tmux-mcp/tmux-mcp/spawn"
	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
	"github.com/tmux-mcp/tmux-mcp/tracking/internal/notify"
	"github.com/tmux-mcp/tmux-mcp/tracking/internal/shell"
)

//go:embed scripts/*
var ownScripts embed.FS

// scripts returns this package's scripts and the shell's, by name, and the name of
// their directory. That is a digest, so that a running pane keeps its own release's.
var scripts = sync.OnceValues(func() (map[string]string, string) {
	all, digest := map[string]string{}, sha256.New()
	for _, files := range []embed.FS{ownScripts, shell.Scripts} {
		entries, _ := files.ReadDir("scripts") // embedded files cannot fail
		for _, entry := range entries {
			text, _ := files.ReadFile("scripts/" + entry.Name())
			all[entry.Name()] = string(text)
			digest.Write(text)
		}
	}
	return all, fmt.Sprintf("hooks-%x", digest.Sum(nil)[:5])
})

// Config says where a tmux server's spools are.
type Config struct {
	Tmux *tmuxsvc.Server
	// Starter runs processes where the server runs.
	Starter spawn.Starter
	// Local is the existing directory in which we read spools. Shared says that the
	// server is known to see it.
	Local  string
	Shared bool
	// Remote is the prefix of the directory's path on the server's machine, if that is not this one.
	Remote string
	// Private is an existing directory that no sandbox can reach.
	Private string
	// RingBytes is how much each spool keeps at least. All spools together are limited to twice that.
	RingBytes int64
	Watcher   *notify.Watcher
}

// Dir is the directory that we share with a tmux server and its shells. It holds
// the scripts and, for each pane, its spool and its next command.
type Dir struct {
	cfg  Config
	root *os.Root
	// path is the directory as cfg.Starter's processes see it.
	path                string
	remote, unreachable bool

	// ctx ends with Close, which then waits for the mirrors and taps.
	ctx     context.Context
	cancel  context.CancelFunc
	mu      sync.Mutex
	workers sync.WaitGroup
	taps    sync.Map // by Key, the func() that stops it
}

// Open prepares the directory.
func Open(ctx context.Context, cfg Config) (d *Dir, err error) {
	d = &Dir{cfg: cfg, path: cfg.Local, remote: cfg.Remote != ""}
	d.root, err = os.OpenRoot(cfg.Local)
	if err != nil {
		return nil, err
	}
	if d.remote {
		err = d.installRemotely(ctx)
	}
	if err == nil && !cfg.Shared {
		d.unreachable, err = d.probe(ctx)
	}
	if err != nil {
		_ = d.root.Close()
		return nil, err
	}
	if d.unreachable {
		d.path, d.cfg.Starter, d.remote = cfg.Local, spawn.Local{}, false
	}
	d.ctx, d.cancel = context.WithCancel(context.Background())
	return d, nil
}

// Close stops the taps and the mirrors. Recording through tmux's pipe-pane continues.
func (d *Dir) Close() {
	d.mu.Lock()
	d.cancel()
	d.mu.Unlock()
	d.workers.Wait()
	_ = d.root.Close()
}

// background runs work in a goroutine that Close waits for, unless it has been called.
func (d *Dir) background(work func()) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.ctx.Err() == nil {
		d.workers.Go(work)
	}
	return d.ctx.Err() == nil
}

// Reachable is false for a server in another container, or another user's. Its
// shells cannot read the directory, and we can neither see nor signal its processes.
func (d *Dir) Reachable() bool { return !d.unreachable }

// probe has the server write a file in the directory, and looks for it.
func (d *Dir) probe(ctx context.Context) (unreachable bool, err error) {
	name := "probe"
	if !d.remote {
		name += "-" + rand.Text()[:8]
		defer func() { _ = d.root.Remove(name) }()
	}
	err = d.cfg.Tmux.Deliver(ctx, tmuxsvc.PaneID{}, "", tmuxsvc.File{Path: path.Join(d.path, name), Content: name})
	_, refused := errors.AsType[*tmuxsvc.Error](err)
	switch {
	case errors.Is(err, tmuxsvc.ErrNoServer):
		return false, nil // we will be the ones to start it
	case refused && !errors.Is(err, tmuxsvc.ErrDisconnected):
		return true, nil
	case err != nil || d.remote:
		return false, err
	}
	_, err = d.root.ReadFile(name)
	return err != nil, nil
}

// Base is the path of a pane's spool as the server sees it, and the start of its other files' paths.
func (d *Dir) Base(key Key) string { return path.Join(d.path, string(key)) }

// Scripts returns the directory of the scripts as the server sees it, and puts them
// there if they are missing.
func (d *Dir) Scripts() (string, error) {
	all, name := scripts()
	if _, err := d.root.Lstat(path.Join(name, "spool.sh")); err == nil || d.remote {
		return path.Join(d.path, name), nil
	}
	draft := "draft-" + rand.Text()[:8]
	defer func() { _ = d.root.RemoveAll(draft) }()
	err := d.root.Mkdir(draft, 0o700)
	for file, text := range all {
		if err == nil {
			err = d.write(path.Join(draft, file), text, os.O_EXCL)
		}
	}
	if err == nil {
		err = d.root.Rename(draft, name)
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return "", fmt.Errorf("install the shell hooks: %w", err)
	}
	return path.Join(d.path, name), nil
}

// installRemotely makes a private directory on the other machine, with the scripts in it.
func (d *Dir) installRemotely(ctx context.Context) error {
	all, name := scripts()
	var program, out strings.Builder
	fmt.Fprintf(&program, `set -e; umask 077; dir=%s-$(id -u); mkdir -p "$dir"
[ -O "$dir" ] && [ ! -L "$dir" ] || { echo "$dir belongs to someone else" >&2; exit 1; }
cd "$dir"; mkdir -p %[2]s; cd %[2]s
`, shellquote.Word(d.cfg.Remote), name)
	for file, text := range all {
		fmt.Fprintf(&program, "[ -f %[1]s ] || { printf %%s %[2]s >$$; mv $$ %[1]s; }\n", file, shellquote.Word(text))
	}
	program.WriteString(`printf '\n%s' "$dir"` + "\n")
	if err := spawn.Run(ctx, d.cfg.Starter, []string{"sh"}, strings.NewReader(program.String()), &out); err != nil {
		return fmt.Errorf("prepare a directory on the host: %w", err)
	}
	// The login shell's rc file may have printed something first.
	d.path = out.String()[strings.LastIndexByte(out.String(), '\n')+1:]
	return nil
}

// Stage writes a delivery's files. It returns those that only the tmux server can write, for
// the caller to send with the delivery's input.
func (d *Dir) Stage(key Key, delivery shell.Delivery) (files []tmuxsvc.File, err error) {
	stage := func(suffix, content, terminator string, flag int) {
		switch {
		case content == "" || err != nil:
		case d.remote:
			// A failed write leaves a request empty, and then the key does nothing.
			files = append(files, tmuxsvc.File{Path: d.Base(key) + suffix, Content: content, Unchecked: suffix == shell.RequestSuffix})
		default:
			err = d.write(string(key)+suffix, content+terminator, flag)
		}
	}
	stage(delivery.ScriptSuffix, delivery.Script, "", os.O_TRUNC)
	// A NUL ends the request, because truncating a file makes ext4 flush it.
	stage(shell.RequestSuffix, delivery.Request, "\x00", 0)
	return files, err
}

func (d *Dir) write(name, content string, flag int) error {
	file, err := d.openRegular(name, os.O_WRONLY|os.O_CREATE|flag)
	if err != nil {
		return err
	}
	_, err = io.WriteString(file, content)
	return errors.Join(err, file.Close())
}

// Keys returns the key of each pane that has a file here or in the private directory.
func (d *Dir) Keys() (keys []Key) {
	names := d.list(".")
	private, _ := os.ReadDir(d.cfg.Private)
	for _, entry := range private {
		names = append(names, entry.Name())
	}
	for _, name := range names {
		if key, ok := ParseKey(strings.TrimSuffix(name, path.Ext(name))); ok {
			keys = append(keys, key)
		}
	}
	return keys
}

// Remove deletes the files of panes that are gone.
func (d *Dir) Remove(ctx context.Context, keys []Key) {
	argv := []string{"rm", "-rf", "--"}
	for _, key := range keys {
		_ = os.Remove(d.tapPath(key))
		for _, suffix := range []string{shell.RequestSuffix, ".sh", ".state", ""} {
			_ = d.root.RemoveAll(string(key) + suffix)
			argv = append(argv, d.Base(key)+suffix)
		}
	}
	if d.remote && len(keys) > 0 {
		_ = spawn.Run(ctx, d.cfg.Starter, argv, nil, nil) // whatever stays is in a temporary directory
	}
}

// openRegular opens a file that a sandbox may have swapped for a FIFO or a device.
func (d *Dir) openRegular(name string, flag int) (*os.File, error) {
	file, err := d.root.OpenFile(name, flag|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0o600)
	if err != nil {
		return nil, err
	}
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		_ = file.Close()
		return nil, fmt.Errorf("%s is not a regular file", file.Name())
	}
	return file, nil
}

// list lists a directory that a sandbox may have swapped or flooded.
func (d *Dir) list(name string) []string {
	dir, err := d.root.OpenFile(name, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(100_000)
	return names
}
