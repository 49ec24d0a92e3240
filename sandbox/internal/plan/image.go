package plan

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

	"github.com/tmux-mcp/tmux-mcp/internal/sys/elfdeps"
	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
)

var terminfoDirs = []string{"/etc/terminfo", "/lib/terminfo", "/usr/share/terminfo"}

// addImage makes our programs run under an image's root, which may have another
// C library or none.
func (b *builder) addImage(ctx context.Context) error {
	if !b.imageHas("/bin/sh") {
		return fmt.Errorf("the image %s has no /bin/sh, so it cannot run commands: choose one with a shell", b.Spec.Image.Reference)
	}
	b.addHardware()
	isSelf := b.Spec.Image.Reference == spec.SelfImage
	b.setImageEnvironment(isSelf)
	for _, file := range []string{"/etc/resolv.conf", "/etc/hosts"} {
		if paths.Exists(file) {
			b.View.Add(file, Entry{Read, paths.Real(file)})
		}
	}
	// glibc finds no UTF-8 without it.
	if locale := "/usr/lib/locale/C.utf8"; !b.imageHas(locale) && paths.Exists(locale) {
		b.View.Add(locale, Entry{Access: Read})
	}

	terminfo := slices.Clone(terminfoDirs)
	for i, program := range b.Spec.Programs {
		name := filepath.Base(program)
		if _, taken := b.Programs[name]; taken {
			continue
		}
		if own := b.findInImage(name); own != "" && i > 0 {
			b.Programs[name] = own
			continue
		}
		if isSelf && b.imageHas(program) {
			b.Programs[name] = program
			if err := os.Symlink(program, b.supportFile("bin", name)); err != nil {
				return err
			}
			continue
		}
		if b.controls(paths.Resolve(program)) {
			return fmt.Errorf("%s lies where the sandbox can write: install it outside the workspace", program)
		}
		argv, err := b.AddPortable(ctx, name, program)
		if err != nil {
			return fmt.Errorf("make %s run under the image: %w", program, err)
		}
		if err := writeWrapper(b.supportFile("bin", name), argv, `"$@"`); err != nil {
			return err
		}
		b.Programs[name] = b.Support("bin", name)
		terminfo = append(terminfo, filepath.Join(paths.Real(program), "../../share/terminfo"))
	}

	// The image's own descriptions of terminals come first.
	search := slices.Clone(terminfoDirs)
	for i, dir := range paths.Sorted(terminfo) {
		if inside := b.Support("terminfo", fmt.Sprint(i)); paths.IsDir(dir) {
			b.View.Add(inside, Entry{Read, paths.Real(dir)})
			search = append(search, inside)
		}
	}
	b.Env["TERMINFO_DIRS"] = strings.Join(search, ":")
	return nil
}

func (b *builder) setImageEnvironment(isSelf bool) {
	// Our locales and our PATH mean nothing in another system.
	maps.DeleteFunc(b.Env, func(name, _ string) bool {
		isSystems := strings.HasPrefix(name, "LC_") || name == "LANG" || name == "PATH"
		return isSystems && !isSelf
	})
	for _, name := range slices.Concat(locationVariables, libraryVariables) {
		if value, ok := b.user[name]; ok && isSelf {
			b.Env[name] = value
		}
	}
	b.Env.Set(b.Spec.Image.Env...)
}

// AddPortable shows a program with its own loader and libraries, and returns
// the command line that runs it under any root.
func (p *Plan) AddPortable(ctx context.Context, name, program string) ([]string, error) {
	source := paths.Real(program)
	deps, err := elfdeps.Of(ctx, source)
	if err != nil {
		return nil, errors.Join(errors.New("it must be a compiled program, not a script"), err)
	}
	inside := p.Support("programs", name, "exe", name)
	p.View.Add(inside, Entry{Read, source})
	if deps.Static() {
		return []string{inside}, nil
	}
	// The process is named after its loader, so that takes the program's name.
	loader, libraries := p.Support("programs", name, name), p.Support("programs", name, "lib")
	p.View.Add(loader, Entry{Read, paths.Real(deps.Loader)})
	for _, library := range deps.Libraries {
		p.View.Add(filepath.Join(libraries, filepath.Base(library.Name)), Entry{Read, paths.Real(library.Path)})
	}
	return []string{loader, "--library-path", libraries, inside}, nil
}

// inRoot returns where a path of the sandbox's root is on this machine.
func (p *Plan) inRoot(path string) string {
	if p.Spec.Image.Root == "" {
		return path
	}
	resolved, _ := securejoin.SecureJoin(p.Spec.Image.Root, path)
	return resolved
}

func (p *Plan) imageHas(path string) bool { return paths.Exists(p.inRoot(path)) }

func (p *Plan) findInImage(name string) string {
	for _, dir := range filepath.SplitList(cmp.Or(p.Env["PATH"], DefaultPath)) {
		if path := filepath.Join(dir, name); filepath.IsAbs(path) && p.imageHas(path) {
			return path
		}
	}
	return ""
}
