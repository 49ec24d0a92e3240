package spawn

import (
	"context"
	"errors"
	"io"
	"os"
	"strings"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/sys/drain"
)

const (
	// drainLimit is how long, in all, we wait on an output pipe after its process
	// ended. A child that inherited the pipe could hold it open for ever.
	drainLimit = 500 * time.Millisecond
	maxStderr  = 4096
)

// Run runs argv to its end, feeding it stdin and copying its output to stdout;
// either may be nil. Cancelling ctx, or a failure of stdin or stdout, kills it.
func Run(ctx context.Context, s Starter, argv []string, stdin io.Reader, stdout io.Writer) error {
	p, err := Open(ctx, s, Command{Argv: argv})
	if err != nil {
		return err
	}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	defer context.AfterFunc(ctx, p.Kill)()

	go func() {
		if stdin != nil {
			if _, err := io.Copy(discardOnError{p.Stdin}, stdin); err != nil {
				// Kill before closing, or half the input would pass for all of it.
				fail(err)
				p.Kill()
				<-p.exited
			}
		}
		_ = p.Stdin.Close()
	}()
	if stdout == nil {
		stdout = io.Discard
	}
	if _, err := io.Copy(stdout, p); err != nil {
		fail(err)
	}
	err = p.Wait()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// discardOnError lets a process stop reading early; its status tells the rest.
type discardOnError struct{ w io.Writer }

func (d discardOnError) Write(p []byte) (int, error) {
	_, _ = d.w.Write(p)
	return len(p), nil
}

// Piped is a running process whose standard streams are pipes. Reading it
// reads the process's standard output.
type Piped struct {
	// Stdin is the process's standard input.
	Stdin *os.File

	proc   Process
	stdout *drain.Reader
	stderr chan string
	exited chan struct{}
	err    error
}

// Open starts cmd with pipes in place of its standard streams.
func Open(ctx context.Context, s Starter, cmd Command) (*Piped, error) {
	inR, inW, inErr := os.Pipe()
	outR, outW, outErr := os.Pipe()
	errR, errW, errErr := os.Pipe()
	defer closeAll(inR, outW, errW)

	var proc Process
	err := errors.Join(inErr, outErr, errErr)
	if err == nil {
		cmd.Stdin, cmd.Stdout, cmd.Stderr = inR, outW, errW
		proc, err = s.Start(ctx, cmd)
	}
	if err != nil {
		closeAll(inW, outR, errR)
		return nil, err
	}

	stdout, stderr := drain.New(outR, drainLimit), drain.New(errR, drainLimit)
	p := &Piped{Stdin: inW, proc: proc, stdout: stdout, stderr: make(chan string, 1), exited: make(chan struct{})}
	go func() {
		p.err = proc.Wait()
		stdout.ProcessEnded()
		stderr.ProcessEnded()
		close(p.exited)
	}()
	go func() {
		defer stderr.Close()
		head, _ := io.ReadAll(io.LimitReader(stderr, maxStderr))
		_, _ = io.Copy(io.Discard, stderr)
		p.stderr <- strings.TrimSpace(string(head))
	}()
	return p, nil
}

func (p *Piped) Read(b []byte) (int, error) { return p.stdout.Read(b) }

// Kill ends the process.
func (p *Piped) Kill() { p.proc.Kill() }

// Wait waits for the process to end and closes the pipes. Call it once.
func (p *Piped) Wait() error {
	<-p.exited
	_, _ = p.Stdin.Close(), p.stdout.Close()
	stderr := <-p.stderr
	if exit, ok := errors.AsType[*ExitError](p.err); ok {
		return &ExitError{Code: exit.Code, Stderr: stderr}
	}
	return p.err
}

func closeAll(files ...*os.File) {
	for _, f := range files {
		_ = f.Close()
	}
}
