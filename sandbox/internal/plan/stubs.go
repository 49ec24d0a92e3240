package plan

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/paths"
	"github.com/tmux-mcp/tmux-mcp/internal/sys/shellquote"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/service"
)

// Files in the support directory's bin.
const (
	stubProgram = ".tmux-mcp"
	stubAddress = ".services.json"
)

// ServiceSocket is the name in Dirs.Sockets of the socket that stubs call.
const ServiceSocket = ".services"

// stubWriter puts the programs on PATH that stand in for git's helpers, the package managers and sudo.
type stubWriter struct {
	*viewBuilder
	// command starts this program as a stub. A service's name follows it.
	command []string
}

func addStubs(ctx context.Context, p *viewBuilder) error {
	w := &stubWriter{viewBuilder: p}
	if err := w.addServices(ctx); err != nil {
		return err
	}
	if err := w.addGitStubs(ctx); err != nil {
		return err
	}
	return w.addPackageStubs()
}

// addServices makes this program and the address of the keeper's services available inside.
func (w *stubWriter) addServices(ctx context.Context) error {
	w.Services = service.Address{Socket: filepath.Join(w.SocketDir, ServiceSocket), Key: rand.Text()}
	address, _ := json.Marshal(w.Services) // strings always encode
	if err := os.WriteFile(w.supportFile("bin", stubAddress), address, 0o600); err != nil {
		return err
	}
	argv, err := w.addSelf(ctx)
	if err != nil {
		return fmt.Errorf("make this program run in the sandbox: %w", err)
	}
	w.command = slices.Concat(argv, []string{service.Role, w.Support("bin", stubAddress)})
	return nil
}

// addStub puts a program on PATH that calls a service, with args before its own arguments.
func (w *stubWriter) addStub(program, serviceName string, args ...string) error {
	return writeWrapper(w.supportFile("bin", program), slices.Concat(w.command, []string{serviceName}, args), `"$@"`)
}

// writeWrapper writes a script that runs argv. more is shell text for the arguments that follow.
func writeWrapper(path string, argv []string, more string) error {
	return os.WriteFile(path, []byte("#!/bin/sh\nexec "+shellquote.Line(argv...)+" "+more+"\n"), 0o700)
}

// addSelf returns the command line that runs this program inside.
func (w *stubWriter) addSelf(ctx context.Context) ([]string, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	own, inside := w.supportFile("bin", stubProgram), w.Support("bin", stubProgram)
	// A hard link keeps working after an upgrade has replaced the file.
	switch {
	case os.Link(self, own) == nil:
		self = own
	case !paths.Exists(self):
		if err := copyRunningProgram(own); err != nil {
			return nil, err
		}
		self = own
	case w.Can.Mount:
		inside = w.Support(stubProgram)
	default:
		inside = self
	}
	if w.Spec.Image.Root != "" {
		return w.AddPortable(ctx, stubProgram, self)
	}
	if self != own && !w.View.Shows(inside) {
		w.View.Add(inside, Entry{Read, self})
	}
	return []string{inside}, nil
}

func copyRunningProgram(to string) error {
	from, err := os.Open("/proc/self/exe")
	if err != nil {
		return err
	}
	defer from.Close()
	file, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o700)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(file, from)
	return err
}
