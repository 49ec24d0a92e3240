package spawn

import (
	"context"
	"errors"
	"io"
	"os"
	"strings"
	"time"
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
	stdout drain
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

	exited := make(chan struct{})
	p := &Piped{Stdin: inW, proc: proc, stdout: drain{pipe: outR, exited: exited}, stderr: make(chan string, 1), exited: exited}
	go func() {
		p.err = proc.Wait()
		close(exited)
		deadline := time.Now().Add(drainLimit)
		_ = outR.SetReadDeadline(deadline)
		_ = errR.SetReadDeadline(deadline)
	}()
	go func() {
		defer closeAll(errR)
		head, _ := io.ReadAll(io.LimitReader(errR, maxStderr))
		_, _ = io.Copy(io.Discard, errR)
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
	closeAll(p.Stdin, p.stdout.pipe)
	stderr := <-p.stderr
	if exit, ok := errors.AsType[*ExitError](p.err); ok {
		return &ExitError{Code: exit.Code, Stderr: stderr}
	}
	return p.err
}

// drain reads a pipe until it closes, or has kept us waiting too long after its
// process ended. The time that our own reader takes does not count.
type drain struct {
	pipe   *os.File
	exited <-chan struct{}
	waited time.Duration
}

func (d *drain) Read(b []byte) (int, error) {
	select {
	case <-d.exited:
		start := time.Now()
		_ = d.pipe.SetReadDeadline(start.Add(drainLimit - d.waited))
		defer func() { d.waited += time.Since(start) }()
	default:
	}
	n, err := d.pipe.Read(b)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = io.EOF
	}
	return n, err
}

func closeAll(files ...*os.File) {
	for _, f := range files {
		_ = f.Close()
	}
}
