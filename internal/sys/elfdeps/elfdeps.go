// Package elfdeps finds what a program of this machine needs in order to run
// under another root: its loader and its shared libraries.
//
// It asks the program's own loader, which alone knows every search rule of
// glibc or musl. That runs the loader, so never pass a file that a sandbox
// could have written.
package elfdeps

import (
	"bytes"
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"strings"
)

// Deps is what one program needs. It is zero for a static program.
type Deps struct {
	// Loader is the path that the program names as its interpreter.
	Loader string
	// Libraries holds direct and indirect dependencies, without the loader.
	Libraries []Library
}

// Library is one shared library.
type Library struct {
	Name string // what the loader looks for, such as "libc.so.6"
	Path string // where it is here; often a symbolic link
}

// Static reports whether the program needs nothing but the kernel.
func (d Deps) Static() bool { return d.Loader == "" }

// Of returns the dependencies of the ELF program at path.
func Of(ctx context.Context, path string) (Deps, error) {
	// $ORIGIN is the directory of the file itself, not that of a link to it.
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return Deps{}, err
	}
	path, err = filepath.Abs(path)
	if err != nil {
		return Deps{}, err
	}
	loader, err := interpreter(path)
	if err != nil || loader == "" {
		return Deps{}, err
	}
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, loader, "--list", path)
	cmd.Stderr = &stderr
	listing, err := cmd.Output()
	if err != nil {
		return Deps{}, fmt.Errorf("list the libraries of %s: %w: %s", path, err, bytes.TrimSpace(stderr.Bytes()))
	}
	libraries, err := parseListing(string(listing), loader)
	if err != nil {
		return Deps{}, fmt.Errorf("%s: %w", path, err)
	}
	return Deps{Loader: loader, Libraries: libraries}, nil
}

func interpreter(path string) (string, error) {
	file, err := elf.Open(path)
	if err != nil {
		return "", fmt.Errorf("read %s as an ELF program: %w", path, err)
	}
	defer file.Close()
	for _, segment := range file.Progs {
		if segment.Type == elf.PT_INTERP {
			name, err := io.ReadAll(segment.Open())
			return string(bytes.TrimRight(name, "\x00")), err
		}
	}
	return "", nil
}

// parseListing reads lines of the form "NAME => PATH (ADDRESS)". Those without
// an arrow are the loader and the kernel's vDSO.
func parseListing(listing, loader string) ([]Library, error) {
	var libraries []Library
	for line := range strings.Lines(listing) {
		name, path, ok := strings.Cut(strings.TrimSpace(line), " => ")
		if !ok || name == loader {
			continue
		}
		if address := strings.LastIndex(path, " (0x"); address >= 0 {
			path = path[:address]
		}
		if !filepath.IsAbs(path) {
			return nil, errors.New("the library " + name + " is not installed")
		}
		if path != loader {
			libraries = append(libraries, Library{Name: name, Path: filepath.Clean(path)})
		}
	}
	return libraries, nil
}
