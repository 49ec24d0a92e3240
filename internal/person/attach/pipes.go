package attach

import (
	"context"
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/drain"
	"github.com/tmux-mcp/tmux-mcp/internal/term/termguard"
	"github.com/tmux-mcp/tmux-mcp/spawn"
)

// runOnPipes runs a client that needs no terminal, as in `tmux ls | grep x`.
// It gets pipes: the person's own descriptors would go to the server.
func runOnPipes(ctx context.Context, starter spawn.Starter, argv []string, person Person) error {
	var readers, writers [3]*os.File
	for i := range readers {
		var err error
		if readers[i], writers[i], err = os.Pipe(); err != nil {
			return err
		}
		defer readers[i].Close()
		defer writers[i].Close()
	}
	client, err := starter.Start(ctx, spawn.Command{Argv: argv, Stdin: readers[0], Stdout: writers[1], Stderr: writers[2]})
	if err != nil {
		return fmt.Errorf("start tmux: %w", err)
	}
	_, _, _ = readers[0].Close(), writers[1].Close(), writers[2].Close()
	defer context.AfterFunc(ctx, client.Kill)()
	go func() {
		_, _ = io.Copy(writers[0], person.In)
		_ = writers[0].Close()
	}()
	stdout, stderr := drain.New(readers[1], drainTimeout), drain.New(readers[2], drainTimeout)
	var output sync.WaitGroup
	output.Go(func() { copyOutput(person.Out, stdout) })
	output.Go(func() { copyOutput(person.Err, stderr) })
	err = client.Wait()
	stdout.ProcessEnded()
	stderr.ProcessEnded()
	output.Wait()
	return err
}

// copyOutput filters for a terminal, and leaves any other output as it is.
func copyOutput(to io.Writer, pipe io.ReadCloser) {
	defer pipe.Close()
	if terminal(to) != nil {
		// The client reads no terminal, so a reply would go to the person's shell.
		guarded := &termguard.Screen{Terminal: to, Filter: termguard.Filter{Answered: true}}
		defer func() { _ = guarded.Restore() }()
		to = guarded
	}
	_, _ = io.Copy(to, pipe) // on failure the pipe closes, and the client gets EPIPE
}
