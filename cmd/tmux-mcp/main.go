// Command tmux-mcp gives AI agents real terminals inside a sandbox, which a
// person can watch and take over.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/tmux-mcp/tmux-mcp/internal/appliance"
	"github.com/tmux-mcp/tmux-mcp/internal/cli"
	"github.com/tmux-mcp/tmux-mcp/sandbox"
)

func main() {
	sandbox.Main()
	if err := appliance.Enter(sandbox.StartInstaller); err != nil {
		fmt.Fprintln(os.Stderr, "tmux-mcp:", err)
		os.Exit(1)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	context.AfterFunc(ctx, stop) // a second signal ends the program at once
	os.Exit(cli.Run(ctx, cli.Process{Args: os.Args, Environ: os.Environ(), Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}))
}
