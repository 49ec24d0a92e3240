package docker

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/tmux-mcp/tmux-mcp/internal/appliance"
	"github.com/tmux-mcp/tmux-mcp/internal/sys/elfdeps"
)

// terminals are the TERM values of panes, and of the terminals that people attach from.
const terminals = `ansi dumb linux vt100 vt220 screen screen-256color tmux tmux-256color xterm xterm-256color`

var terminfoDirs = []string{"/etc/terminfo", "/lib/terminfo", "/usr/share/terminfo"}

// certificates are where the distributions keep their bundle of authorities.
var certificates = []string{"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}

func (c contents) matchesHost() bool { return runtime.GOOS == "linux" && c.arch == runtime.GOARCH }

// addHostSystem builds a minimal system from this machine's programs.
func (c contents) addHostSystem(ctx context.Context, binary string) error {
	if !c.matchesHost() {
		return fmt.Errorf("this machine has no programs for linux/%s: name a base that has a shell and tmux", c.arch)
	}
	deps, err := elfdeps.Of(ctx, binary)
	if err != nil {
		return err
	}
	c.addLibraries(deps)
	c.symlink("/bin", "usr/bin")
	c.directory("/root", 0o700)
	for _, bundle := range certificates {
		if _, err := os.Stat(bundle); err == nil {
			c.copy(bundle, 0o644, bundle)
		}
	}
	return c.addHostTools(ctx)
}

// findProgram fails for a script, whose dependencies are unknown.
func findProgram(ctx context.Context, name string) (file string, deps elfdeps.Deps, err error) {
	file, err = exec.LookPath(name)
	if err != nil {
		return "", deps, err
	}
	file, err = filepath.EvalSymlinks(file)
	if err != nil {
		return "", deps, err
	}
	deps, err = elfdeps.Of(ctx, file)
	return file, deps, err
}

// addLibraries puts libraries in the directory of their loader, which searches it by default.
func (c contents) addLibraries(deps elfdeps.Deps) {
	if deps.Static() {
		return
	}
	loader, _ := filepath.EvalSymlinks(deps.Loader)
	c.copy(deps.Loader, 0o755, loader)
	for _, library := range deps.Libraries {
		name := path.Join(path.Dir(loader), path.Base(library.Name))
		if _, added := c.entries[name]; !added {
			c.copy(name, 0o755, library.Path)
		}
	}
}

// addHostTmux adds this machine's tmux, with all that it needs.
func (c contents) addHostTmux(ctx context.Context, tmux string) error {
	if !c.matchesHost() {
		return fmt.Errorf("the base has no tmux, and this machine has none for linux/%s: name a base that has it", c.arch)
	}
	file, deps, err := findProgram(ctx, appliance.RealTmux(tmux))
	if err != nil {
		return fmt.Errorf("the base has no tmux, and this machine's cannot be added (%w): install tmux here or in the base", err)
	}
	if c.scratch || deps.Static() {
		c.copy(appliance.TmuxPath, 0o755, file)
		c.addLibraries(deps)
	} else {
		c.addTmuxWithOwnLibc(file, deps)
	}
	c.addTerminfo(append(slices.Clone(terminfoDirs), filepath.Join(file, "../../share/terminfo")))
	return c.addLocale()
}

// addTmuxWithOwnLibc keeps our C library apart from the base's.
func (c contents) addTmuxWithOwnLibc(file string, deps elfdeps.Deps) {
	const (
		libraries = appliance.PrivateDir + "/lib"
		program   = libraries + "/tmux"
		loader    = appliance.PrivateDir + "/loader/tmux" // the process is named after it
	)
	c.copy(program, 0o755, file)
	c.copy(loader, 0o755, deps.Loader)
	for _, library := range deps.Libraries {
		c.copy(path.Join(libraries, path.Base(library.Name)), 0o755, library.Path)
	}
	c.file(appliance.TmuxPath, 0o755, fmt.Appendf(nil,
		"#!/bin/sh\nexport TERMINFO_DIRS=\"${TERMINFO_DIRS:-%s}\"\nexec %s --library-path %s %s \"$@\"\n",
		strings.Join(terminfoDirs, ":"), loader, libraries, program))
}

func (c contents) addTerminfo(from []string) {
	for terminal := range strings.FieldsSeq(terminals) {
		in := func(dir string) string { return path.Join(dir, terminal[:1], terminal) }
		if slices.ContainsFunc(terminfoDirs, func(dir string) bool { return c.baseHas(in(dir)) }) {
			continue
		}
		for _, dir := range from {
			if _, err := os.Stat(in(dir)); err == nil {
				c.copy(in("/usr/share/terminfo"), 0o644, in(dir))
				break
			}
		}
	}
}

// addLocale adds C.UTF-8, without which tmux on glibc refuses to start.
func (c contents) addLocale() error {
	for _, dir := range []string{"/usr/lib/locale/C.utf8", "/usr/lib/locale/C.UTF-8"} {
		_, err := os.Stat(dir)
		if err != nil || c.baseHas(dir) {
			continue
		}
		return filepath.WalkDir(dir+"/", func(name string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				c.copy(name, 0o644, name)
			}
			return err
		})
	}
	return nil
}
