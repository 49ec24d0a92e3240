// Package cli is the command line: one file for each subcommand, each a method
// of app that returns its cobra command and is listed in [app.rootCommand].
//
// A subcommand calls [app.settings] if it needs them. While MCP is served on
// stdio, nothing but the protocol may be written to stdout.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/tmux-mcp/tmux-mcp/internal/appliance"
	"github.com/tmux-mcp/tmux-mcp/internal/config"
)

// Process is how the program was started.
type Process struct {
	// Args begins with the program's name, which may choose the dialect.
	Args    []string
	Environ []string

	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// Run runs the program until it is done or the context ends, and returns its
// exit code.
func Run(ctx context.Context, p Process) int {
	// Without this, a write to a reader that has gone would end us before the cleanup.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	err := run(ctx, p)
	if err == nil {
		return 0
	}
	code := 1
	if exit, ok := errors.AsType[*exitError](err); ok {
		code, err = exit.code, exit.cause
	}
	if readerHasGone(err, p.Stdout) {
		return 128 + int(syscall.SIGPIPE)
	}
	if err != nil {
		// It may quote a sandbox: a file's name, or what its tmux said.
		fmt.Fprintln(p.Stderr, "tmux-mcp:", visible(err.Error()))
	}
	return code
}

// readerHasGone tells the quiet end of `tmux-mcp log | head` from a failure.
func readerHasGone(err error, stdout io.Writer) bool {
	file, isFile := stdout.(*os.File)
	write, failed := errors.AsType[*os.PathError](err)
	return isFile && failed && write.Path == file.Name() && errors.Is(write, syscall.EPIPE)
}

func run(ctx context.Context, p Process) error {
	dir, err := os.Getwd()
	if err != nil {
		return fmt.Errorf("cannot use the current directory: %w", err)
	}
	loader, err := config.NewLoader(config.Process{Args: p.Args, Environ: p.Environ, Dir: dir, InImage: appliance.InImage()})
	if err != nil {
		return err
	}
	a := &app{Process: p, loader: loader}
	if filepath.Base(p.Args[0]) == "tmux" {
		return a.asTmux(ctx)
	}
	return a.rootCommand().ExecuteContext(ctx)
}

// app is what the subcommands share.
type app struct {
	Process
	loader *config.Loader
}

// settings loads the settings, once the flags are parsed, and starts the log.
func (a *app) settings() (*config.Settings, error) {
	s, err := a.loader.Load()
	if err != nil {
		return nil, err
	}
	slog.SetDefault(slog.New(slog.NewTextHandler(a.Stderr, &slog.HandlerOptions{Level: s.LogLevel})))
	for _, warning := range s.Warnings {
		slog.Warn(warning)
	}
	return s, nil
}

// An exitError ends the program with a code other than 1. Without a cause it
// prints nothing.
type exitError struct {
	code  int
	cause error
}

func (e *exitError) Error() string { return fmt.Sprintf("exit status %d: %v", e.code, e.cause) }

func usageError(cmd *cobra.Command, cause error) error {
	return &exitError{2, fmt.Errorf("%w; see `%s --help`", cause, cmd.CommandPath())}
}

// usage makes a wrong number of arguments a usage error.
func usage(check cobra.PositionalArgs) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if err := check(cmd, args); err != nil {
			return usageError(cmd, err)
		}
		return nil
	}
}
