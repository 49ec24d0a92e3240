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

// addServices makes this program and the address of the keeper's services available inside.
func (b *builder) addServices(ctx context.Context) error {
	b.Services = service.Address{Socket: filepath.Join(b.SocketDir, ServiceSocket), Key: rand.Text()}
	address, _ := json.Marshal(b.Services) // strings always encode
	if err := os.WriteFile(b.supportFile("bin", stubAddress), address, 0o600); err != nil {
		return err
	}
	argv, err := b.addSelf(ctx)
	if err != nil {
		return fmt.Errorf("make this program run in the sandbox: %w", err)
	}
	b.stubCommand = slices.Concat(argv, []string{service.Role, b.Support("bin", stubAddress)})
	return nil
}

// addStub puts a program on PATH that calls a service, with args before its own arguments.
func (b *builder) addStub(program, serviceName string, args ...string) error {
	script := "#!/bin/sh\nexec " + shellquote.Line(b.stubCommand...) + " " + shellquote.Line(append([]string{serviceName}, args...)...) + ` "$@"` + "\n"
	return os.WriteFile(b.supportFile("bin", program), []byte(script), 0o700)
}

// addSelf returns the command line that runs this program inside.
func (b *builder) addSelf(ctx context.Context) ([]string, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	own, inside := b.supportFile("bin", stubProgram), b.Support("bin", stubProgram)
	// A hard link keeps working after an upgrade has replaced the file.
	switch {
	case os.Link(self, own) == nil:
		self = own
	case !paths.Exists(self):
		if err := copyRunningProgram(own); err != nil {
			return nil, err
		}
		self = own
	case b.Can.Mount:
		inside = b.Support(stubProgram)
	default:
		inside = self
	}
	if b.Spec.Image.Root != "" {
		return b.AddPortable(ctx, stubProgram, self)
	}
	if self != own && !b.View.Shows(inside) {
		b.View.Add(inside, Entry{Read, self})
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
