package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/gitstub"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/gitwire"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/packages"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/service"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spawner"
)

// runStub calls a service of the keeper from inside, and returns the exit code.
func runStub(addressFile, name string, args []string) int {
	client, err := service.NewClient(addressFile, spawner.ProcessName)
	switch {
	case err != nil:
	case name == packages.Service:
		err = packages.RunStub(client, args)
	case name == gitwire.StubName:
		err = gitstub.Run(context.Background(), client, args)
	default:
		err = fmt.Errorf("there is no stub named %q", name)
	}
	code, isCode := errors.AsType[service.ExitError](err)
	if err != nil && !isCode {
		fmt.Fprintln(os.Stderr, "tmux-mcp:", err)
		return 1
	}
	return int(code)
}
