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

	securejoin "github.com/cyphar/filepath-securejoin"

	"github.com/tmux-mcp/tmux-mcp/internal/elfdeps"
	"github.com/tmux-mcp/tmux-mcp/internal/shellquote"
)

var terminfoDirs = []string{"/etc/terminfo", "/lib/terminfo", "/usr/share/terminfo"}

// addImage makes our programs run under an image's root, which may have another
// C library or none.
func (p *plan) addImage(ctx context.Context) error {
	if !p.imageHas("/bin/sh") {
		return fmt.Errorf("the image %s has no /bin/sh, so it cannot run commands: choose one with a shell", p.Image.Reference)
	}
	// Our locales and our PATH mean nothing there.
	maps.DeleteFunc(p.env, func(name, _ string) bool {
		return strings.HasPrefix(name, "LC_") || name == "LANG" || name == "PATH"
	})
	p.env.set(p.Image.Env...)
	for _, file := range []string{"/etc/resolv.conf", "/etc/hosts"} {
		p.view.addIfPresent(file, realPath(file), readable)
	}
	// glibc finds no UTF-8 without it.
	if locale := "/usr/lib/locale/C.utf8"; !p.imageHas(locale) {
		p.view.addIfPresent(locale, locale, readable)
	}

	terminfo := slices.Clone(terminfoDirs)
	for i, program := range p.Programs {
		name := filepath.Base(program)
		if _, taken := p.programs[name]; taken {
			continue
		}
		if own := p.findInImage(name); own != "" && i > 0 {
			p.programs[name] = own
			continue
		}
		if p.controls(program) {
			return fmt.Errorf("%s lies where the sandbox can write: install it outside the workspace", program)
		}
		argv, err := p.transplant(ctx, name, program)
		if err != nil {
			return fmt.Errorf("make %s run under the image: %w", program, err)
		}
		script := "#!/bin/sh\nexec " + shellquote.Line(argv...) + ` "$@"` + "\n"
		if err := os.WriteFile(p.place.support("bin", name), []byte(script), 0o700); err != nil {
			return err
		}
		p.programs[name] = p.support("bin", name)
		terminfo = append(terminfo, filepath.Join(realPath(program), "../../share/terminfo"))
	}

	// The image's own descriptions of terminals come first.
	search := slices.Clone(terminfoDirs)
	for i, dir := range sortedSet(terminfo) {
		if inside := p.support("terminfo", fmt.Sprint(i)); isDir(dir) {
			p.view.add(inside, realPath(dir), readable)
			search = append(search, inside)
		}
	}
	p.env["TERMINFO_DIRS"] = strings.Join(search, ":")
	return nil
}

// transplant exposes a program with its loader and its libraries, and returns
// the command line that runs it under any root.
func (p *plan) transplant(ctx context.Context, name, program string) ([]string, error) {
	source := realPath(program)
	deps, err := elfdeps.Of(ctx, source)
	if err != nil {
		return nil, errors.Join(errors.New("it must be a compiled program, not a script"), err)
	}
	inside := p.support("programs", name, "exe", name)
	p.view.add(inside, source, readable)
	if deps.Static() {
		return []string{inside}, nil
	}
	// The process is named after its loader, so that takes the program's name.
	loader, libraries := p.support("programs", name, name), p.support("programs", name, "lib")
	p.view.add(loader, realPath(deps.Loader), readable)
	for _, library := range deps.Libraries {
		p.view.add(filepath.Join(libraries, filepath.Base(library.Name)), realPath(library.Path), readable)
	}
	return []string{loader, "--library-path", libraries, inside}, nil
}

// inRoot returns where a path of the sandbox's root is on this machine.
func (p *plan) inRoot(path string) string {
	if p.Image.Root == "" {
		return path
	}
	resolved, _ := securejoin.SecureJoin(p.Image.Root, path)
	return resolved
}

func (p *plan) imageHas(path string) bool { return exists(p.inRoot(path)) }

func (p *plan) findInImage(name string) string {
	for _, dir := range filepath.SplitList(cmp.Or(p.env["PATH"], defaultPath)) {
		if path := filepath.Join(dir, name); filepath.IsAbs(path) && p.imageHas(path) {
			return path
		}
	}
	return ""
}
